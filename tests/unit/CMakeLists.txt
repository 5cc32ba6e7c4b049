file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE detshim_test_support)
string(REPLACE ";" "," architectures "${DETSHIM_ARCHITECTURES}")
target_compile_definitions(unit_tests PRIVATE BOOST_TEST_MODULE=unit "DETSHIM_ARCHITECTURES=${architectures}"
  DETSHIM_LOCK_1_FILE="${CMAKE_CURRENT_SOURCE_DIR}/lock_1.txt"
  DETSHIM_PTXAS="${CUDAToolkit_BIN_DIR}/ptxas"
  DETSHIM_TENSORFLOW_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/tensorflow_kernels.tsv")
add_test(NAME unit COMMAND unit_tests --report_level=short)

# The same kernels as a fatbin, as PTX, and as a separately compiled cubin.
detshim_fatbins(fixtures scan_kernels.cu)
foreach(form IN ITEMS ptx cubin)
  add_custom_command(OUTPUT scan_kernels.${form} DEPENDS scan_kernels.cu VERBATIM
    COMMAND "${CMAKE_CUDA_COMPILER}" -${form} -rdc=true -arch=sm_90 "${CMAKE_CURRENT_SOURCE_DIR}/scan_kernels.cu")
  list(APPEND fixtures scan_kernels.${form})
endforeach()
add_custom_target(scan_fixtures ALL DEPENDS ${fixtures})
