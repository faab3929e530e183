# The parsers' targets: a quick test of the stored inputs, and with clang, libFuzzer's program for scripts/fuzz.
add_library(fuzz_targets STATIC targets.c server.c)
target_link_libraries(fuzz_targets PUBLIC squall_server)
target_compile_definitions(fuzz_targets PRIVATE SQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(test_fuzz inputs_test.c)
target_link_libraries(test_fuzz PRIVATE fuzz_targets test_support)
add_test(NAME fuzz COMMAND test_fuzz)

add_executable(fuzzer EXCLUDE_FROM_ALL main.c)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
