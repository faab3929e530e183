// The public plan: a graph's residents on a device, and a replay for each mix of buckets of rows that has been run.
#include "runtime/plan.h"
#include "runtime/split/place.h"
#include "runtime/split/split.h"
#include "runtime/transfer.h"

#include "base/api.h"
#include "runtime/cache_pages.h"
#include "runtime/check/check.h"
#include "runtime/replay.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

squall_status *sq_plan_fill(squall_plan *plan, const squall_plan_options *options) {
  const squall_graph *graph = plan->graph;
  sq_device_settle(plan->device);
  plan->tuning = sq_tuning_load(plan->device, graph);
  SQ_TRY(sq_check_before_loading(graph, plan->device, &plan->tuning, options->memory_limit));
  sq_residents *lender = options->share_state ? &options->share_state->residents : NULL;
  SQ_TRY(sq_residents_load(&plan->residents, graph, plan->device, options->memory_limit, lender));
  plan->rows = sq_full_capacities(graph, &plan->residents.arena);
  plan->capacities = sq_full_capacities(graph, &plan->residents.arena);
  return plan->rows && plan->capacities ? NULL : sq_out_of_memory();
}

squall_status *sq_plan_new(const squall_graph *graph, squall_device *device, squall_plan **plan) {
  if (!(*plan = malloc(sizeof **plan))) return sq_out_of_memory();
  **plan = (squall_plan){graph, device, .buffer_count = graph->buffer_count};
  return NULL;
}

squall_status *squall_plan_create(const squall_graph *graph, squall_device *device, const squall_plan_options *options,
                                  squall_plan **plan) {
  *plan = NULL;
  SQ_TRY(squall_graph_check(graph));
  for (size_t i = 0; i < graph->buffer_count; i++)
    if (graph->buffers[i]->role == SQUALL_OUTPUT && !graph->buffers[i]->written)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "no task writes the output %s", graph->buffers[i]->name);
  squall_plan_options ours;
  SQ_STRUCT_READ(&ours, options);
  const bool placed = ours.placement || device->next;
  if (ours.share_state && (placed || ours.share_state->split))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "plans that share state must be on one device");
  sq_place_request request = {graph, device, ours.memory_limit, ours.placement};
  squall_status *status = placed ? sq_place(&request, plan) : sq_plan_new(graph, device, plan);
  if (!status && !placed) status = sq_plan_fill(*plan, &ours);
  if (!status) return NULL;
  squall_plan_free(*plan);
  *plan = NULL;
  return status;
}

bool squall_plan_part(const squall_plan *plan, size_t index, squall_part_info *info) {
  if (index < plan->part_count) SQ_STRUCT_WRITE(info, &plan->parts[index]);
  return index < plan->part_count;
}

void squall_plan_free(squall_plan *plan) {
  if (!plan) return;
  squall_status_free(squall_plan_wait(plan));
  sq_split_free(plan->split);
  free(plan->parts);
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
  if (plan->split) return sq_split_set_rows(plan->split, extent, rows);
  sq_device_settle(plan->device);
  plan->rows[extent->index] = rows;
  plan->capacities[extent->index] = sq_bucket(&plan->device->target, extent, rows);
  return NULL;
}

// The device takes the plan's own target, of checked and tuned kernels, while it compiles.
static squall_status *compile(squall_plan *plan, sq_replay **replay) {
  squall_device *device = plan->device;
  sq_target checked;
  SQ_TRY(sq_check_graph(plan->graph, device, &plan->tuning, plan->capacities,
                        plan->residents.limit - plan->residents.bytes, &checked));
  const sq_target own = device->target;
  device->target = checked;
  squall_status *status = sq_replay_create(plan->graph, &plan->residents, plan->capacities, replay);
  device->target = own;
  return status;
}

static squall_status *find_replay(squall_plan *plan, sq_replay **replay) {
  sq_device_settle(plan->device);
  for (*replay = plan->replays; *replay; *replay = (*replay)->next)
    if (memcmp((*replay)->capacities, plan->capacities, plan->graph->extent_count * sizeof(int64_t)) == 0) return NULL;
  const double start = sq_seconds();
  SQ_TRY(compile(plan, replay));
  (*replay)->next = plan->replays;
  plan->replays = *replay;
  return sq_profile_compile(plan->device, start);
}

squall_status *squall_plan_compile(squall_plan *plan) {
  sq_replay *replay;
  return plan->split ? sq_split_compile(plan->split) : find_replay(plan, &replay);
}

// `role` is the one that the transfer allows besides state.
static squall_status *check_transfer(const squall_plan *plan, const squall_value *value, squall_role role,
                                     size_t offset, size_t bytes) {
  if (!value || value->buffer->graph != plan->graph || value->buffer->index >= plan->buffer_count)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the buffer is not of this plan's graph");
  const sq_buffer *buffer = value->buffer;
  const size_t size = sq_buffer_bytes(buffer, buffer->rows);
  if ((buffer->role != role && buffer->role != SQUALL_STATE) || !sq_value_is_whole(value))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: the host can only %s, or state", buffer->name,
                   role == SQUALL_INPUT ? "write a whole input" : "read a whole output");
  if (offset > size || bytes > size - offset)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: %zu bytes from %zu do not lie within its %zu", buffer->name, bytes,
                   offset, size);
  const size_t page = sq_buffer_bytes(buffer, SQUALL_PAGE_TOKENS);
  if (sq_buffer_is_cache(buffer) && (offset % page || bytes % page))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: a cache moves in whole pages of %zu bytes", buffer->name, page);
  return NULL;
}

static int64_t pages_in(const sq_buffer *cache, size_t bytes) {
  return (int64_t)(bytes / sq_buffer_bytes(cache, SQUALL_PAGE_TOKENS));
}

static squall_status *write_buffer(squall_plan *plan, const sq_buffer *buffer, size_t offset, const void *data,
                                   size_t bytes, bool wait) {
  const sq_resident *resident = &plan->residents.buffers[buffer->index];
  if (bytes == 0) return NULL;
  if (sq_buffer_is_cache(buffer))
    return sq_write_pages(&plan->residents, buffer, pages_in(buffer, offset), pages_in(buffer, bytes), data);
  if (!resident->mirror) return sq_device_write(plan->device, buffer->name, resident->rows, offset, data, bytes, wait);
  memcpy(resident->mirror + offset, data, bytes);
  return NULL;
}

squall_status *squall_plan_write(squall_plan *plan, const squall_value *buffer, size_t offset, const void *data,
                                 size_t bytes) {
  SQ_TRY(check_transfer(plan, buffer, SQUALL_INPUT, offset, bytes));
  if (plan->split) return sq_split_write(plan->split, buffer->buffer, offset, data, bytes);
  sq_device_settle(plan->device);
  return write_buffer(plan, buffer->buffer, offset, data, bytes, true);
}

squall_status *squall_plan_bind(squall_plan *plan, const squall_value *input, const void *data) {
  SQ_TRY(check_transfer(plan, input, SQUALL_INPUT, 0, 0));
  if (input->buffer->role != SQUALL_INPUT)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: only an input can be bound", input->buffer->name);
  if (plan->split) return sq_split_bind(plan->split, input->buffer, data);
  sq_device_settle(plan->device);
  plan->residents.buffers[input->buffer->index].bound = data;
  plan->has_bound_inputs = true;
  return NULL;
}

static squall_status *take_failure(squall_plan *plan) {
  sq_device_settle(plan->device);
  squall_status *failure = plan->failure;
  plan->failure = NULL;
  return failure;
}

squall_status *squall_plan_read(squall_plan *plan, const squall_value *buffer, size_t offset, void *data,
                                size_t bytes) {
  SQ_TRY(check_transfer(plan, buffer, SQUALL_OUTPUT, offset, bytes));
  if (bytes == 0) return squall_plan_wait(plan);
  if (plan->split) return sq_split_read(plan->split, buffer->buffer, offset, data, bytes);
  SQ_TRY(take_failure(plan));
  const sq_buffer *b = buffer->buffer;
  SQ_TRY(sq_buffer_is_cache(b)
             ? sq_read_pages(&plan->residents, b, pages_in(b, offset), pages_in(b, bytes), data)
             : sq_device_read(plan->device, b->name, plan->residents.buffers[b->index].rows, offset, data, bytes));
  plan->running = false;
  return NULL;
}

// Gets ready for a run: the replay is compiled, and its parcel is free.
static squall_status *prepare(squall_plan *plan) {
  SQ_TRY(take_failure(plan));
  SQ_TRY(find_replay(plan, &plan->current));
  if (plan->current->parcel_bytes) SQ_TRY(squall_plan_wait(plan));
  plan->running = true;
  return NULL;
}

static squall_status *submit(squall_plan *plan) {
  for (size_t i = 0; plan->has_bound_inputs && i < plan->residents.buffer_count; i++) {
    const sq_buffer *buffer = plan->graph->buffers[i];
    const void *bound = plan->residents.buffers[i].bound;
    if (bound)
      SQ_TRY(write_buffer(plan, buffer, 0, bound, sq_buffer_bytes(buffer, sq_capacity(buffer, plan->rows)), false));
  }
  return sq_replay_start(plan->current, plan->rows);
}

static void *submit_in_background(void *argument) {
  squall_plan *plan = argument;
  plan->failure = submit(plan);
  return NULL;
}

squall_status *sq_plan_submit(squall_plan *plan) {
  if (plan->split) return sq_split_start(plan->split);
  squall_status *status = prepare(plan);
  if (!status) status = submit(plan);
  sq_end_transfers(&plan->residents, plan->rows, status != NULL);
  return status;
}

squall_status *squall_plan_start(squall_plan *plan) {
  if (plan->split) return sq_split_start(plan->split);
  SQ_TRY(prepare(plan));
  const bool asynchronous = plan->device->executor->time;
  return asynchronous ? submit(plan) : sq_device_in_background(plan->device, submit_in_background, plan);
}

squall_status *squall_plan_wait(squall_plan *plan) {
  if (plan->split) return sq_split_wait(plan->split);
  SQ_TRY(take_failure(plan));
  if (!plan->running) return NULL;
  plan->running = false;
  return plan->device->executor->flush(plan->device, true);
}

squall_status *squall_plan_run(squall_plan *plan) {
  SQ_TRY(sq_plan_submit(plan));
  return squall_plan_wait(plan);
}
