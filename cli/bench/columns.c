// Which fields the tables show, and how each is spelled.
#include "cli/bench/columns.h"

#include "base/numbers.h"
#include "cli/console.h"

#include <math.h>
#include <string.h>

#define CELL(name) static const char *name(sq_arena *arena, const json_t *row, const char *field)

CELL(text) { return sq_format_name(arena, sq_text_of(row, field)); }
CELL(count) { return SQ_FORMAT(arena, "%.0f", sq_number_of(row, field)); }
CELL(real) { return SQ_FORMAT(arena, "%.2f", sq_number_of(row, field)); }
CELL(factor) { return SQ_FORMAT(arena, "%.2f×", sq_number_of(row, field)); }
CELL(size) { return sq_format_bytes(arena, (uint64_t)sq_number_of(row, field)); }
CELL(duration) { return sq_format_seconds(arena, sq_number_of(row, field) / 1e9); }
CELL(share) { return sq_format_share(arena, sq_number_of(row, field)); }
CELL(bytes) { return sq_format_amount(arena, sq_number_of(row, field), "B"); }
CELL(operations) { return sq_format_amount(arena, sq_number_of(row, field), "op"); }
CELL(byte_rate) { return sq_format_amount(arena, sq_number_of(row, field), "B/s"); }
CELL(operation_rate) { return sq_format_amount(arena, sq_number_of(row, field), "op/s"); }
CELL(token_rate) { return SQ_FORMAT(arena, "%.2f ± %.2f", sq_number_of(row, field), sq_number_of(row, "stddev_ts")); }
CELL(kernels) { return strcmp(sq_text_of(row, "gemm"), "clblast") == 0 ? "CLBlast" : text(arena, row, field); }

CELL(median) {
  return SQ_FORMAT(arena, "%s ± %.1f%%", duration(arena, row, field),
                   100 * sq_number_of(row, "spread_ns") / sq_number_of(row, field));
}

CELL(kernel_time) {
  const bool on_host = json_is_true(json_object_get(row, "timed_on_host"));
  return SQ_FORMAT(arena, "%s%s", duration(arena, row, field), on_host ? " (host)" : "");
}

CELL(compute_share) {
  const bool integer = strcmp(sq_text_of(row, "peak"), "int8") == 0 && sq_number_of(row, field) > 0;
  return SQ_FORMAT(arena, "%s%s", share(arena, row, field), integer ? " int8" : "");
}

CELL(change) {
  if (isnan(sq_number_of(row, field))) return "-";
  return SQ_FORMAT(arena, "%+.1f%% ± %.1f%%", 100 * sq_number_of(row, field), 100 * sq_number_of(row, "noise"));
}

// Each list ends with a column that has no title.
static const sq_column model_columns[] = {
    {"model", "model_type", text, -12},   {"size", "model_size", size, 10},   {"device", "device", text, -8},
    {"kernels", "kernels", kernels, -12}, {"threads", "n_threads", count, 7}, {"batch", "n_batch", count, 5},
    {"test", "test", text, 14},           {"load", "load_ns", duration, 7},   {"compile", "compile_ns", duration, 7},
    {"t/s", "avg_ts", token_rate, 20},    {"median", "median_ts", real, 9},   {0},
};

static const sq_column graph_columns[] = {
    {"test", "test", text, -4},
    {"device", "device", text, -8},
    {"kernels", "kernels", kernels, -12},
    {"check", "check", text, -7},
    {"compile", "compile_ns", duration, 7},
    {"first run", "first_run_ns", duration, 9},
    {"upload", "upload_ns", duration, 7},
    {"download", "download_ns", duration, 8},
    {"in kernels", "kernel_ns", kernel_time, 14},
    {"median run", "median_ns", median, 15},
    {"bytes", "bytes_per_second", byte_rate, 9},
    {"operations", "operations_per_second", operation_rate, 10},
    {0},
};

static const sq_column thread_columns[] = {{"threads", "n_threads", count, 7}, {0}};
static const sq_column comparison_columns[] = {{"speedup", "speedup", factor, 7}, {0}};
static const sq_column baseline_columns[] = {
    {"time change", "change", change, 15}, {"verdict", "verdict", text, -12}, {0}};

static const sq_column work_columns[] = {
    {"task", "name", text, -4},
    {"kernel", "kernel", text, -6},
    {"launches", "launches", count, 8},
    {"time", "time_ns", kernel_time, 4},
    {"share", "time_share", share, 5},
    {"bytes", "bytes", bytes, 5},
    {"operations", "operations", operations, 10},
    {"bandwidth", "bandwidth_share", share, 9},
    {"compute", "compute_share", compute_share, 7},
    {"fused tasks", "fused", text, -11},
    {0},
};

static void add_columns(sq_arena *arena, sq_columns *columns, const sq_column *list) {
  for (; list->title; list++) SQ_APPEND(arena, columns, *list);
}

sq_columns sq_result_columns(const sq_bench *bench) {
  sq_columns columns = {0};
  add_columns(bench->arena, &columns, bench->of_graphs ? graph_columns : model_columns);
  if (bench->of_graphs) columns.items[0].width = (int)sq_min(columns.items[0].width, -bench->test_width);
  if (bench->of_graphs && bench->threads.count > 1) add_columns(bench->arena, &columns, thread_columns);
  if (bench->devices.count * bench->threads.count > 1) add_columns(bench->arena, &columns, comparison_columns);
  if (bench->baseline.path) add_columns(bench->arena, &columns, baseline_columns);
  return columns;
}

sq_columns sq_work_columns(sq_arena *arena) {
  sq_columns columns = {0};
  add_columns(arena, &columns, work_columns);
  return columns;
}

json_t *sq_work_row(sq_arena *arena, const sq_work *work, const sq_run_profile *profile) {
  json_t *row = sq_work_json(work, profile);
  sq_set_text(row, "fused", sq_list_fused_tasks(arena, work));
  return row;
}

const char *sq_describe_limits(sq_arena *arena, const squall_limits *limits) {
  if (!(limits->bytes > 0)) return "The device has no measured limits.";
  return SQ_FORMAT(arena, "The device's measured limits are %s from memory, %s in floats and %s in int8.",
                   sq_format_amount(arena, limits->bytes, "B/s"),
                   sq_format_amount(arena, limits->float_operations, "op/s"),
                   sq_format_amount(arena, limits->integer_operations, "op/s"));
}
