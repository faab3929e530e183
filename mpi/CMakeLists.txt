# The module for several machines, where Open MPI is installed. Nothing else links against MPI.
pkg_check_modules(OPEN_MPI QUIET IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND AND NOT CMAKE_CROSSCOMPILING)
  include(GNUInstallDirs)
  add_library(squall_mpi MODULE link.c)
  target_link_libraries(squall_mpi PRIVATE PkgConfig::OPEN_MPI)
  set_target_properties(squall_mpi PROPERTIES PREFIX "" OUTPUT_NAME squall-mpi LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS squall_mpi DESTINATION lib/squall)
endif()
