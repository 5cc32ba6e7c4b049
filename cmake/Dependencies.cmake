# pip's user may have no root. If one library is missing, all are fetched, so that no two releases of one meet.
find_path(has_cli11 CLI/CLI.hpp NO_CACHE)
find_path(has_fmt fmt/format.h NO_CACHE)
find_path(has_json nlohmann/json.hpp NO_CACHE)
find_path(has_toml toml++/toml.h NO_CACHE)
find_library(has_lz4 liblz4.a NO_CACHE)
find_library(has_zstd libzstd.a NO_CACHE)
if(SKBUILD AND NOT (has_cli11 AND has_fmt AND has_json AND has_toml AND has_lz4 AND has_zstd))
  set(must_fetch ON)
endif()
option(DETSHIM_FETCH "Fetch the build's libraries from conda-forge, with py-rattler" ${must_fetch})

if(DETSHIM_FETCH)
  set(fetched "${PROJECT_BINARY_DIR}/libraries")
  message(STATUS "Fetching the build's libraries from conda-forge")
  find_package(Python REQUIRED)
  execute_process(COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/packaging/fetch_libraries.py" "${fetched}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The build's libraries could not be fetched from conda-forge. To build without it, install "
      "CLI11, fmt, nlohmann/json, toml++, and static LZ4 and zstd: see docs/installing.md.")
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
