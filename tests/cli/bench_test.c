// The bench command on graphs, its profiles and files, and its gate. No test depends on how fast anything runs.
#include "tests/cli/models.h"
#include "tests/support/layer.h"

#include <dlfcn.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

#define ON_OPENCL "--device", "opencl"
#define BENCH(...) SQUALL("bench", "-r", "3", __VA_ARGS__)
#define ROWS(...) json_of(BENCH("-o", "json", __VA_ARGS__))
#define ROW(...) json_array_get(ROWS(__VA_ARGS__), 0)

// JSON is written here with apostrophes for quotes.
static const char *json_file(const char *name, const char *format, const char *insert) {
  char text[2048];
  snprintf(text, sizeof text, format, insert);
  for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
  return text_file(name, text);
}

// A built-in task, x + x, with the name given.
static const char *doubling_named(const char *name) {
  return json_file("doubling.json",
                   "{'squall_graph': 1, 'parameters': {'n': 64, 'factor': 2, 'm': 1},"
                   " 'buffers': [{'name': 'x', 'role': 'input', 'rows': 'm', 'columns': 'n', 'data': {'fill': 3}}],"
                   " 'tasks': [{'name': '%1$s', 'kind': 'add', 'a': 'x', 'b': 'x', 'output': true}],"
                   " 'expect': [{'buffer': '%1$s', 'formula': '3 * factor'}]}",
                   name);
}

static const char *doubling(void) { return doubling_named("twice"); }
static const char *saxpy = SQ_SOURCE_DIR "/examples/graphs/saxpy.json";

static double number(const json_t *object, const char *name) {
  cr_assert(json_is_number(json_object_get(object, name)), "%s is no number", name);
  return json_number_value(json_object_get(object, name));
}

static const char *text(const json_t *object, const char *name) {
  cr_assert(json_is_string(json_object_get(object, name)), "%s is no text", name);
  return json_string_value(json_object_get(object, name));
}

static const json_t *find(const json_t *list, const char *field, const char *value) {
  for (size_t i = 0; i < json_array_size(list); i++)
    if (strcmp(text(json_array_get(list, i), field), value) == 0) return json_array_get(list, i);
  cr_assert_fail("no %s is %s", field, value);
  return NULL;
}

static json_t *parse_file(const char *path) { return json_of((program_result){0, contents_of(path, NULL), ""}); }

Test(bench_graphs, a_kernel_is_checked_counted_and_timed) {
  const json_t *row = ROW(saxpy, ON_OPENCL, "--set", "n=32768");
  cr_assert_str_eq(text(row, "test"), "saxpy n=32768");
  cr_assert_str_eq(text(row, "check"), "passed");
  cr_assert_str_eq(text(row, "version"), SQ_VERSION);
  cr_assert_str_not_empty(text(row, "driver"));
  cr_assert_eq(number(json_object_get(row, "parameters"), "a"), 2.5);
  cr_assert_eq(number(row, "upload_bytes"), 2 * 4 * 32768);
  cr_assert_eq(number(row, "download_bytes"), 4 * 32768);
  cr_assert_eq(number(row, "bytes"), 3 * 4 * 32768);
  cr_assert_eq(number(row, "operations"), 2 * 32768);
  double a, b, c;
  cr_assert(json_unpack(json_object_get(row, "samples_ns"), "[FFF!]", &a, &b, &c) == 0);
  const double median = fmax(fmin(a, b), fmin(fmax(a, b), c));
  cr_assert_float_eq(number(row, "median_ns"), median, 1);
  cr_assert_float_eq(number(row, "spread_ns"),
                     1.4826 * fmin(median - fmin(a, fmin(b, c)), fmax(a, fmax(b, c)) - median), 3);
  cr_assert_float_eq(number(row, "bytes_per_second") * median / 1e9 / number(row, "bytes"), 1, 0.01);
}

Test(bench_graphs, sweeps_every_combination_on_every_device) {
  const json_t *rows = ROWS(doubling(), ON_CPU, "--device", "reference", "--set", "n=32,96", "--set", "m=1,2");
  static const char *const tests[] = {"doubling n=32 m=1", "doubling n=32 m=2", "doubling n=96 m=1",
                                      "doubling n=96 m=2"};
  static const int values[] = {32, 64, 96, 192};
  cr_assert_eq(json_array_size(rows), 8);
  for (size_t i = 0; i < 8; i++) {
    const json_t *row = json_array_get(rows, i), *first = json_array_get(rows, i % 4);
    cr_assert_str_eq(text(row, "test"), tests[i % 4]);
    cr_assert_eq(number(row, "download_bytes"), 4 * values[i % 4]);
    cr_assert_str_eq(text(row, "graph_hash"), text(first, "graph_hash"));
    cr_assert_str_neq(text(row, "graph_hash"), text(json_array_get(rows, (i + 1) % 8), "graph_hash"));
    cr_assert_float_eq(number(row, "speedup"), number(first, "median_ns") / number(row, "median_ns"), 1e-9);
  }
}

Test(bench_graphs, a_wrong_result_is_not_timed_and_earlier_ones_are_kept) {
  program_result result = BENCH(doubling(), ON_CPU, "--set", "factor=2,5", "-o", "json");
  assert_exits(result, 1, "doubling factor=5 on cpu");
  result.status = 0;
  cr_assert_eq(json_array_size(json_of(result)), 1);
}

Test(bench_graphs, a_comma_inside_parentheses_does_not_split_a_sweep) {
  const json_t *rows = ROWS(doubling(), ON_CPU, "--set", "n=pow(2,5),max(8,min(96,128))");
  cr_assert_eq(json_array_size(rows), 2);
  cr_assert_eq(number(find(rows, "test", "doubling n=pow(2,5)"), "download_bytes"), 4 * 32);
  cr_assert_eq(number(json_array_get(rows, 1), "download_bytes"), 4 * 96);
}

Test(bench_graphs, devices_that_cannot_run_it_are_refused_or_passed_over) {
  assert_exits(BENCH(saxpy, ON_CPU, "--set", "n=64"), 1, "twin");
  assert_holds(text(ROW(saxpy, "--device", "fastest", "--set", "n=64"), "device"), "opencl:");
  assert_exits(BENCH(doubling(), ON_CPU, "--set", "n=1048576", "--memory-limit", "1.5MiB"), 1, "has 1.5 MiB");
}

Test(bench_graphs, options_that_do_not_apply_are_wrong_usage) {
  assert_exits(BENCH(doubling(), "-p", "8"), 2, "are for models");
  assert_exits(BENCH(doubling(), "--set", "n"), 2, "not NAME=VALUE");
  assert_exits(BENCH(doubling(), "--set", "n=1", "--set", "n=2"), 2, "n is set twice");
  assert_exits(BENCH(doubling(), "--set", "size=1"), 2, "size");
  assert_exits(BENCH(doubling(), "--memory-limit", "1X"), 2, "is not a size");
  assert_exits(BENCH(doubling(), "--max-regression", "5"), 2, "needs --baseline");
  assert_exits(BENCH("model.gguf", "--set", "n=1"), 2, "--set is for");
  assert_exits(BENCH("model.gguf", "--device", "fastest"), 2, "fastest is for");
}

Test(bench_graphs, only_cuts_a_model) {
  const json_t *rows = ROWS(tiny_model(), ON_CPU, "--only", "blk.1.ffn_down", "-p", "8", "-n", "4,16");
  cr_assert_eq(json_array_size(rows), 2);
  const json_t *prompt = find(rows, "test", "blk.1.ffn_down pp8"), *token = find(rows, "test", "blk.1.ffn_down tg1");
  cr_assert_gt(number(token, "operations"), 0);
  cr_assert_eq(number(prompt, "operations"), 8 * number(token, "operations"));
  assert_exits(BENCH(tiny_model(), ON_CPU, "--only", "blk.99.*"), 1, "blk.99.*");
}

Test(bench_graphs, clblast_gets_a_row_beside_a_float_product) {
  if (!dlopen("libclblast.so.1", RTLD_LAZY)) cr_skip_test("CLBlast is not installed");
  const char *path = json_file("product.json",
                               "{'squall_graph': 1, 'parameters': {'m': 4}, 'buffers': ["
                               " {'name': 'x', 'role': 'input', 'rows': 'm', 'columns': 32, 'data': {'fill': 2}},"
                               " {'name': 'w', 'role': 'weight', 'rows': 16, 'columns': 32, 'data': {'fill': 3}}],"
                               " 'tasks': [{'name': 'y', 'kind': 'matmul', 'x': 'x', 'weight': 'w', 'output': true}],"
                               " 'expect': [{'buffer': 'y', 'formula': '192'}]}",
                               "");
  const json_t *rows = ROWS(path, ON_OPENCL, "--set", "m=1,4");
  cr_assert_eq(json_array_size(rows), 3);
  cr_assert_str_eq(text(find(rows, "gemm", "clblast"), "test"), "product m=4");
  cr_assert_str_eq(text(find(rows, "gemm", "clblast"), "check"), "passed");
  cr_assert_eq(json_array_size(ROWS(path, ON_OPENCL, "--gemm", "auto")), 1);
}

Test(bench_profile, a_model_has_launches_and_sums_over_layers) {
  const json_t *rows = ROWS(tiny_model(), ON_CPU, "-p", "8", "-n", "4", "--profile");
  cr_assert_gt(number(find(rows, "test", "pp8"), "compile_ns"), 0);
  const json_t *profile = json_object_get(find(rows, "test", "tg4"), "profile");
  const json_t *launches = json_object_get(profile, "launches"), *limits = json_object_get(profile, "limits");
  const json_t *first = find(launches, "name", "blk.0.qkv"), *second = find(launches, "name", "blk.1.qkv");
  cr_assert_str_eq(json_string_value(json_array_get(json_object_get(first, "tasks"), 0)), "blk.0.attn_norm");
  const json_t *sum = find(json_object_get(profile, "layers"), "name", "blk.*.qkv");
  cr_assert_eq(number(sum, "launches"), 2);
  cr_assert_eq(number(sum, "bytes"), number(first, "bytes") + number(second, "bytes"));
  cr_assert_float_eq(number(sum, "time_ns"), number(first, "time_ns") + number(second, "time_ns"), 2);
  cr_assert_float_eq(number(sum, "bandwidth_share"),
                     number(sum, "bytes_per_second") / number(limits, "bytes_per_second"), 1e-9);
  cr_assert_float_eq(number(sum, "compute_share"),
                     number(sum, "operations_per_second") / number(limits, "float_operations_per_second"), 1e-9);
  cr_assert_not_null(find(json_object_get(json_object_get(find(rows, "test", "pp8"), "profile"), "layers"), "name",
                          "blk.*.attention"));
}

Test(bench_profile, quantised_products_are_held_to_the_int8_peak) {
  const char *model = scratch_path("q8.gguf");
  output_of(SQUALL("synth", "qwen2", "--type", "q8_0", "-o", model));
  const json_t *profile = json_object_get(ROW(model, ON_CPU, "--only", "blk.0.qkv", "-p", "0", "--profile"), "profile");
  const json_t *work = find(json_object_get(profile, "launches"), "peak", "int8");
  const double peak = number(json_object_get(profile, "limits"), "int8_operations_per_second");
  cr_assert_float_eq(number(work, "compute_share"), number(work, "operations_per_second") / peak, 1e-9);
}

Test(bench_profile, missing_timestamps_are_reported) {
  isolate_program();
  layer_enable();
  setenv("SQUALL_LAYER_FAIL", "clGetEventProfilingInfo:1+:-7", 1);
  const program_result result = BENCH(saxpy, ON_OPENCL, "--set", "n=64", "--trace", scratch_path("trace.json"));
  assert_exits(result, 0, "timed on the host");
  assert_holds(result.out, " (host) |");
}

// Every line must have as many cells as the first. Quoted cells may hold anything.
static size_t count_csv_lines(const char *csv) {
  size_t lines = 0, commas = 0, wanted = 0;
  for (bool quoted = false; *csv; csv++) {
    quoted ^= *csv == '"';
    commas += !quoted && *csv == ',';
    if (quoted || *csv != '\n') continue;
    if (!lines++) wanted = commas;
    cr_assert_eq(commas, wanted, "line %zu", lines);
    commas = 0;
  }
  return lines;
}

Test(bench_profile, names_stay_text_in_every_format) {
  const char *path = doubling_named("=a,\\'b\\'|<script>"), *name = "=a,\"b\"|<script>";
  const char *page = scratch_path("page.html"), *trace = scratch_path("trace.json");
#define PROFILE(format) BENCH(path, "--reference", "--profile", "-o", format, "--report", page, "--trace", trace)
  assert_holds(output_of(PROFILE("md")), "| =a,\"b\"\\|\\<script\\> |");
  const char *csv = output_of(PROFILE("csv"));
  assert_holds(csv, ",\"'=a,\"\"b\"\"|<script>\",");
  cr_assert_eq(count_csv_lines(csv), 3);
  const json_t *profile = json_object_get(json_array_get(json_of(PROFILE("json")), 0), "profile");
  cr_assert_not_null(find(json_object_get(profile, "launches"), "name", name));
  cr_assert_not_null(find(json_object_get(parse_file(trace), "traceEvents"), "name", name));
  assert_holds(contents_of(page, NULL), "=a,&#34;b&#34;|&#60;script&#62;");
  assert_lacks(contents_of(page, NULL), "<script");

  // The file's name is the test's, and can hold what a task's cannot.
  path = text_file("a\nb.json", contents_of(path, NULL));
  assert_holds(output_of(PROFILE("md")), "| a\\\\x0ab |");
  cr_assert_eq(count_csv_lines(output_of(PROFILE("csv"))), 3);
}

Test(bench_profile, the_trace_and_the_page_hold_every_launch) {
  const char *page_path = scratch_path("page.html"), *trace = scratch_path("trace.json");
  const json_t *row =
      ROW(tiny_model(), ON_CPU, "-p", "0", "-n", "2", "--profile", "--trace", trace, "--report", page_path);
  size_t index, launches = 0;
  json_t *event;
  double end = 0;
  const json_t *events = json_object_get(parse_file(trace), "traceEvents");
  json_array_foreach(events, index, event) {
    if (strcmp(text(event, "ph"), "X") != 0) continue;
    cr_assert_geq(number(event, "ts"), end);
    end = number(event, "ts") + number(event, "dur");
    launches += strcmp(text(event, "cat"), "launches") == 0;
  }
  cr_assert_eq(launches, number(json_object_get(json_object_get(row, "profile"), "total"), "launches"));
  cr_assert_not_null(find(events, "name", "compile"));

  const char *page = contents_of(page_path, NULL);
  static const char *const wanted[] = {"Roofline", "<circle", "Timeline", "<title>blk.1.qkv: ", ">blk.*.qkv</td>"};
  static const char *const unwanted[] = {"://", "src=", "url(", "<link", "nan", "inf"};
  for (size_t i = 0; i < SQ_COUNT(wanted); i++) assert_holds(page, wanted[i]);
  for (size_t i = 0; i < SQ_COUNT(unwanted); i++) assert_lacks(strstr(page, "<h2"), unwanted[i]);
}

Test(bench_profile, files_are_written_whole_or_not_at_all) {
  const char *graph = doubling(), *kept = text_file("out/kept", "old");
  const program_result lost = BENCH(graph, "--reference", "--trace", scratch_path("missing/trace.json"));
  assert_exits(lost, 1, "missing/trace.json: No such file");
  cr_assert_str_empty(lost.out);
  cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2048, 2048}) == 0);
  assert_exits(BENCH(graph, "--reference", "--report", kept), 1, "File too large");
  cr_assert_str_eq(contents_of(kept, NULL), "old");
  glob_t found;
  cr_assert(glob(scratch_path("out/*"), 0, NULL, &found) == 0 && found.gl_pathc == 1);
  globfree(&found);
}

// Saves rows as Windows would, after changing fields of the first as `changes` says.
static const char *baseline_of(json_t *rows, const char *changes) {
  json_object_update(json_array_get(rows, 0), parse_file(json_file("changes.json", "%s", changes)));
  char *json = json_dumps(rows, 0);
  sq_text file = {0};
  sq_text_format(&file, "\xef\xbb\xbf\r\n%s\r\n", json);
  const char *path = text_file("baseline.json", file.data);
  sq_text_free(&file);
  free(json);
  return path;
}

// One sample has no noise of its own.
#define GATE(baseline, ...) BENCH(doubling(), ON_CPU, "-r", "1", "--baseline", baseline, __VA_ARGS__)

Test(bench_baseline, a_slowdown_fails_only_beyond_the_limit_and_the_noise) {
  json_t *rows = ROWS(doubling(), ON_CPU);
  const char *slow = baseline_of(rows, "{'samples_ns': [1e15, 1e15, 1e15]}");
  assert_holds(output_of(GATE(slow, "--max-regression", "0")), "| faster ");

  const char *fast = baseline_of(rows, "{'samples_ns': [1e-6, 1e-6, 1e-6]}");
  const program_result result = GATE(fast, "--max-regression", "5");
  assert_exits(result, 1, "1 of 1 tests slowed by more than 5%");
  assert_holds(result.out, "| regressed ");
  assert_holds(output_of(GATE(fast, "-o", "csv")), ",\"slower\"\n");
}

Test(bench_baseline, noise_comes_from_the_samples) {
  const char *noisy = baseline_of(ROWS(doubling(), ON_CPU), "{'samples_ns': [0.9e15, 1e15, 5e15]}");
  const json_t *row = json_array_get(json_of(GATE(noisy, "-o", "json")), 0);
  cr_assert_eq(number(row, "baseline_median_ns"), 1e15);
  cr_assert_float_eq(number(row, "noise"), 3 * 1.2533 * 0.14826 / sqrt(3), 1e-4);
}

Test(bench_baseline, mismatches_are_reported_and_comparing_nothing_fails) {
  json_t *rows = ROWS(doubling(), ON_CPU, "--set", "n=32,64");
  const char *path = baseline_of(rows, "{'samples_ns': [1e15], 'graph_hash': 'other'}");
  const program_result result = GATE(path, "--set", "n=32,96", "--max-regression", "5");
  assert_exits(result, 0, "graph_hash was \"other\"");
  assert_holds(result.err, "doubling n=96 on cpu has no counterpart in the baseline");
  assert_holds(result.err, "doubling n=64 on cpu, has no counterpart in this run");
  assert_exits(GATE(path, "--set", "n=96"), 1, "nothing was compared");

  const program_result elsewhere = GATE(baseline_of(rows, "{'cpu_info': 'Z80'}"), "--set", "n=32");
  assert_exits(elsewhere, 1, "nothing was compared");
  assert_holds(elsewhere.err, "another device: cpu_info was \"Z80\"");
}

Test(bench_baseline, models_are_gated_too) {
#define TG2 tiny_model(), ON_CPU, "-p", "0", "-n", "2"
  const char *fast = baseline_of(ROWS(TG2), "{'samples_ns': [1e-6]}");
  assert_exits(BENCH(TG2, "--baseline", fast, "--max-regression", "50"), 1, "tg2 on cpu regressed");
}

Test(bench_baseline, damage_is_named_before_anything_runs) {
  static const char *const cases[][2] = {
      {"", "bad.json:1:"},
      {"[{'test': 'a',\n 'samples_ns': [1", "bad.json:2:"},
      {"{}", "not a list of results"},
      {"[]", "not a list of results"},
      {"[3]", "result 1: \"test\""},
      {"[{'test': 'a', 'samples_ns': [1]}, {'test': 'b'}]", "result 2: \"samples_ns\""},
      {"[{'test': 'a', 'samples_ns': [1, 0]}]", "above zero"},
      {"[{'test': 'a', 'samples_ns': ['1']}]", "above zero"},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    const program_result result = GATE(json_file("bad.json", "%s", cases[i][0]), "-o", "md");
    assert_exits(result, 1, cases[i][1]);
    cr_assert_str_empty(result.out);
  }
  assert_exits(GATE(scratch_path("absent.json"), "-o", "md"), 1, "absent.json");
}

Test(bench_baseline, a_stored_one_is_still_compared) {
#define ATTENTION "bench", SQ_SOURCE_DIR "/examples/graphs/attention.json", ON_CPU, "-r", "2", "-o", "json"
  json_t *stored = json_load_file(SAMPLES "baseline.json", 0, NULL),
         *here = json_array_get(json_of(SQUALL(ATTENTION)), 0);
  json_object_set(json_array_get(stored, 0), "cpu_info", json_object_get(here, "cpu_info"));
  cr_assert(json_dump_file(stored, scratch_path("baseline.json"), 0) == 0);
  const json_t *row = json_array_get(json_of(SQUALL(ATTENTION, "--baseline", scratch_path("baseline.json"))), 0);
  cr_assert_gt(json_number_value(json_object_get(row, "baseline_median_ns")), 0);
  cr_assert(json_equal(json_object_get(row, "graph_hash"), json_object_get(json_array_get(stored, 0), "graph_hash")));
  json_decref(stored);
}

Test(bench_profile, every_device_of_a_list_counts) {
#define LAYER                                                                                                          \
  "bench", SQ_SOURCE_DIR "/examples/graphs/qwen2_layer.json", "-t", "1", "-r", "1", "--no-fuse", "-o", "json",         \
      "--device"
  const json_t *one = json_array_get(json_of(SQUALL(LAYER, "cpu")), 0),
               *two = json_array_get(json_of(SQUALL(LAYER, "cpu,cpu")), 0);
  cr_assert_gt(json_number_value(json_object_get(one, "operations")), 0);
  cr_assert(json_equal(json_object_get(one, "operations"), json_object_get(two, "operations")));
}
