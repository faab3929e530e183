# A library that tests preload into the program.
add_library(squall_test_disk MODULE disk.c)
set_target_properties(squall_test_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(squall_test_disk PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(test_cli squall_test_disk)
