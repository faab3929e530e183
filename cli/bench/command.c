// The bench command: checks the options, runs the tests, writes the files, and judges the results by the baseline.
#include "base/new_file.h"
#include "cli/bench/bench.h"
#include "cli/commands.h"
#include "cli/graphs.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static squall_status *check_options(const sq_bench *bench, bool is_file) {
  const sq_arguments *a = bench->arguments;
  bool fastest = false;
  for (size_t i = 0; i < bench->devices.count; i++) fastest |= strcmp(bench->devices.items[i], "fastest") == 0;
  const struct {
    bool made;
    const char *message;
  } mistakes[] = {
      {is_file && (a->bench.prompts.count || a->bench.answers.count || a->bench.depths.count || a->bench.batches.count),
       "-p, -n, -d and -b are for models; size a graph file with --set"},
      {bench->of_graphs && a->bench.sequences.count, "-np is for a whole model"},
      {!is_file && a->settings.count, "--set is for the parameters of a graph file"},
      {a->only && a->bench.batches.count, "--only runs one step, of -p tokens, so it takes no -b"},
      {!bench->of_graphs && fastest, "--device fastest is for a graph file, or a model with --only"},
      {a->reference && fastest, "--reference runs on the CPU, not on --device fastest"},
      {a->bench.max_regression >= 0 && !a->bench.baseline, "--max-regression needs --baseline FILE"},
  };
  for (size_t i = 0; i < SQ_COUNT(mistakes); i++)
    if (mistakes[i].made) return sq_fail(SQ_WRONG_USAGE, "%s", mistakes[i].message);
  return NULL;
}

// Finds a mistyped folder before the tests take their time.
static squall_status *check_destination(sq_arena *arena, const char *path) {
  if (!path || access(path, F_OK) == 0 || access(dirname(SQ_FORMAT(arena, "%s", path)), W_OK) == 0) return NULL;
  return sq_fail_errno("cannot write %s", path);
}

static squall_status *save(const sq_bench *bench, const char *path, void (*compose)(const sq_bench *, sq_text *)) {
  if (!path) return NULL;
  sq_new_file file;
  SQ_TRY(sq_new_file_open(path, &file));
  sq_text text = {0};
  compose(bench, &text);
  squall_status *status = sq_text_status(&text);
  if (!status) status = sq_new_file_write(&file, text.data, text.size);
  sq_text_free(&text);
  return sq_new_file_close(&file, status);
}

static squall_status *run_bench(sq_bench *bench) {
  const sq_arguments *arguments = bench->arguments;
  const bool is_file = sq_is_graph_file(arguments->operand);
  bench->of_graphs = is_file || arguments->only;
  if (!bench->devices.count) SQ_APPEND(bench->arena, &bench->devices, arguments->device.id);
  if (!bench->threads.count) SQ_APPEND(bench->arena, &bench->threads, 0);
  SQ_TRY(check_options(bench, is_file));
  SQ_TRY(check_destination(bench->arena, arguments->bench.trace));
  SQ_TRY(check_destination(bench->arena, arguments->bench.report));
  if (bench->baseline.path) SQ_TRY(sq_baseline_read(bench->arena, &bench->baseline));

  // The results that came before a failure are still printed, as a whole document.
  squall_status *status = bench->of_graphs ? sq_bench_graphs(bench) : sq_bench_model(bench);
  if (bench->results.count) sq_print_end_of_results(bench);
  SQ_TRY(status);
  SQ_TRY(save(bench, arguments->bench.trace, sq_write_trace));
  SQ_TRY(save(bench, arguments->bench.report, sq_write_page));
  return bench->baseline.path ? sq_baseline_judge(&bench->baseline) : NULL;
}

static squall_status *bench_in(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  sq_bench bench = {
      .session = session,
      .arguments = arguments,
      .arena = session->arena,
      .devices = arguments->bench.devices,
      .threads = arguments->bench.threads,
      .wants_profile = arguments->bench.profile || arguments->bench.trace || arguments->bench.report,
      .baseline = {.path = arguments->bench.baseline, .max_regression = arguments->bench.max_regression / 100.0},
      .rows = json_array(),
  };
  squall_status *status = run_bench(&bench);
  json_decref(bench.rows);
  json_decref(bench.baseline.rows);
  return status;
}

squall_status *sq_command_bench(const sq_arguments *arguments) { return sq_with_session(arguments, bench_in); }
