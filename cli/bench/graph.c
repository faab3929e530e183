// Benchmarks of graphs: a file with each setting of its parameters, or a part of a model, on each device.
#include "base/numbers.h"
#include "cli/bench/timing.h"
#include "cli/console.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_TESTS = 10000 };

typedef struct {
  const char *name;
  sq_graph_request request;
} graph_test;

typedef struct {
  graph_test *items;
  size_t count;
} graph_tests;

// The file's name, without its folder and suffix.
static const char *name_graph(sq_arena *arena, const char *path) {
  const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
  return SQ_COPY(arena, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
}

static graph_test with_parameter(sq_arena *arena, const graph_test *test, const char *parameter) {
  graph_test longer = {SQ_FORMAT(arena, "%s %s", test->name, parameter), {.only = test->request.only}};
  for (size_t i = 0; i < test->request.parameters.count; i++)
    SQ_APPEND(arena, &longer.request.parameters, test->request.parameters.items[i]);
  SQ_APPEND(arena, &longer.request.parameters, parameter);
  return longer;
}

// Cuts the first value off a list, and leaves NULL after the last. A comma in parentheses belongs to an expression.
static const char *take_value(char **list) {
  char *value = *list, *end = value;
  for (int depth = 0; *end && (*end != ',' || depth > 0); end++) depth += (*end == '(') - (*end == ')');
  *list = *end ? end + 1 : NULL;
  *end = '\0';
  return value;
}

// Replaces each test by one for each value of "name=1,2,3".
static squall_status *sweep_parameter(sq_arena *arena, const char *setting, graph_tests *tests) {
  const int name_size = (int)strcspn(setting, "=");
  if (!name_size || !setting[name_size]) return sq_fail(SQ_WRONG_USAGE, "'%s' is not NAME=VALUE,...", setting);
  const sq_words earlier = tests->count ? tests->items[0].request.parameters : (sq_words){0};
  for (size_t i = 0; i < earlier.count; i++)
    if (strncmp(earlier.items[i], setting, (size_t)name_size + 1) == 0)
      return sq_fail(SQ_WRONG_USAGE, "%.*s is set twice; list its values with commas", name_size, setting);

  graph_tests swept = {0};
  for (size_t i = 0; i < tests->count; i++)
    for (char *rest = SQ_FORMAT(arena, "%s", setting + name_size + 1); rest;) {
      if (swept.count == MOST_TESTS) return sq_fail(SQ_WRONG_USAGE, "the sweep has over %d tests", MOST_TESTS);
      const char *parameter = SQ_FORMAT(arena, "%.*s=%s", name_size, setting, take_value(&rest));
      SQ_APPEND(arena, &swept, with_parameter(arena, &tests->items[i], parameter));
    }
  *tests = swept;
  return NULL;
}

static squall_status *list_file_tests(const sq_bench *bench, graph_tests *tests) {
  const sq_arguments *arguments = bench->arguments;
  const char *name = name_graph(bench->arena, arguments->operand);
  if (arguments->only) name = SQ_FORMAT(bench->arena, "%s %s", name, arguments->only);
  SQ_APPEND(bench->arena, tests, ((graph_test){name, {.only = arguments->only}}));
  for (size_t i = 0; i < arguments->settings.count; i++)
    SQ_TRY(sq_annotate(sweep_parameter(bench->arena, arguments->settings.items[i], tests), "--set"));
  return NULL;
}

static squall_status *list_steps(const sq_bench *bench, graph_tests *tests) {
  const char *only = bench->arguments->only;
  sq_model_tests steps = {0};
  SQ_TRY(sq_list_model_tests(bench, &steps));
  for (const sq_model_test *step = steps.items; step < steps.items + steps.count; step++) {
    const graph_test test = {SQ_FORMAT(bench->arena, "%s %s", only, step->name),
                             {.only = only, .batch_size = step->prompt + step->answer, .depth = step->depth}};
    if (step == steps.items || strcmp(step->name, step[-1].name) != 0) SQ_APPEND(bench->arena, tests, test);
  }
  SQ_TRY(sq_session_open_model(bench->session));
  return sq_session_summarize(bench->session);
}

static void describe_file(const sq_bench *bench, const squall_graph_file *file, json_t *row) {
  json_t *values = json_object();
  squall_parameter parameter = {.struct_size = sizeof parameter};
  for (size_t i = 0; squall_graph_file_parameter(file, i, &parameter); i++) {
    json_t *number = parameter.is_word ? NULL : json_loads(parameter.value, JSON_DECODE_ANY, NULL);
    json_object_set_new(values, parameter.name, number ? number : sq_json_text(parameter.value));
  }
  sq_set_text(row, "graph", name_graph(bench->arena, bench->arguments->operand));
  sq_set_text(row, "graph_filename", bench->arguments->operand);
  json_object_set_new(row, "parameters", values);
}

static void describe_timing(const sq_graph_timing *timing, const sq_result *result) {
  json_t *row = result->row;
  const sq_work *kernels = &result->profile.total;
  const double seconds = sq_summarize(result->samples).median;
  const size_t passed = timing->checks.passed, skipped = timing->checks.skipped;
  sq_set_text(row, "check", passed && skipped ? "partial" : passed ? "passed" : skipped ? "skipped" : "none");
  sq_set_nanoseconds(row, "load_ns", timing->load);
  sq_set_nanoseconds(row, "compile_ns", timing->compile);
  sq_set_nanoseconds(row, "first_run_ns", timing->first_run);
  sq_set_nanoseconds(row, "upload_ns", timing->upload.seconds);
  sq_set_integer(row, "upload_bytes", (int64_t)timing->upload.bytes);
  sq_set_nanoseconds(row, "download_ns", timing->download.seconds);
  sq_set_integer(row, "download_bytes", (int64_t)timing->download.bytes);
  sq_set_nanoseconds(row, "kernel_ns", kernels->seconds);
  json_object_set_new(row, "timed_on_host", json_boolean(kernels->timed_on_host));
  sq_set_integer(row, "launches", (int64_t)kernels->count);
  sq_set_real(row, "bytes", kernels->bytes);
  sq_set_real(row, "operations", kernels->operations);
  sq_set_real(row, "bytes_per_second", kernels->bytes / seconds);
  sq_set_real(row, "operations_per_second", kernels->operations / seconds);
  sq_set_integer(row, "runs_per_sample", timing->runs_per_sample);
}

static squall_status *run_on(sq_bench *bench, const graph_test *test, const sq_opened_graph *opened,
                             squall_device *device) {
  const bool clblast = device != bench->session->device;
  uint64_t hash = 0;
  SQ_TRY(squall_graph_hash(opened->graph, &hash));
  sq_graph_timing timing = {0};
  sq_result result = {0};
  SQ_TRY(sq_annotate(sq_time_graph(bench, opened, device, &timing, &result), "%s on %s%s", test->name,
                     bench->session->device_info.id, clblast ? " with CLBlast" : ""));
  if (timing.checks.skipped)
    sq_note("warning: %s: %zu expected output%s not checked, being for other parameters", test->name,
            timing.checks.skipped, timing.checks.skipped == 1 ? " was" : "s were");

  result.row = sq_start_row(bench, device, clblast, hash);
  sq_set_text(result.row, "test", test->name);
  if (opened->file)
    describe_file(bench, opened->file, result.row);
  else
    sq_describe_model(bench, result.row);
  describe_timing(&timing, &result);
  return sq_add_result(bench, result);
}

// Whether the graph has a float launch whose kernel's name starts with `prefix`.
static squall_status *find_kernel(const squall_graph *graph, squall_device *device, const char *prefix, bool *found) {
  squall_profile *launches;
  SQ_TRY(squall_graph_launches(graph, device, &launches));
  squall_event launch = {.struct_size = sizeof launch};
  *found = false;
  for (size_t i = 0; squall_profile_event(launches, i, &launch); i++)
    *found |= !launch.integer_operations && strncmp(launch.kernel, prefix, strlen(prefix)) == 0;
  squall_profile_free(launches);
  return NULL;
}

static squall_device_options device_options(const sq_bench *bench, int32_t threads) {
  squall_device_options options = bench->arguments->device;
  options.threads = threads;
  options.warn = sq_note_warning;
  return options;
}

// The time in the launches of the tasks that `library` gave to CLBlast.
static double time_in_products(const sq_run_profile *profile, const sq_run_profile *library) {
  double seconds = 0;
  for (const sq_work *work = profile->launches.items; work < profile->launches.items + profile->launches.count; work++)
    for (size_t i = 0; i < library->launches.count; i++) {
      const sq_work *product = &library->launches.items[i];
      if (strcmp(product->kernel, "clblast") == 0 && strcmp(product->name, work->name) == 0) seconds += work->seconds;
    }
  return seconds;
}

// The last two rows time whole graphs, in which other tasks may hide the difference.
static void compare_products(const sq_bench *bench, const graph_test *test) {
  const sq_result *library = &bench->results.items[bench->results.count - 1], *ours = library - 1;
  sq_note("%s: the built-in matrix products take %s in Squall's kernels, and %s in CLBlast", test->name,
          sq_format_seconds(bench->arena, time_in_products(&ours->profile, &library->profile)),
          sq_format_seconds(bench->arena, time_in_products(&library->profile, &library->profile)));
}

// Runs the test again if CLBlast would take any of its matrix products.
static squall_status *run_with_clblast(sq_bench *bench, const graph_test *test, const sq_opened_graph *opened,
                                       int32_t threads) {
  squall_device_options options = device_options(bench, threads);
  options.id = bench->session->device_info.id;
  if (options.gemm || strncmp(options.id, "opencl", strlen("opencl")) != 0) return NULL;
  bool found = false;
  SQ_TRY(find_kernel(opened->graph, bench->session->device, "mat", &found));
  if (!found) return NULL;

  options.gemm = "clblast";
  squall_device *device;
  squall_status *status = squall_device_open(&options, &device);
  if (squall_status_code(status) == SQUALL_NOT_FOUND) {
    sq_note("%s is not run with CLBlast: %s", test->name, squall_status_message(status));
    squall_status_free(status);
    return NULL;
  }
  if (!status) status = find_kernel(opened->graph, device, "clblast", &found);
  if (!status && found) status = run_on(bench, test, opened, device);
  if (!status && found) compare_products(bench, test);
  squall_device_free(device);
  return status;
}

static squall_status *open_fastest(sq_bench *bench, const squall_graph *graph, int32_t threads) {
  const squall_device_options options = device_options(bench, threads);
  squall_device *device;
  SQ_TRY(squall_device_open_fastest(graph, &options, &bench->arguments->plan, &device));
  squall_device_info info = {.struct_size = sizeof info};
  squall_device_describe(device, &info);
  const char *id = SQ_FORMAT(bench->arena, "%s", info.id);
  squall_device_free(device);
  return sq_bench_open_device(bench, id, threads);
}

static squall_status *run_test(sq_bench *bench, const graph_test *test, bool on_fastest, int32_t threads) {
  sq_opened_graph opened;
  SQ_TRY(sq_open_graph(bench->session, &test->request, &opened));
  squall_status *status = on_fastest ? open_fastest(bench, opened.graph, threads) : NULL;
  if (!status) status = run_on(bench, test, &opened, bench->session->device);
  if (!status) status = run_with_clblast(bench, test, &opened, threads);
  sq_close_graph(&opened);
  return status;
}

squall_status *sq_bench_graphs(sq_bench *bench) {
  graph_tests tests = {0};
  SQ_TRY((sq_is_graph_file(bench->arguments->operand) ? list_file_tests : list_steps)(bench, &tests));
  // A mistake at the end of a sweep shows before its start is measured.
  for (size_t i = 0; i < tests.count; i++) {
    sq_graph_request request = tests.items[i].request;
    request.no_weights = true;
    sq_opened_graph opened;
    SQ_TRY(sq_open_graph(bench->session, &request, &opened));
    sq_close_graph(&opened);
    bench->test_width = (int)sq_max(bench->test_width, (int64_t)strlen(tests.items[i].name));
  }

  for (size_t i = 0; i < bench->devices.count * bench->threads.count; i++) {
    const char *id = bench->devices.items[i / bench->threads.count];
    const int32_t threads = bench->threads.items[i % bench->threads.count];
    const bool fastest = strcmp(id, "fastest") == 0;
    if (!fastest) SQ_TRY(sq_bench_open_device(bench, id, threads));
    for (size_t j = 0; j < tests.count; j++) SQ_TRY(run_test(bench, &tests.items[j], fastest, threads));
  }
  return NULL;
}
