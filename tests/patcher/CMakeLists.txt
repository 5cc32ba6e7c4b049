add_executable(patcher_tests census_test.cpp emulator.cpp generated_test.cpp lane.cpp listing.cpp sums_test.cpp
  trials_test.cpp)
target_link_libraries(patcher_tests PRIVATE kernel_generator)
set(kernels "${CMAKE_CURRENT_BINARY_DIR}/atomic_kernels.fatbin")
detshim_device_code(../support/atomic_kernels.cu "${kernels}" -fatbin ${patched_targets})
target_sources(patcher_tests PRIVATE "${kernels}")
target_compile_definitions(patcher_tests PRIVATE BOOST_TEST_MODULE=patcher DETSHIM_PATCHED_KERNELS="${kernels}"
  DETSHIM_PATCH_TRIALS="${PROJECT_BINARY_DIR}/cli/patch_trials.fatbin")
add_dependencies(patcher_tests patch_trials)
foreach(architecture IN LISTS patched_architectures)
  add_test(NAME patcher_sm_${architecture}
    COMMAND sh -c "command -v nvdisasm && command -v cuobjdump || exit 77; exec \"$0\" --log_level=message --report_level=short"
    $<TARGET_FILE:patcher_tests>)
  set_tests_properties(patcher_sm_${architecture} PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT TEST_ARCHITECTURE=${architecture})
endforeach()
