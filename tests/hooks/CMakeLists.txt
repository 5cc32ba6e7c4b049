set(fakes "${CMAKE_CURRENT_BINARY_DIR}/fakes")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${fakes}")

# lib<name>.so[.<VERSION>]. A version also goes on its symbols, as with NVIDIA's libraries.
function(fake_library target name role)
  cmake_parse_arguments(FAKE "" "VERSION;SOURCE" "" ${ARGN})
  if(NOT FAKE_SOURCE)
    set(FAKE_SOURCE fake_libraries.cpp)
  endif()
  add_library(${target} SHARED ${FAKE_SOURCE})
  target_compile_definitions(${target} PRIVATE ${role})
  target_link_libraries(${target} PRIVATE detshim_common ${FAKE_UNPARSED_ARGUMENTS})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  if(FAKE_VERSION)
    set_target_properties(${target} PROPERTIES SUFFIX ".so.${FAKE_VERSION}")
    target_link_options(${target} PRIVATE LINKER:--default-symver)
  endif()
endfunction()

fake_library(fake_driver cuda FAKE_DRIVER SOURCE fake_driver.cpp VERSION 1)
target_sources(fake_driver PRIVATE fake_graphs.cpp)
target_link_options(fake_driver PRIVATE LINKER:-Bsymbolic)
# An exported C++ symbol can keep it from being unloaded.
target_link_options(fake_driver PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/fake_driver.map")
foreach(version 12 13)
  fake_library(fake_runtime${version} cudart FAKE_RUNTIME=${version} VERSION ${version})
  fake_library(fake_user${version} user${version} FAKE_RUNTIME_USER fake_runtime${version})
endforeach()
fake_library(fake_static_user static_user "FAKE_RUNTIME_USER;FAKE_LINKED=\"CUSPARSE_LOG_MASK\"" fake_runtime12)
fake_library(fake_driver_user driver_user FAKE_DRIVER_USER fake_driver)
fake_library(fake_cudnn cudnn FAKE_CUDNN VERSION 9)
fake_library(fake_cudnn_ops cudnn_ops FAKE_CUDNN_BACK VERSION 9)
fake_library(fake_xla xla FAKE_XLA="xla_gpu_deterministic_ops")
# TensorFlow exports XLA's symbols, and JAX has them in its file alone.
foreach(kind IN ITEMS exported hidden stripped)
  fake_library(fake_${kind}_xla ${kind}_xla FAKE_XLA SOURCE fake_xla_passes.cpp)
endforeach()
set_target_properties(fake_hidden_xla fake_stripped_xla PROPERTIES CXX_VISIBILITY_PRESET hidden)
foreach(kind IN ITEMS exported stripped)
  target_link_options(fake_${kind}_xla PRIVATE -s)
endforeach()
fake_library(fake_cublas cublas FAKE_READER="CUBLAS_WORKSPACE_CONFIG")
fake_library(fake_bystander bystander FAKE_READER="CUBLAS_WORKSPACE_CONFIG")
fake_library(fake_tensorflow tensorflow FAKE_READER="TF_CUDNN_RNN_USE_AUTOTUNE")
fake_library(fake_torch c10 FAKE_READER="TORCH_CUDNN_SDPA_DEPRIORITIZED")
fake_library(fake_nccl nccl FAKE_READER="NCCL_ALGO")
fake_library(fake_old_xla old_xla FAKE_XLA="xla_gpu_cuda_data_dir")
fake_library(fake_next10 next10 FAKE_NEXT=10)
fake_library(fake_next1 next1 FAKE_NEXT=1 -Wl,--no-as-needed fake_next10)
target_link_options(fake_next10 PRIVATE LINKER:-Bsymbolic)
fake_library(fake_allocator fake_allocator FAKE_ALLOCATOR)
fake_library(fake_dlsym_hook fake_dlsym_hook FAKE_DLSYM_HOOK)

detshim_preload(detshim_unoptimised)
target_compile_options(detshim_unoptimised PRIVATE -O0)
set_target_properties(detshim_unoptimised PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Whatever holds state that threads share, built again for ThreadSanitizer. The dlsym hook runs before the
# sanitizer has started, so its files stay as they are. They come first, so that their inline functions win.
add_library(detshim_sanitized STATIC "${PROJECT_SOURCE_DIR}/interpose/exports/exports.cpp")
detshim_folders(detshim_sanitized runtime rewrite/accumulate rewrite/launch interpose/report interpose/binding
  interpose/snapshot interpose/launch interpose/graphs interpose/inspect interpose/lock interpose/steer interpose/steer/cudnn interpose/hooks)
# GCC warns falsely of code that it has instrumented.
target_compile_options(detshim_sanitized PRIVATE -fsanitize=thread -g1 -fno-math-errno -Wno-maybe-uninitialized)
target_link_libraries(detshim_sanitized PRIVATE detshim_common)
add_library(detshim_tsan SHARED "${PROJECT_SOURCE_DIR}/interpose/exports/libc.cpp")
detshim_folders(detshim_tsan interpose/loader)
target_link_libraries(detshim_tsan PRIVATE -Wl,--whole-archive detshim_sanitized -Wl,--no-whole-archive detshim_remedies
  detshim_python)
target_link_options(detshim_tsan PRIVATE -fsanitize=thread
  "LINKER:--version-script=${PROJECT_BINARY_DIR}/interpose/exports.map")
add_dependencies(detshim_tsan detshim_exports)
set_target_properties(detshim_tsan detshim_sanitized PROPERTIES CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)

foreach(program IN ITEMS churn probe)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE detshim_common)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${fakes}")
endforeach()
target_link_libraries(churn PRIVATE fake_driver)

add_executable(hook_tests audit_test.cpp dispatch_test.cpp doctor_test.cpp failures_test.cpp graphs_test.cpp inspection_test.cpp
  load_test.cpp nccl_test.cpp neighbours_test.cpp patching_test.cpp pytorch_test.cpp
  routes_test.cpp soundness_test.cpp xla_test.cpp)
target_link_libraries(hook_tests PRIVATE detshim_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(hook_tests PRIVATE BOOST_TEST_MODULE=hooks DETSHIM_FAKES="${fakes}" DETSHIM_CXX="${CMAKE_CXX_COMPILER}"
  DETSHIM_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas" DETSHIM_SELF_TEST_PTX="${PROJECT_SOURCE_DIR}/cli/self_test.ptx")
add_test(NAME hooks COMMAND hook_tests --report_level=short)

add_test(NAME python COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/test_python.py")
set_tests_properties(python PROPERTIES ENVIRONMENT "DETSHIM_BUILD=${PROJECT_BINARY_DIR}")

# Apart from the others, because it loads the fake driver itself.
add_executable(attention_tests attention_test.cpp)
target_link_libraries(attention_tests PRIVATE detshim_test_support -Wl,--no-as-needed fake_driver)
add_test(NAME attention COMMAND attention_tests --report_level=short)
set_tests_properties(attention PROPERTIES ENVIRONMENT "FAKE_QUIET=1;FAKE_MEMORY=1000000000")

fake_library(fake_cudnn_backend cudnn_graph FAKE_CUDNN_BACKEND SOURCE fake_cudnn_backend.cpp VERSION 9)
add_executable(cudnn_backend_tests cudnn_backend_test.cpp)
target_link_libraries(cudnn_backend_tests PRIVATE detshim_test_support fake_cudnn_backend)
add_test(NAME cudnn_backend COMMAND cudnn_backend_tests --report_level=short)
