# pip turns this on, because its user may have no root.
option(DETSHIM_FETCH "Fetch the build's libraries from conda-forge, with py-rattler" OFF)
if(DETSHIM_FETCH)
  set(fetched "${PROJECT_BINARY_DIR}/libraries")
  message(STATUS "Fetching the build's libraries from conda-forge")
  find_package(Python REQUIRED)
  execute_process(COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/packaging/fetch_libraries.py" "${fetched}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The build's libraries could not be fetched from conda-forge. To use the system's, "
      "give pip --config-settings cmake.define.DETSHIM_FETCH=OFF. docs/installing.md lists them.")
  endif()
  list(PREPEND CMAKE_PREFIX_PATH "${fetched}")
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
# Linked in, because the preload may need only libc.
find_library(LZ4_ARCHIVE liblz4.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
