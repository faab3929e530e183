// The host's part is split again. The host keeps what has state or looks rows up, and the device takes the rest.
#include "runtime/split/stream.h"

#include "base/numbers.h"
#include "runtime/cpu/cpu.h"
#include "runtime/device.h"
#include "runtime/plan.h"
#include "runtime/split/split.h"
#include "taskgraph/layers.h"

#include <squall/graph_file.h>

#include <math.h>
#include <stdlib.h>

enum { HOST, DEVICE, MEMBERS };
enum { LEAST_BYTES = 1 << 20, SAMPLE_BYTES = 32 << 20, LEAST_ROWS = SQ_FEW_TOKENS + 1 };

static bool has_state(const sq_task *task) {
  for (size_t i = 0; i < task->input_count; i++)
    if (task->inputs[i] && task->inputs[i]->buffer->role == SQUALL_STATE) return true;
  return false;
}

// The bytes of a product's weights, if its rows are the step's; otherwise 0.
static size_t product_bytes(const sq_task *task) {
  const squall_extent *extent = task->output->buffer->extent;
  size_t bytes = 0;
  for (size_t i = 1; extent && extent->index == 0 && i <= sq_weight_count(task); i++)
    bytes += sq_buffer_bytes(task->inputs[i]->buffer, task->inputs[i]->buffer->rows);
  return bytes;
}

// Tasks with other rows than the step's, such as the logits', have few, and stay too.
static squall_status *split_part(const squall_graph *part, sq_split **split) {
  *split = NULL;
  uint8_t *owners = malloc(part->task_count + 1);
  if (!owners) return sq_out_of_memory();
  for (size_t i = 0; i < part->task_count; i++) {
    const sq_task *task = &part->tasks[i];
    const squall_extent *extent = sq_task_rows(task)->extent;
    owners[i] = has_state(task) || task->kind == SQ_GATHER || task->kind == SQ_USER_KERNEL || !extent || extent->index
                    ? HOST
                    : DEVICE;
  }
  sq_tidy_owners(part, owners);
  squall_status *status = sq_split_create(part, owners, MEMBERS, NULL, split);
  free(owners);
  return status;
}

// Both executors keep a weight in the same panels, so the host's own are what is uploaded.
static void mark_streamed(const sq_stream *stream, const squall_graph *part, const sq_copy *copy,
                          const squall_plan *on_host) {
  for (const sq_task *task = part->tasks; task < part->tasks + part->task_count; task++)
    for (size_t i = 1; product_bytes(task) >= (stream->always ? 1 : LEAST_BYTES) && i <= sq_weight_count(task); i++) {
      const sq_buffer *weight = task->inputs[i]->buffer;
      if (!copy->values[weight->index] || weight->role != SQUALL_WEIGHT || !sq_reads_panels(task, i)) continue;
      sq_buffer *own = copy->values[weight->index]->buffer;
      own->streamed = own->reads == 1;
      if (on_host) own->panels = sq_cpu_address(on_host->residents.buffers[weight->index].pieces[0]);
    }
}

squall_status *sq_stream_needs(const sq_stream *stream, const squall_graph *part, double *bytes) {
  sq_split *split;
  sq_station *station;
  sq_memory_needs needs = {0};
  squall_status *status = split_part(part, &split);
  if (!status) status = sq_split_part(split, DEVICE, &station);
  if (!status) mark_streamed(stream, part, &station->part, NULL);
  if (!status) status = sq_graph_needs(station->part.graph, stream->device, &needs);
  sq_split_free(split);
  *bytes = needs.weights + needs.caches + needs.other + sq_graph_margin(part);
  return status;
}

// The host's weights are loaded already, so its share of this plan borrows them.
squall_status *sq_stream_load(const sq_stream *stream, sq_station *station, uint64_t room, uint64_t limit) {
  const squall_graph *part = station->part.graph;
  SQ_TRY(sq_plan_new(part, stream->host, &station->streaming));
  SQ_TRY(split_part(part, &station->streaming->split));
  sq_split *split = station->streaming->split;
  sq_station *host, *device;
  SQ_TRY(sq_split_part(split, HOST, &host));
  SQ_TRY(sq_split_part(split, DEVICE, &device));
  mark_streamed(stream, part, &device->part, station->plan);
  SQ_TRY(sq_plan_new(host->part.graph, stream->host, &host->plan));
  host->plan->residents.borrows_weights = true;
  SQ_TRY(sq_plan_fill(host->plan, SQUALL_PLAN_OPTIONS(.share_state = station->plan)));
  SQ_TRY(sq_plan_new(device->part.graph, stream->device, &device->plan));
  SQ_TRY(sq_plan_fill(device->plan, SQUALL_PLAN_OPTIONS(.memory_limit = room)));
  SQ_TRY(sq_reserve_scratch(&device->plan->residents));
  SQ_TRY(squall_plan_compile(device->plan));
  device->plan->residents.limit = (uint64_t)sq_max(limit, device->plan->residents.bytes);
  SQ_TRY(sq_split_serve(split, HOST));
  return sq_split_serve(split, DEVICE);
}

static squall_status *time_product(const squall_graph *graph, squall_device *device, uint64_t limit, double *seconds) {
  squall_plan *plan;
  SQ_TRY(sq_plan_new(graph, device, &plan));
  squall_status *status = sq_plan_fill(plan, SQUALL_PLAN_OPTIONS(.memory_limit = limit));
  if (!status) status = squall_plan_run(plan);
  const double start = sq_seconds();
  if (!status) status = squall_plan_run(plan);
  *seconds = sq_seconds() - start;
  squall_plan_free(plan);
  return status;
}

static squall_status *time_upload(squall_device *device, size_t bytes, double *seconds) {
  const size_t sample = (size_t)sq_min(bytes, SAMPLE_BYTES);
  void *data = calloc(sample, 1);
  sq_memory *memory = NULL;
  squall_status *status = data ? device->executor->allocate(device, sample, &memory) : sq_out_of_memory();
  for (int round = 0; !status && round < 2; round++) {
    const double start = sq_seconds();
    status = device->executor->write(device, memory, 0, data, sample, true);
    *seconds = (sq_seconds() - start) * (double)bytes / (double)sample;
  }
  if (memory) device->executor->release(device, memory);
  free(data);
  return status;
}

squall_status *sq_stream_measure(const sq_stream *stream, const squall_graph *part, uint64_t limit, int64_t *rows) {
  const sq_task *largest = NULL;
  for (const sq_task *task = part->tasks; task < part->tasks + part->task_count; task++)
    if (product_bytes(task) > (largest ? product_bytes(largest) : 0)) largest = task;
  const int64_t most = largest ? part->extents[0]->capacity : 0;
  *rows = stream->always && most >= LEAST_ROWS ? LEAST_ROWS : 0;
  if (stream->always || most < LEAST_ROWS || product_bytes(largest) < LEAST_BYTES) return NULL;

  squall_graph *alone;
  double on_host = 0, on_device = 0, upload = 0;
  SQ_TRY(squall_graph_cut(part, largest->name, &alone));
  squall_status *status = time_product(alone, stream->device, limit, &on_device);
  if (!status) status = time_product(alone, stream->host, 0, &on_host);
  if (!status) status = time_upload(stream->device, product_bytes(largest), &upload);
  squall_graph_free(alone);
  if (squall_status_code(status) == SQUALL_OUT_OF_MEMORY) return squall_status_free(status), NULL;
  // Streaming must gain a third, since it takes memory from layers and adds transfers.
  const double saved = on_host * 2 / 3 - on_device;
  if (!status && saved > upload) *rows = sq_max(LEAST_ROWS, (int64_t)ceil(upload / saved * (double)most));
  return status;
}
