set(exports "${CMAKE_CURRENT_BINARY_DIR}/exports.map")
add_custom_command(
  OUTPUT "${exports}"
  COMMAND "${CMAKE_CXX_COMPILER}" -E -P -x c -I "${PROJECT_SOURCE_DIR}" -o "${exports}"
          "${CMAKE_CURRENT_SOURCE_DIR}/exports/exports.map.in"
  DEPENDS exports/exports.map.in binding/hook_table.h
  VERBATIM)
add_custom_target(detshim_exports DEPENDS "${exports}")

# Everything but the exports, so that tests can link the parts without being hooked themselves.
add_library(detshim_parts STATIC)
detshim_folders(detshim_parts interpose/loader interpose/report interpose/binding interpose/snapshot interpose/launch interpose/graphs
  interpose/inspect interpose/lock interpose/steer interpose/steer/cudnn interpose/hooks)
file(GLOB modules CONFIGURE_DEPENDS steer/python/*.py)
add_library(detshim_python STATIC)
target_link_libraries(detshim_python PRIVATE detshim_common)
detshim_embed(detshim_python interpose/steer/python.h python_sources ${modules})
target_link_libraries(detshim_parts PUBLIC detshim_remedies detshim_python)
add_library(detshim_hooks OBJECT exports/exports.cpp exports/questions.cpp)
target_link_libraries(detshim_hooks PUBLIC detshim_parts)
set_target_properties(detshim_parts detshim_hooks detshim_python PROPERTIES
  CXX_VISIBILITY_PRESET hidden COMPILE_OPTIONS -ftls-model=initial-exec)

# A function, because the tests build the hooks on the C library a second time, without optimisation.
function(detshim_preload target)
  set(exports "${PROJECT_BINARY_DIR}/interpose/exports.map")
  add_library(${target} SHARED "${PROJECT_SOURCE_DIR}/interpose/exports/libc.cpp")
  add_dependencies(${target} detshim_exports)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS "${exports}")
  target_link_libraries(${target} PRIVATE detshim_hooks)
  # A private C++ runtime cannot clash with the host's. nodelete keeps handed-out wrappers valid.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    "LINKER:--version-script=${exports},--as-needed,--gc-sections,-z,defs,-z,nodelete")
endfunction()

detshim_preload(detshim_library)
set_target_properties(detshim_library PROPERTIES OUTPUT_NAME detshim LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
