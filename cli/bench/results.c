// The fields that every result has, with llama-bench's names where it has them.
#include "cli/bench/bench.h"
#include "cli/console.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

squall_status *sq_bench_open_device(sq_bench *bench, const char *id, int32_t threads) {
  bench->limits = (squall_limits){0};
  return sq_session_open_device(bench->session, id, threads);
}

json_t *sq_start_row(const sq_bench *bench, const squall_device *device, bool clblast, uint64_t graph_hash) {
  squall_device_info info = {.struct_size = sizeof info};
  squall_device_describe(device, &info);
  const bool cpu = info.kind == SQUALL_DEVICE_CPU;
  const char *gemm = clblast ? "clblast" : bench->arguments->device.gemm;
  char stamp[32] = "";
  strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));

  json_t *row = json_object();
  sq_set_text(row, "test_time", stamp);
  sq_set_text(row, "graph_hash", SQ_FORMAT(bench->arena, "%016" PRIx64, graph_hash));
  sq_set_text(row, "version", squall_version());
  sq_set_text(row, "device", info.id);
  sq_set_text(row, "cpu_info", cpu ? info.name : "");
  sq_set_text(row, "gpu_info", cpu ? "" : info.name);
  sq_set_text(row, "backends", info.platform);
  sq_set_text(row, "driver", info.driver);
  sq_set_text(row, "kernels", info.kernels);
  sq_set_text(row, "gemm", gemm ? gemm : "auto");
  sq_set_integer(row, "n_threads", cpu ? info.compute_units : 0);
  return row;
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

void sq_describe_model(const sq_bench *bench, json_t *row) {
  const sq_session *session = bench->session;
  sq_set_text(row, "model_filename", session->path);
  sq_set_text(row, "model_type", name_model(session));
  sq_set_integer(row, "model_size", (int64_t)session->summary.weight_bytes);
  sq_set_integer(row, "model_n_params", (int64_t)session->summary.parameters);
}

const char *sq_result_subject(const sq_result *result) {
  return sq_text_of(result->row, json_object_get(result->row, "graph") ? "graph" : "model_type");
}

const char *sq_result_title(sq_arena *arena, const sq_result *result) {
  const bool clblast = strcmp(sq_text_of(result->row, "gemm"), "clblast") == 0;
  return SQ_FORMAT(arena, "%s on %s%s", sq_text_of(result->row, "test"), sq_text_of(result->row, "device"),
                   clblast ? " with CLBlast" : "");
}

static void describe_times(const sq_result *result) {
  const sq_statistics time = sq_summarize(result->samples);
  json_t *samples = json_array();
  for (size_t i = 0; i < result->samples.count; i++)
    json_array_append_new(samples, json_integer(llround(result->samples.items[i] * 1e9)));
  sq_set_nanoseconds(result->row, "median_ns", time.median);
  sq_set_nanoseconds(result->row, "spread_ns", time.spread);
  sq_set_nanoseconds(result->row, "avg_ns", time.mean);
  sq_set_nanoseconds(result->row, "stddev_ns", time.deviation);
  sq_set_nanoseconds(result->row, "min_ns", time.least);
  sq_set_nanoseconds(result->row, "max_ns", time.most);
  json_object_set_new(result->row, "samples_ns", samples);
}

// Over the first result of the same test, which ran on another device or in another way.
static double speedup(const sq_bench *bench, const json_t *row) {
  for (size_t i = 0; i < bench->results.count; i++) {
    const json_t *first = bench->results.items[i].row, *batch = json_object_get(row, "n_batch");
    if (strcmp(sq_text_of(first, "test"), sq_text_of(row, "test")) == 0 &&
        (!batch || json_equal(batch, json_object_get(first, "n_batch"))))
      return sq_number_of(first, "median_ns") / sq_number_of(row, "median_ns");
  }
  return 1;
}

static squall_status *measure_limits(sq_bench *bench) {
  if (bench->limits.struct_size) return NULL;
  bench->limits.struct_size = sizeof bench->limits;
  squall_status *status = squall_device_measure(bench->session->device, &bench->limits);
  if (squall_status_code(status) != SQUALL_UNSUPPORTED) return status;
  sq_note_warning(NULL, squall_status_message(status));
  squall_status_free(status);
  return NULL;
}

squall_status *sq_add_result(sq_bench *bench, sq_result result) {
  squall_status *status =
      bench->arguments->bench.profile || bench->arguments->bench.report ? measure_limits(bench) : NULL;
  if (status) {
    json_decref(result.row);
    return status;
  }
  const char *title = sq_result_title(bench->arena, &result);
  result.profile.limits = bench->limits;
  describe_times(&result);
  sq_set_real(result.row, "speedup", speedup(bench, result.row));
  if (bench->baseline.path) sq_baseline_compare(bench->arena, &bench->baseline, result.row, title);
  if (bench->arguments->bench.profile) json_object_set_new(result.row, "profile", sq_profile_json(&result.profile));
  if (bench->wants_profile && result.profile.total.timed_on_host) sq_note("%s: some launches " SQ_TIMED_ON_HOST, title);

  json_array_append_new(bench->rows, result.row);
  SQ_APPEND(bench->arena, &bench->results, result);
  sq_print_latest_result(bench);
  return sq_flush();
}
