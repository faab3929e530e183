// Statistics of benchmark runs, and their three formats.
#include "cli/report.h"

#include "cli/console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
  double mean, deviation, median;
} statistics;

static int compare_numbers(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Sorts the samples.
static statistics summarize(double *samples, size_t count) {
  double mean = 0, squares = 0;
  for (size_t i = 0; i < count; i++) mean += samples[i] / (double)count;
  for (size_t i = 0; i < count; i++) squares += (samples[i] - mean) * (samples[i] - mean);
  qsort(samples, count, sizeof *samples, compare_numbers);
  return (statistics){mean, count > 1 ? sqrt(squares / (double)(count - 1)) : 0,
                      (samples[(count - 1) / 2] + samples[count / 2]) / 2};
}

// The architecture, and the type that holds the most bytes: "llama Q4_0".
static const char *name_model(const sq_session *session) {
  json_t *totals = json_object();
  const char *commonest = "";
  json_int_t most = 0;
  squall_tensor_info tensor = {.struct_size = sizeof tensor};
  for (size_t i = 0; squall_model_tensor(session->model, i, &tensor); i++) {
    const json_int_t bytes = json_integer_value(json_object_get(totals, tensor.type_name)) + (json_int_t)tensor.bytes;
    json_object_set_new(totals, tensor.type_name, json_integer(bytes));
    if (bytes > most) most = bytes, commonest = tensor.type_name;
  }
  json_decref(totals);
  return SQ_FORMAT(session->arena, "%s %s", session->summary.architecture, commonest);
}

static void set_text(json_t *row, const char *field, const char *text) {
  json_object_set_new(row, field, sq_json_text(text));
}

static void set_integer(json_t *row, const char *field, int64_t number) {
  json_object_set_new(row, field, json_integer(number));
}

static void describe_setting(json_t *row, const sq_session *session) {
  const squall_device_info *device = &session->device_info;
  const bool cpu = device->kind == SQUALL_DEVICE_CPU;
  set_text(row, "version", squall_version());
  set_text(row, "device", device->id);
  set_text(row, "cpu_info", cpu ? device->name : "");
  set_text(row, "gpu_info", cpu ? "" : device->name);
  set_text(row, "backends", device->platform);
  set_text(row, "driver", device->driver);
  set_text(row, "kernels", device->kernels);
  set_integer(row, "n_threads", cpu ? device->compute_units : 0);
  set_text(row, "model_filename", session->path);
  set_text(row, "model_type", name_model(session));
  set_integer(row, "model_size", (int64_t)session->summary.weight_bytes);
  set_integer(row, "model_n_params", (int64_t)session->summary.parameters);
}

static void describe_test(json_t *row, sq_arena *arena, const sq_bench_test *test) {
  set_integer(row, "n_batch", test->batch);
  set_integer(row, "n_prompt", test->prompt);
  set_integer(row, "n_gen", test->answer);
  set_integer(row, "n_depth", test->depth);
  const char *depth = test->depth ? SQ_FORMAT(arena, " @ d%d", test->depth) : "";
  set_text(row, "test", SQ_FORMAT(arena, "%s%d%s", test->prompt ? "pp" : "tg", test->prompt + test->answer, depth));
  char stamp[32] = "";
  strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
  set_text(row, "test_time", stamp);
}

json_t *sq_report_row(const sq_session *session, const sq_bench_test *test, const double *seconds) {
  const size_t count = (size_t)(session->arguments->bench.repetitions ? session->arguments->bench.repetitions : 5);
  double *nanoseconds = SQ_ARRAY(session->arena, double, count), *rates = SQ_ARRAY(session->arena, double, count);
  json_t *row = json_object(), *all_nanoseconds = json_array(), *all_rates = json_array();
  for (size_t i = 0; i < count; i++) {
    nanoseconds[i] = seconds[i] * 1e9;
    rates[i] = (test->prompt + test->answer) / seconds[i];
    json_array_append_new(all_nanoseconds, json_integer(llround(nanoseconds[i])));
    json_array_append_new(all_rates, json_real(rates[i]));
  }
  const statistics duration = summarize(nanoseconds, count), rate = summarize(rates, count);
  describe_setting(row, session);
  describe_test(row, session->arena, test);
  json_object_update_new(row,
                         json_pack("{sI sI sf sf sf so so}", "avg_ns", llround(duration.mean), "stddev_ns",
                                   llround(duration.deviation), "avg_ts", rate.mean, "stddev_ts", rate.deviation,
                                   "median_ts", rate.median, "samples_ns", all_nanoseconds, "samples_ts", all_rates));
  return row;
}

static const char *format_value(sq_arena *arena, const json_t *value) {
  if (json_is_integer(value)) return SQ_FORMAT(arena, "%lld", json_integer_value(value));
  if (json_is_real(value)) return SQ_FORMAT(arena, "%.6f", json_real_value(value));
  if (!json_is_array(value)) return json_is_string(value) ? json_string_value(value) : "";
  sq_words items = {0};
  for (size_t i = 0; i < json_array_size(value); i++)
    SQ_APPEND(arena, &items, format_value(arena, json_array_get(value, i)));
  return sq_join(arena, items, " ");
}

static void print_csv(sq_arena *arena, json_t *row, bool first) {
  sq_words fields = {0}, cells = {0};
  const char *field;
  json_t *value;
  json_object_foreach(row, field, value) {
    sq_words pieces = {0}; // between quotes, which CSV doubles
    for (char *rest = SQ_FORMAT(arena, "%s", format_value(arena, value)); rest;)
      SQ_APPEND(arena, &pieces, strsep(&rest, "\""));
    SQ_APPEND(arena, &fields, field);
    SQ_APPEND(arena, &cells, SQ_FORMAT(arena, "\"%s\"", sq_join(arena, pieces, "\"\"")));
  }
  if (first) puts(sq_join(arena, fields, ","));
  sq_print_result(sq_span_of(SQ_FORMAT(arena, "%s\n", sq_join(arena, cells, ","))));
}

// Rows appear as they are measured, so the widths are fixed. A negative one aligns to the left.
static const struct {
  const char *title, *field;
  int width;
} columns[] = {
    {"model", "model_type", -12}, {"size", "model_size", 10},  {"device", "device", -9},
    {"kernels", "kernels", -14},  {"threads", "n_threads", 7}, {"batch", "n_batch", 5},
    {"test", "test", 14},         {"t/s", "avg_ts", 20},       {"median", "median_ts", 9},
};

static void print_markdown_head(void) {
  for (size_t i = 0; i < SQ_COUNT(columns); i++) printf("| %*s ", columns[i].width, columns[i].title);
  puts("|");
  for (size_t i = 0; i < SQ_COUNT(columns); i++)
    printf("| %.*s%c ", abs(columns[i].width) - 1, "--------------------", columns[i].width < 0 ? '-' : ':');
  puts("|");
}

static void print_markdown(sq_arena *arena, const json_t *row, bool first) {
  if (first) print_markdown_head();
  for (size_t i = 0; i < SQ_COUNT(columns); i++) {
    const json_t *value = json_object_get(row, columns[i].field);
    const char *cell =
        json_is_real(value) ? SQ_FORMAT(arena, "%.2f", json_real_value(value)) : format_value(arena, value);
    int width = columns[i].width;
    if (strcmp(columns[i].field, "model_size") == 0) cell = sq_format_bytes(arena, (uint64_t)json_integer_value(value));
    if (strcmp(columns[i].field, "avg_ts") == 0) {
      cell = SQ_FORMAT(arena, "%s ± %.2f", cell, json_real_value(json_object_get(row, "stddev_ts")));
      width++; // the sign is two bytes
    }
    printf("| %*s ", width, cell);
  }
  puts("|");
}

squall_status *sq_report_add(const sq_session *session, json_t *rows, json_t *row) {
  const sq_report_format format = session->arguments->bench.format;
  if (format == SQ_REPORT_MARKDOWN) print_markdown(session->arena, row, !json_array_size(rows));
  if (format == SQ_REPORT_CSV) print_csv(session->arena, row, !json_array_size(rows));
  json_array_append_new(rows, row);
  return sq_flush();
}

void sq_report_end(const sq_session *session, json_t *rows) {
  if (session->arguments->bench.format == SQ_REPORT_JSON) sq_print_json(json_incref(rows));
}
