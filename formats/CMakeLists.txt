add_library(detshim_shared STATIC report.cpp setting_values.cpp settings.cpp setup.cpp trace.cpp)
set_target_properties(detshim_shared PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(detshim_shared PUBLIC detshim_kernel_db PRIVATE nlohmann_json::nlohmann_json)
