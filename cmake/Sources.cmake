# Adds the C++ files that follow to `target` as one translation unit, since most of a file's time goes on the headers
# that its neighbours include too. Names in anonymous namespaces must so differ within a unit.
function(detshim_unit target name)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # Clang's analyser looks into the included files only under this name.
  string(MAKE_C_IDENTIFIER "UnifiedSource_${name}" group)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
  target_sources(${target} PRIVATE ${ARGN})
endfunction()

# Adds a unit for each folder.
function(detshim_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.cpp")
    detshim_unit(${target} ${folder} ${sources})
  endforeach()
endfunction()

# Compiles files into `target` as data, and defines `function`, which `header` declares, to list them.
function(detshim_embed target header function)
  set(assembly "")
  set(declarations "")
  set(entries "")
  foreach(path IN LISTS ARGN)
    get_filename_component(name "${path}" NAME)
    string(MAKE_C_IDENTIFIER "detshim_${name}" symbol)
    string(APPEND assembly
           ".balign 16\n.hidden ${symbol}, ${symbol}_end\n${symbol}:\n.incbin \"${path}\"\n${symbol}_end:\n")
    string(APPEND declarations "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND entries "      {\"${name}\", {${symbol}, ${symbol}_end}},\n")
  endforeach()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  configure_file("${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in" "${source}" @ONLY)
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${ARGN}")
  target_sources(${target} PRIVATE "${source}")
endfunction()

# Compiles one CUDA file, with the options that follow, to `output`.
function(detshim_device_code source output)
  cmake_path(ABSOLUTE_PATH source)
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_CUDA_COMPILER}" -std=c++20 ${ARGN}
            "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>"
            "$<$<BOOL:${DETSHIM_WERROR}>:-Werror=all-warnings>" -I "${PROJECT_SOURCE_DIR}"
            -MD -MF "${output}.d" -o "${output}" "${source}"
    DEPENDS "${source}"
    DEPFILE "${output}.d"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# Compiles CUDA files to fatbins, with no host code and so no CUDA runtime. Sets `result` to their paths. Up to five files
# are one unit, named after the first, because nvcc takes two seconds over the headers of each.
function(detshim_fatbins result)
  set(targets "")
  foreach(architecture IN LISTS DETSHIM_ARCHITECTURES)
    list(APPEND targets "-gencode=arch=compute_${architecture},code=sm_${architecture}")
  endforeach()
  # PTX lets the driver compile for GPUs newer than these.
  list(GET DETSHIM_ARCHITECTURES -1 newest)
  list(APPEND targets "-gencode=arch=compute_${newest},code=compute_${newest}")
  set(fatbins "")
  math(EXPR last "${ARGC} - 2")
  foreach(first RANGE 0 ${last} 5)
    list(SUBLIST ARGN ${first} 5 sources)
    list(GET sources 0 name)
    string(REGEX REPLACE "\\.cu$" "" name "${name}")
    string(MAKE_C_IDENTIFIER "${name}" name)
    set(unit "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    list(TRANSFORM sources REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n")
    string(CONCAT text ${sources})
    file(CONFIGURE OUTPUT "${unit}_unit.cu" CONTENT "${text}" @ONLY)
    detshim_device_code("${unit}_unit.cu" "${unit}.fatbin" -fatbin ${targets} -Xfatbin=-compress-all)
    list(APPEND fatbins "${unit}.fatbin")
  endforeach()
  set(${result} "${fatbins}" PARENT_SCOPE)
endfunction()
