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
