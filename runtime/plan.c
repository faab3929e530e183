// The public plan: a graph's residents on a device, and a replay for each mix of one row and many that has been run.
#include "base/api.h"
#include "runtime/replay.h"

#include <squall/plan.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// With fewer weights than this, compiling a program for each size costs more than it can save.
#define SPECIALIZE_FROM_WEIGHTS 16e6

struct squall_plan {
  const squall_graph *graph;
  squall_device *device;
  bool specialize, running;
  sq_residents residents;
  sq_replay *replays;
  int64_t *rows, *capacities; // by extent: of the next run, and of the replay that takes it
};

static bool wants_specializing(const squall_graph *graph, const squall_device *device) {
  if (device->specialize != SQUALL_AUTO) return device->specialize == SQUALL_ON;
  double weights = 0;
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    if (buffer->role == SQUALL_WEIGHT) weights += (double)buffer->rows * (double)buffer->columns;
  }
  return weights >= SPECIALIZE_FROM_WEIGHTS;
}

static squall_status *load(squall_plan *plan, const squall_plan_options *options) {
  const squall_graph *graph = plan->graph;
  SQ_TRY(sq_residents_load(&plan->residents, graph, plan->device, options->memory_limit));
  plan->rows = SQ_NEW(&plan->residents.arena, int64_t, graph->extent_count);
  plan->capacities = SQ_NEW(&plan->residents.arena, int64_t, graph->extent_count);
  if (!plan->rows || !plan->capacities) return sq_out_of_memory();
  for (size_t i = 0; i < graph->extent_count; i++) plan->rows[i] = plan->capacities[i] = graph->extents[i]->capacity;
  return NULL;
}

squall_status *squall_plan_create(const squall_graph *graph, squall_device *device, const squall_plan_options *options,
                                  squall_plan **plan) {
  *plan = NULL;
  SQ_TRY(squall_graph_check(graph));
  squall_plan_options ours;
  SQ_STRUCT_READ(&ours, options);
  squall_plan *p = malloc(sizeof *p);
  if (!p) return sq_out_of_memory();
  *p = (squall_plan){graph, device, wants_specializing(graph, device)};
  squall_status *status = load(p, &ours);
  if (status)
    squall_plan_free(p);
  else
    *plan = p;
  return status;
}

void squall_plan_free(squall_plan *plan) {
  if (!plan) return;
  squall_status_free(squall_plan_wait(plan));
  while (plan->replays) {
    sq_replay *next = plan->replays->next;
    sq_replay_free(plan->replays);
    plan->replays = next;
  }
  sq_residents_free(&plan->residents);
  free(plan);
}

squall_status *squall_plan_set_rows(squall_plan *plan, const squall_extent *extent, int64_t rows) {
  const squall_graph *graph = plan->graph;
  if (!sq_graph_has_extent(graph, extent))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the extent is not of this plan's graph");
  if (rows < 0 || rows > extent->capacity)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "extent %s takes 0 to %" PRId64 " rows, not %" PRId64, extent->name,
                   extent->capacity, rows);
  plan->rows[extent->index] = rows;
  plan->capacities[extent->index] = rows > 1 ? extent->capacity : 1;
  return NULL;
}

static squall_status *find_replay(squall_plan *plan, sq_replay **replay) {
  for (*replay = plan->replays; *replay; *replay = (*replay)->next)
    if (memcmp((*replay)->capacities, plan->capacities, plan->graph->extent_count * sizeof(int64_t)) == 0) return NULL;
  SQ_TRY(sq_replay_create(plan->graph, &plan->residents, plan->capacities, plan->specialize, replay));
  (*replay)->next = plan->replays;
  plan->replays = *replay;
  return NULL;
}

squall_status *squall_plan_compile(squall_plan *plan) {
  sq_replay *replay;
  return find_replay(plan, &replay);
}

// `role` is the one that the transfer allows besides state.
static squall_status *check_transfer(const squall_plan *plan, const squall_value *value, squall_role role,
                                     size_t offset, size_t bytes) {
  if (!value || value->buffer->graph != plan->graph || value->buffer->index >= plan->residents.buffer_count)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the buffer is not of this plan's graph");
  const sq_buffer *buffer = value->buffer;
  const size_t size = sq_buffer_bytes(buffer, buffer->rows);
  if ((buffer->role != role && buffer->role != SQUALL_STATE) || sq_buffer_is_cache(buffer) || !sq_value_is_whole(value))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: the host can only %s, or state that is no cache", buffer->name,
                   role == SQUALL_INPUT ? "write a whole input" : "read a whole output");
  if (offset > size || bytes > size - offset)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: %zu bytes from %zu do not lie within its %zu", buffer->name, bytes,
                   offset, size);
  return NULL;
}

squall_status *squall_plan_write(squall_plan *plan, const squall_value *buffer, size_t offset, const void *data,
                                 size_t bytes) {
  SQ_TRY(check_transfer(plan, buffer, SQUALL_INPUT, offset, bytes));
  const sq_resident *resident = &plan->residents.buffers[buffer->buffer->index];
  if (bytes == 0) return NULL;
  if (!resident->mirror) return plan->device->executor->write(plan->device, resident->rows, offset, data, bytes, true);
  memcpy(resident->mirror + offset, data, bytes);
  return NULL;
}

squall_status *squall_plan_read(squall_plan *plan, const squall_value *buffer, size_t offset, void *data,
                                size_t bytes) {
  SQ_TRY(check_transfer(plan, buffer, SQUALL_OUTPUT, offset, bytes));
  if (bytes == 0) return squall_plan_wait(plan);
  sq_memory *memory = plan->residents.buffers[buffer->buffer->index].rows;
  SQ_TRY(plan->device->executor->read(plan->device, memory, offset, data, bytes));
  plan->running = false;
  return NULL;
}

squall_status *squall_plan_start(squall_plan *plan) {
  sq_replay *replay;
  SQ_TRY(find_replay(plan, &replay));
  if (replay->parcel_bytes) SQ_TRY(squall_plan_wait(plan));
  plan->running = true;
  return sq_replay_start(replay, plan->rows);
}

squall_status *squall_plan_wait(squall_plan *plan) {
  if (!plan->running) return NULL;
  plan->running = false;
  return plan->device->executor->flush(plan->device, true);
}

squall_status *squall_plan_run(squall_plan *plan) {
  SQ_TRY(squall_plan_start(plan));
  return squall_plan_wait(plan);
}
