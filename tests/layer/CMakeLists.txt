# The OpenCL layer that tests load, and its own test.
add_library(squall_test_layer MODULE layer.c counting.c cards.c imitation.c memory.c compiler.c)
set_target_properties(squall_test_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(squall_test_layer PRIVATE Threads::Threads)
add_dependencies(test_support squall_test_layer)

find_package(OpenCL REQUIRED)
add_executable(test_layer layer_test.c cards_test.c)
set_target_properties(test_layer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(test_layer PRIVATE test_support OpenCL::OpenCL)
add_test(NAME layer COMMAND test_layer)
