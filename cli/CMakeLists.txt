# The squall program. All of it but main() is a library, which the tests link too.
file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS *.c)
list(FILTER program_sources EXCLUDE REGEX "/main\\.c$")
add_library(squall_program STATIC ${program_sources})
target_link_libraries(squall_program PUBLIC squall_server PkgConfig::PROGRAM_DEPENDENCIES)

add_executable(squall main.c)
target_link_libraries(squall PRIVATE squall_program)
set_target_properties(squall PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
