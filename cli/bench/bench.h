// The parts of the bench command. Tests of models and of graphs add results, and the other parts present them.
#ifndef SQ_CLI_BENCH_BENCH_H
#define SQ_CLI_BENCH_BENCH_H

#include "cli/bench/baseline.h"
#include "cli/bench/profile.h"
#include "cli/session.h"

typedef struct {
  json_t *row; // its fields, as JSON and CSV print them
  sq_samples samples;
  sq_run_profile profile;
} sq_result;

typedef struct {
  sq_session *session;
  const sq_arguments *arguments;
  sq_arena *arena;

  // Every test runs on each device, with each count of threads.
  sq_words devices;
  sq_integers threads;

  bool of_graphs;     // and not of a whole model
  bool wants_profile; // for --profile, --trace or --report
  int test_width;     // of the longest name of a test
  sq_baseline baseline;
  squall_limits limits; // of the session's device; zeroed until they are measured

  json_t *rows; // owns those of the results
  struct {
    sq_result *items;
    size_t count;
  } results;
} sq_bench;

typedef struct {
  const char *name;       // "pp512 @ d1024"
  int32_t prompt, answer; // tokens; one of the two is 0
  int32_t depth;          // tokens in the cache beforehand
  int32_t batch;
  int32_t sequences; // that answer at once, each after a depth of its own
} sq_model_test;

typedef struct {
  sq_model_test *items;
  size_t count;
} sq_model_tests;

squall_status *sq_list_model_tests(const sq_bench *bench, sq_model_tests *tests);
squall_status *sq_bench_model(sq_bench *bench);
// Takes a graph file, or the part of a model that --only names.
squall_status *sq_bench_graphs(sq_bench *bench);

// Opens a device in place of the session's.
squall_status *sq_bench_open_device(sq_bench *bench, const char *id, int32_t threads);
// A row that says what ran, where and when. The caller adds the name of the "test".
json_t *sq_start_row(const sq_bench *bench, const squall_device *device, bool clblast, uint64_t graph_hash);
// Adds the session's model to a row.
void sq_describe_model(const sq_bench *bench, json_t *row);
// Takes the row, adds what follows from the samples, the profile and the baseline, and prints it if the format allows.
squall_status *sq_add_result(sq_bench *bench, sq_result result);
// Such as "n=1024 on opencl:0".
const char *sq_result_title(sq_arena *arena, const sq_result *result);
// The graph's name, or the model's type.
const char *sq_result_subject(const sq_result *result);

// Markdown and CSV print the latest result at once. JSON, and Markdown's profiles, wait for the end.
void sq_print_latest_result(const sq_bench *bench);
void sq_print_end_of_results(const sq_bench *bench);

// Chrome's trace events, and a web page.
void sq_write_trace(const sq_bench *bench, sq_text *text);
void sq_write_page(const sq_bench *bench, sq_text *page);

#endif
