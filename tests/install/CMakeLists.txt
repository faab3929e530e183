add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties(install PROPERTIES ENVIRONMENT "CC=${CMAKE_C_COMPILER};CFLAGS=${CMAKE_C_FLAGS};CMAKE=${CMAKE_COMMAND}")

# The test builds these against the installed files. Here they get the project's warnings, and are known to its linter.
add_library(outside_programs OBJECT binding.c ${PROJECT_SOURCE_DIR}/examples/graph.c
                                    ${PROJECT_SOURCE_DIR}/examples/kernel.c ${PROJECT_SOURCE_DIR}/examples/generate.c
                                    ${PROJECT_SOURCE_DIR}/examples/fork.c ${PROJECT_SOURCE_DIR}/examples/rerank.c)
