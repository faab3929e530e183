# Each folder of tests is one Criterion program, and one CTest test.
pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC squall_static PkgConfig::CRITERION)
target_compile_definitions(test_support PUBLIC SQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SQ_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(test_support PUBLIC -Wno-missing-prototypes)

foreach(folder base taskgraph runtime models planners engine cli server faults)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  if(sources)
    add_executable(test_${folder} ${sources})
    target_link_libraries(test_${folder} PRIVATE test_support)
    add_test(NAME ${folder} COMMAND test_${folder})
  endif()
endforeach()
# These compile the most kernels, so they start first.
set_tests_properties(runtime planners PROPERTIES COST 2)
set_tests_properties(engine PROPERTIES COST 1)
target_link_libraries(test_cli PRIVATE squall_program)
add_dependencies(test_cli squall)
target_link_libraries(test_server PRIVATE squall_server PkgConfig::PROGRAM_DEPENDENCIES)
add_dependencies(test_server squall)

target_link_options(test_faults PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)

add_subdirectory(disk)
add_subdirectory(fuzz)
add_subdirectory(layer)

# scripts/test-arm64 has a build of its own. This gives clang-tidy its flags.
add_library(arm64_selftest OBJECT EXCLUDE_FROM_ALL arm64/selftest.c)

# scripts/test-threads runs it under ThreadSanitizer, where Criterion cannot run.
add_executable(test_threads threads/contexts.c)
target_link_libraries(test_threads PRIVATE squall_static)
add_test(NAME threads COMMAND test_threads cpu cpu,cpu)

add_test(NAME abi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/abi/check ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
add_test(NAME limits COMMAND ${PROJECT_SOURCE_DIR}/bench/refusals.py --squall $<TARGET_FILE:squall>)
add_test(NAME manual COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual/check.py ${PROJECT_BINARY_DIR})
