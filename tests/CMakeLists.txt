set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS unit_test_framework)

# Each program is one translation unit, lightly optimised: compiling takes longer than running.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-O1>")

add_library(detshim_test_support INTERFACE)
target_link_libraries(detshim_test_support INTERFACE detshim_parts Boost::unit_test_framework)
target_compile_definitions(detshim_test_support INTERFACE DETSHIM_LIBRARY="$<TARGET_FILE:detshim_library>"
  DETSHIM_COMMAND="$<TARGET_FILE:detshim_command>" DETSHIM_EMBEDDING="$<TARGET_FILE:embedding>"
  DETSHIM_EMBEDDING_SIGNATURE="${PROJECT_SOURCE_DIR}/examples/embedding.toml"
  DETSHIM_SCAN_FIXTURE="${CMAKE_CURRENT_BINARY_DIR}/unit/scan_kernels"
  DETSHIM_REPORT_1_FILE="${CMAKE_CURRENT_SOURCE_DIR}/unit/report_1.json"
  DETSHIM_FORMAT_1_FILE="${CMAKE_CURRENT_SOURCE_DIR}/unit/format_1.toml")

# The same kernels in each form that the rewriter reads, and as bare machine code, which it cannot: the control.
# They use instructions that came with sm_90.
set(atomic_kernels "${CMAKE_CURRENT_BINARY_DIR}/atomic_kernels")
set(source support/atomic_kernels.cu)
detshim_device_code(${source} "${atomic_kernels}.ptx" -ptx -arch=compute_90)
detshim_device_code(${source} "${atomic_kernels}.fatbin" -fatbin -arch=sm_90)
detshim_device_code(${source} "${atomic_kernels}.lineinfo" -cubin -arch=sm_90 -lineinfo)
detshim_device_code(${source} "${atomic_kernels}.cubin" -cubin -arch=sm_90)
add_custom_target(atomic_kernels ALL DEPENDS
  "${atomic_kernels}.ptx" "${atomic_kernels}.fatbin" "${atomic_kernels}.lineinfo" "${atomic_kernels}.cubin")
target_compile_definitions(detshim_test_support INTERFACE DETSHIM_ATOMIC_KERNELS="${atomic_kernels}")

# With machine code for two generations, and for two targets of one.
set(target_kernels "${CMAKE_CURRENT_BINARY_DIR}/target_kernels")
set(source support/target_kernels.cu)
set(sm_90 -gencode=arch=compute_90,code=sm_90)
set(sm_90a -gencode=arch=compute_90a,code=sm_90a)
set(compute_90 -gencode=arch=compute_90,code=compute_90)
detshim_device_code(${source} "${target_kernels}.generations" -fatbin -gencode=arch=compute_80,code=sm_80 ${sm_90})
detshim_device_code(${source} "${target_kernels}.own_ptx" -fatbin -arch=sm_90a)
detshim_device_code(${source} "${target_kernels}.other_ptx" -fatbin ${sm_90a} ${compute_90})
detshim_device_code(${source} "${target_kernels}.both" -fatbin ${sm_90} ${sm_90a} ${compute_90})
add_custom_target(target_kernels ALL DEPENDS
  "${target_kernels}.generations" "${target_kernels}.own_ptx" "${target_kernels}.other_ptx" "${target_kernels}.both")
target_compile_definitions(detshim_test_support INTERFACE DETSHIM_TARGET_KERNELS="${target_kernels}")

add_subdirectory(unit)
add_subdirectory(cli)
add_subdirectory(hooks)
add_subdirectory(gpu)
add_subdirectory(generated)
add_subdirectory(patcher)
add_subdirectory(cluster)

add_test(NAME coverage_page COMMAND python3 "${PROJECT_SOURCE_DIR}/scripts/coverage.py" --check --command $<TARGET_FILE:detshim_command>)

add_test(NAME corpus COMMAND python3 "${PROJECT_SOURCE_DIR}/scripts/corpus.py" --command $<TARGET_FILE:detshim_command> check)

add_test(NAME corpus_script COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/test_corpus.py")
set_tests_properties(corpus_script PROPERTIES ENVIRONMENT "DETSHIM_BUILD=${PROJECT_BINARY_DIR}")

add_test(NAME layers COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/test_layers.py")

add_test(NAME bench COMMAND python3 -u "${CMAKE_CURRENT_SOURCE_DIR}/frameworks/harness.py" test_variants test_results)
set_tests_properties(bench PROPERTIES
  ENVIRONMENT "DETSHIM_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/bench")

add_test(NAME golden_files COMMAND python3 -u harness.py test_golden_files
         WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/frameworks")

# One for each framework, so that a missing one shows as skipped.
foreach(name IN ITEMS Page PyTorch Transformers Lightning Jax)
  string(TOLOWER ${name} lower)
  add_test(NAME examples_${lower} COMMAND python3 -u harness.py test_examples.${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/frameworks")
  set_tests_properties(examples_${lower} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# Built only so that it cannot rot; scripts/fuzz.sh builds it for use.
add_library(fuzz_entry OBJECT fuzz/fuzz.cpp)
target_link_libraries(fuzz_entry PRIVATE detshim_common)

foreach(name IN ITEMS training tensorflow_ops pytorch_ops pytorch_training launch_count audit rewriter xla inspection
                      neighbours golden pytorch_samples releases attention patcher tuners examples.OnGpu)
  add_test(NAME frameworks_${name} COMMAND python3 -u harness.py test_${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/frameworks")
  set_tests_properties(frameworks_${name} PROPERTIES
    SKIP_RETURN_CODE 77 LABELS gpu ENVIRONMENT "DETSHIM_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
