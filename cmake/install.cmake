# What `cmake --install` gives. Every installed file finds the others by relative paths, so the prefix can move.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS squall)
install(TARGETS squall_shared squall_static squall_plugin EXPORT squall INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/squall TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# __FILE__ and debugging information would otherwise name the folders of this build.
foreach(target squall_objects squall_program squall)
  target_compile_options(${target} PRIVATE -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -ffile-prefix-map=${PROJECT_BINARY_DIR}=.)
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/squall)
list(JOIN library_modules " " library_modules)
configure_file(cmake/squallConfig.cmake.in package/squallConfig.cmake @ONLY)
write_basic_package_version_file(package/squallConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT squall NAMESPACE squall:: FILE squallTargets.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/package/squallConfig.cmake ${PROJECT_BINARY_DIR}/package/squallConfigVersion.cmake
              cmake/squallPlugin.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/squall.pc.in package/squall.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/squall.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The program writes its own manual page and completions.
if(NOT CMAKE_CROSSCOMPILING)
  foreach(entry man:${CMAKE_INSTALL_MANDIR}/man1/squall.1 bash:${CMAKE_INSTALL_DATADIR}/bash-completion/completions/squall
                zsh:${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions/_squall
                fish:${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d/squall.fish)
    string(REGEX MATCH "^([a-z]+):(.*)/([^/]+)$" entry ${entry})
    add_custom_command(OUTPUT package/reference.${CMAKE_MATCH_1} DEPENDS squall
                       COMMAND squall --generate ${CMAKE_MATCH_1} > package/reference.${CMAKE_MATCH_1})
    install(FILES ${PROJECT_BINARY_DIR}/package/reference.${CMAKE_MATCH_1} DESTINATION ${CMAKE_MATCH_2} RENAME ${CMAKE_MATCH_3})
    list(APPEND references package/reference.${CMAKE_MATCH_1})
  endforeach()
  add_custom_target(references ALL DEPENDS ${references})
endif()

# `cpack` in the build folder makes a .deb and a tarball. MPI stays optional, so the dependencies are listed by hand.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs language models and task graphs on any OpenCL device")
set(CPACK_PACKAGE_CONTACT "The Squall project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libjansson4, libpcre2-8-0, libutf8proc2, libxxhash0, libcurl4, libedit2, \
libnettle8, libmicrohttpd12, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ocl-icd-libopencl1)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, libclblast1")
file(WRITE ${PROJECT_BINARY_DIR}/package/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/package/triggers)
include(CPack)
