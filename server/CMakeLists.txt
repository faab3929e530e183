# The HTTP server, as a library that the program and the tests link. Its chat page becomes a C string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(READ page.html hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(CONFIGURE OUTPUT page.c CONTENT "const char sq_chat_page[] = \"@escaped@\";\n" @ONLY)

pkg_check_modules(SERVER_DEPENDENCIES REQUIRED IMPORTED_TARGET libmicrohttpd nettle)
file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS *.c)
add_library(squall_server STATIC ${server_sources} ${CMAKE_CURRENT_BINARY_DIR}/page.c)
target_link_libraries(squall_server PUBLIC squall_static PkgConfig::SERVER_DEPENDENCIES)
