foreach(name IN ITEMS packages launchers python_package)
  add_test(NAME cluster_${name} COMMAND python3 -u "${PROJECT_SOURCE_DIR}/tests/frameworks/harness.py" test_${name})
  set_tests_properties(cluster_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT "DETSHIM_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
