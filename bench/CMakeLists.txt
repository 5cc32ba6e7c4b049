find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${CUDAToolkit_INCLUDE_DIRS} "${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include")
if(TARGET CUDA::cupti AND CUPTI_INCLUDE_DIR)
  add_library(gpu_trace MODULE gpu_trace.cpp)
  target_include_directories(gpu_trace SYSTEM PRIVATE "${CUPTI_INCLUDE_DIR}")
  target_link_libraries(gpu_trace PRIVATE detshim_common CUDA::cupti)
endif()

add_executable(launch_overhead launch_overhead.cu)
target_link_libraries(launch_overhead PRIVATE detshim_common)
set_target_properties(launch_overhead PROPERTIES CUDA_RUNTIME_LIBRARY Shared)

add_executable(rewritten rewritten.cpp)
target_link_libraries(rewritten PRIVATE detshim_test_support CUDA::cudart_static)

add_executable(small_scatters small_scatters.cpp)
target_link_libraries(small_scatters PRIVATE detshim_test_support CUDA::cudart_static)
