cmake_minimum_required(VERSION 3.22)
# -O3 takes longer to compile, and a hook's cost follows its size.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags for C++ in a release build")
project(detshim VERSION 0.6.0 LANGUAGES CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "detshim builds on x86-64 Linux only: its export and dlsym stubs are x86-64 assembly.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(DETSHIM_WERROR "Treat warnings as errors" OFF)
option(DETSHIM_TESTS "Build the tests, benchmarks and examples" ON)

find_package(CUDAToolkit 12.4 REQUIRED)
# CUDA 13 dropped the V100.
set(oldest_gpu 75)
if(CUDAToolkit_VERSION VERSION_LESS 13)
  set(oldest_gpu 70)
endif()
set(DETSHIM_ARCHITECTURES all CACHE STRING "GPU architectures to compile for: 'all', or a list such as 80,90")
string(TOLOWER "${DETSHIM_ARCHITECTURES}" given)
if(given STREQUAL "all")
  set(DETSHIM_ARCHITECTURES ${oldest_gpu} 75 80 90)
  list(REMOVE_DUPLICATES DETSHIM_ARCHITECTURES)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND DETSHIM_ARCHITECTURES 100 120)
  endif()
else()
  string(REGEX REPLACE "sm_?|\\." "" given "${given}")
  if(NOT given MATCHES "^[ ,;]*([0-9][0-9]+[af]?[ ,;]*)+$")
    message(FATAL_ERROR "DETSHIM_ARCHITECTURES is '${DETSHIM_ARCHITECTURES}'. Give 'all', or a list such as 80,90.")
  endif()
  string(REGEX MATCHALL "[0-9]+[af]?" DETSHIM_ARCHITECTURES "${given}")
  list(SORT DETSHIM_ARCHITECTURES COMPARE NATURAL)
  list(REMOVE_DUPLICATES DETSHIM_ARCHITECTURES)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()
set(CMAKE_CUDA_ARCHITECTURES "${DETSHIM_ARCHITECTURES}")
list(TRANSFORM DETSHIM_ARCHITECTURES APPEND -real OUTPUT_VARIABLE machine_code_only)
enable_language(CUDA)

include(cmake/Dependencies.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# What every target shares. Header-only libraries keep the preload free of dependencies.
add_library(detshim_common INTERFACE)
target_include_directories(detshim_common INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(detshim_common SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(detshim_common INTERFACE DETSHIM_VERSION="${PROJECT_VERSION}")
target_link_libraries(detshim_common INTERFACE fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(detshim_common INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-subobject-linkage;-ffunction-sections;$<$<BOOL:${DETSHIM_WERROR}>:-Werror>>"
  "$<$<COMPILE_LANGUAGE:CUDA>:$<$<BOOL:${DETSHIM_WERROR}>:-Werror=all-warnings>>")

include(cmake/Sources.cmake)
include(cmake/Ops.cmake)
detshim_list_ops("${PROJECT_BINARY_DIR}/specs.cpp" "${PROJECT_BINARY_DIR}/planners.cpp")

# What needs no GPU, and serves the command too.
add_library(detshim_core STATIC)
detshim_folders(detshim_core base gpu_code kernel_db formats rewrite/analysis rewrite/sass)
target_link_libraries(detshim_core PUBLIC detshim_common "${LZ4_ARCHIVE}" "${ZSTD_ARCHIVE}"
  PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(detshim_core SYSTEM PRIVATE "${TOMLPLUSPLUS_INCLUDE_DIR}")
target_compile_definitions(detshim_core PRIVATE TOML_ENABLE_FORMATTERS=0)
file(GLOB signatures CONFIGURE_DEPENDS kernel_db/signatures/*.toml)
detshim_embed(detshim_core kernel_db/builtin_signatures.h builtin_signatures ${signatures})
target_sources(detshim_core PRIVATE "${PROJECT_BINARY_DIR}/specs.cpp")
# On one file, so that other architectures do not recompile the host code.
list(JOIN DETSHIM_ARCHITECTURES "," built_for)
set_source_files_properties(base/architectures.cpp PROPERTIES COMPILE_DEFINITIONS DETSHIM_ARCHITECTURES="${built_for}")

# What runs on the GPU, and its host code.
add_library(detshim_remedies STATIC)
detshim_folders(detshim_remedies runtime replacements/primitives rewrite/accumulate rewrite/launch rewrite/ptx)
file(GLOB ops CONFIGURE_DEPENDS replacements/shared/*.cpp replacements/ops/*/*.cpp)
detshim_unit(detshim_remedies ops ${ops} "${PROJECT_BINARY_DIR}/planners.cpp")
target_link_libraries(detshim_remedies PUBLIC detshim_core)
# Without this, sqrt would make every process load libm.
target_compile_options(detshim_remedies PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno>")
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  interpose/*.cu replacements/*.cu rewrite/accumulate/*.cu runtime/*.cu)
list(FILTER kernels EXCLUDE REGEX "sm_90a")
detshim_fatbins(fatbins ${kernels})
# For Hopper alone.
foreach(name IN ITEMS attention_grad attention_decoding)
  list(APPEND fatbins "${PROJECT_BINARY_DIR}/${name}.sm_90a.fatbin")
  detshim_device_code(replacements/primitives/${name}.sm_90a.cu "${PROJECT_BINARY_DIR}/${name}.sm_90a.fatbin"
    -fatbin -gencode=arch=compute_90a,code=sm_90a -Xfatbin=-compress-all)
endforeach()
# For the oldest GPU, because it is pasted into PTX for any.
detshim_device_code(rewrite/ptx/injected.cu "${PROJECT_BINARY_DIR}/injected.ptx" -ptx -rdc=true
  -arch=compute_${oldest_gpu} -Wno-deprecated-gpu-targets)
# Apart, so that the host code need not wait for nvcc.
add_library(detshim_device_code STATIC)
target_link_libraries(detshim_device_code PRIVATE detshim_common)
detshim_embed(detshim_device_code runtime/kernel_images.h kernel_images ${fatbins})
detshim_embed(detshim_device_code runtime/kernel_images.h injected_code "${PROJECT_BINARY_DIR}/injected.ptx")
target_link_libraries(detshim_remedies INTERFACE detshim_device_code)
set_target_properties(detshim_core detshim_remedies detshim_device_code PROPERTIES CXX_VISIBILITY_PRESET hidden)

# The rows of rewrite/sass/generation.h.
set(patched_architectures 80 86 89 90)
list(TRANSFORM patched_architectures REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0" OUTPUT_VARIABLE patched_targets)

add_subdirectory(interpose)
add_subdirectory(cli)
add_subdirectory(packaging)
if(DETSHIM_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
