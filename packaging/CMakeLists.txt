# The command looks for the library in ../lib, so the folders are fixed and the whole can be moved.
install(TARGETS detshim_library detshim_command LIBRARY DESTINATION lib RUNTIME DESTINATION bin)

configure_file(detshim.1.in detshim.1 @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/detshim.1" DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME detshim)
install(FILES modulefile DESTINATION share/modulefiles/detshim RENAME "${PROJECT_VERSION}")
install(DIRECTORY ../scripts/slurm DESTINATION share/detshim USE_SOURCE_PERMISSIONS)
install(DIRECTORY ../docs DESTINATION share/doc/detshim)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION share/doc/detshim)

# The licences of the libraries that are linked in ask for their notices to go with the binaries.
set(DETSHIM_NOTICES "" CACHE PATH "A folder with those notices; by default, the ones of Debian's packages")
if(DETSHIM_NOTICES)
  install(DIRECTORY "${DETSHIM_NOTICES}/" DESTINATION share/doc/detshim/notices)
endif()
if(DETSHIM_FETCH)
  install(DIRECTORY "${fetched}/notices" DESTINATION share/doc/detshim)
elseif(NOT DETSHIM_NOTICES)
  foreach(package IN ITEMS libcli11 libfmt liblz4 libtomlplusplus libzstd nlohmann-json3)
    install(FILES /usr/share/doc/${package}-dev/copyright DESTINATION share/doc/detshim/notices/${package} OPTIONAL)
  endforeach()
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME "detshim-${PROJECT_VERSION}-linux-x86_64")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Makes GPU programs repeatable, and says where it cannot")
set(CPACK_PACKAGE_DESCRIPTION "A preload that swaps order-dependent CUDA kernels for deterministic ones.")
set(CPACK_PACKAGE_CONTACT "The detshim developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

# The glibc that it is compiled against, which need not be this machine's.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -E -dM -x c++ -include features.h /dev/null OUTPUT_VARIABLE macros)
string(REGEX MATCH "__GLIBC_MINOR__ ([0-9]+)" _ "${macros}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.${CMAKE_MATCH_1})")
include(CPack)
