add_executable(detshim_command)
detshim_folders(detshim_command cli)
# Its time is spent in the libraries.
target_compile_options(detshim_command PRIVATE -O1)
detshim_embed(detshim_command cli/self_test.h self_test_code "${CMAKE_CURRENT_SOURCE_DIR}/self_test.ptx")
set(trials "${CMAKE_CURRENT_BINARY_DIR}/patch_trials.fatbin")
detshim_device_code(patch_trials.cu "${trials}" -fatbin ${patched_targets} -Xfatbin=-compress-all)
add_custom_target(patch_trials DEPENDS "${trials}")
add_dependencies(detshim_command patch_trials)
detshim_embed(detshim_command cli/patch_trials.h patch_trials_code "${trials}")
target_link_libraries(detshim_command PRIVATE detshim_core CLI11::CLI11 nlohmann_json::nlohmann_json)
# So that it runs where the C++ runtime is older than the compiler's.
target_link_options(detshim_command PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(detshim_command PROPERTIES OUTPUT_NAME detshim RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
