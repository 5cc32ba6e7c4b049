add_executable(patcher_tests census_test.cpp emulator.cpp generated_test.cpp lane.cpp listing.cpp sums_test.cpp)
target_link_libraries(patcher_tests PRIVATE kernel_generator)
target_compile_definitions(patcher_tests PRIVATE BOOST_TEST_MODULE=patcher)
add_test(NAME patcher COMMAND sh -c "command -v nvdisasm && command -v cuobjdump || exit 77; exec \"$0\" --log_level=message --report_level=short"
  $<TARGET_FILE:patcher_tests>)
set_tests_properties(patcher PROPERTIES SKIP_RETURN_CODE 77)
