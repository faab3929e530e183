# The runtime alone, for scripts/test-arm64. It links no library but libc, so it needs no arm64 packages.
cmake_minimum_required(VERSION 3.18)
project(squall_arm64 LANGUAGES C)
get_filename_component(root ${PROJECT_SOURCE_DIR}/../.. ABSOLUTE)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/runtime/*.c)
file(GLOB more CONFIGURE_DEPENDS ${root}/base/*.c ${root}/taskgraph/*.c)
file(GLOB kernels CONFIGURE_DEPENDS ${root}/kernels/*)
include(${root}/cmake/native.cmake)
squall_choose_native(sources ${root})
add_custom_command(OUTPUT embedded.c COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DOUTPUT=embedded.c -P ${root}/cmake/embed.cmake
                   DEPENDS ${kernels} VERBATIM)

add_executable(selftest selftest.c ${sources} ${more} embedded.c)
set_target_properties(selftest PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
target_include_directories(selftest PRIVATE ${root}/include ${root})
target_compile_definitions(selftest PRIVATE _GNU_SOURCE CL_TARGET_OPENCL_VERSION=120 SQ_VERSION="test" XXH_INLINE_ALL)
target_compile_options(selftest PRIVATE -O2 -Wall -Werror -ffunction-sections -fdata-sections -fvisibility=hidden
                                        "SHELL:-idirafter /usr/include")
target_link_options(selftest PRIVATE -Wl,--gc-sections)
target_link_libraries(selftest PRIVATE m)
