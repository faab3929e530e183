cmake_minimum_required(VERSION 3.18)
project(squall VERSION 0.1.0 LANGUAGES C)

option(SQUALL_TESTS "Build the tests" OFF)
option(SQUALL_FUZZ "Instrument for libFuzzer, ASan and UBSan; scripts/fuzz sets it" OFF)
option(SQUALL_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE CL_TARGET_OPENCL_VERSION=120 SQ_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
                    -Wno-missing-field-initializers -Wno-format-nonliteral $<$<BOOL:${SQUALL_WERROR}>:-Werror>)
if(SQUALL_FUZZ)
  add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=undefined
                      -fsanitize-recover=pointer-overflow) # scripts/fuzz judges these
  add_link_options(-fsanitize=address,undefined)
  # The kernels' every access is checked, but their branches are no guide, and take minutes to instrument.
  file(GLOB kernel_units runtime/cpu/native_*.c)
  set_source_files_properties(${kernel_units} PROPERTIES COMPILE_FLAGS -fno-sanitize=fuzzer-no-link,undefined)
endif()
include_directories(include .)
include(cmake/squallPlugin.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
set(library_modules jansson libpcre2-8 libutf8proc libxxhash)
pkg_check_modules(SQUALL_DEPENDENCIES REQUIRED IMPORTED_TARGET ${library_modules})
pkg_check_modules(PROGRAM_DEPENDENCIES REQUIRED IMPORTED_TARGET libcurl libedit nettle)

# The kernels are embedded as text for OpenCL, and compiled as C for the CPU executor, once for each instruction set.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cl kernels/*.h base/blocks*.h base/codebooks.h base/formats.h)
add_custom_command(
  OUTPUT embedded_kernels.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=embedded_kernels.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernel_sources} cmake/embed.cmake
  VERBATIM)

# libsquall, static and shared, from one set of objects.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS base/*.c taskgraph/*.c runtime/*.c models/*.c planners/*.c engine/*.c)
include(cmake/native.cmake)
squall_choose_native(library_sources ${PROJECT_SOURCE_DIR})
add_library(squall_objects OBJECT ${library_sources} embedded_kernels.c)
set(library_dependencies PkgConfig::SQUALL_DEPENDENCIES Threads::Threads m ${CMAKE_DL_LIBS})
target_link_libraries(squall_objects PUBLIC ${library_dependencies})

add_library(squall_shared SHARED)
target_link_libraries(squall_shared PRIVATE squall_objects)
set(version_script ${PROJECT_SOURCE_DIR}/cmake/libsquall.map)
target_link_options(squall_shared PRIVATE LINKER:--version-script=${version_script},--no-undefined-version)
set_target_properties(squall_shared PROPERTIES LINK_DEPENDS ${version_script})

# Plug-ins call the program that loads them. So the static library is a single object, which gives a program the whole
# API and not only the part that it calls, and programs export that API.
add_custom_command(
  OUTPUT squall.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o squall.o $<TARGET_OBJECTS:squall_objects>
  DEPENDS squall_objects $<TARGET_OBJECTS:squall_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(squall_static STATIC squall.o)
set_target_properties(squall_static PROPERTIES LINKER_LANGUAGE C EXPORT_NAME static)
target_link_libraries(squall_static PUBLIC ${library_dependencies})
target_link_options(squall_static INTERFACE "LINKER:--export-dynamic-symbol=squall_*")

set_target_properties(squall_static squall_shared PROPERTIES OUTPUT_NAME squall)
set_target_properties(squall_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                               EXPORT_NAME squall)

# A plug-in needs the headers alone.
add_library(squall_plugin INTERFACE)
add_library(squall::plugin ALIAS squall_plugin)
set_target_properties(squall_plugin PROPERTIES EXPORT_NAME plugin)

add_subdirectory(server)
add_subdirectory(cli)
add_subdirectory(mpi)
add_subdirectory(bench)
include(cmake/install.cmake)

if(SQUALL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/plugins)
  add_subdirectory(tests/install)
endif()
