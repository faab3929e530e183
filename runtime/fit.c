// Fitting a graph to a device. Weights and caches are split to fit its largest buffer; scratch must have fewer rows.
#include "runtime/scratch.h"

uint64_t sq_usable_memory(const squall_device *device, uint64_t limit) {
  return limit && limit < device->free_memory ? limit : device->free_memory;
}

squall_status *sq_graph_needs(const squall_graph *graph, const squall_device *device, sq_memory_needs *needs) {
  *needs = (sq_memory_needs){0};
  SQ_TRY(sq_residents_needs(graph, &device->target, needs));
  return sq_scratch_needs(graph, &device->target, needs);
}

double sq_graph_margin(const squall_graph *graph) {
  double inputs = 0, scratch = 0;
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    const double bytes = (double)sq_buffer_bytes(buffer, buffer->rows);
    if (buffer->role == SQUALL_INPUT) inputs += bytes < SQ_SMALL_INPUT_BYTES ? bytes : SQ_SMALL_INPUT_BYTES;
    if (buffer->role == SQUALL_SCRATCH && bytes > scratch) scratch = bytes;
  }
  return 4 * inputs + scratch;
}

// The extent of a launch that has a buffer too large, if its rows can be fewer.
static const squall_extent *too_long(const sq_launch_list *list, const sq_target *target, const int64_t *capacities) {
  for (const sq_launch *launch = list->launches; launch < list->launches + list->count; launch++) {
    for (size_t i = 0; i < launch->operand_count; i++) {
      const sq_buffer *buffer = launch->operands[i].buffer;
      if (!buffer || buffer->role == SQUALL_WEIGHT || buffer->role == SQUALL_STATE) continue;
      const squall_extent *extent = buffer->extent ? buffer->extent : launch->extent;
      if (extent && extent->capacity > 1 &&
          sq_buffer_bytes(buffer, sq_capacity(buffer, capacities)) > target->largest_buffer)
        return extent;
    }
  }
  return NULL;
}

static squall_status *find_too_long(const squall_graph *graph, const sq_target *target, sq_arena *arena,
                                    const squall_extent **extent) {
  const int64_t *capacities = sq_full_capacities(graph, arena);
  if (!capacities) return sq_out_of_memory();
  sq_launch_list list;
  SQ_TRY(sq_lower(graph, target, capacities, arena, &list));
  *extent = too_long(&list, target, capacities);
  return NULL;
}

squall_status *sq_fit_extents(squall_graph *graph, const sq_target *target) {
  for (;;) {
    sq_arena arena = {0};
    const squall_extent *extent = NULL;
    squall_status *status = find_too_long(graph, target, &arena, &extent);
    sq_arena_free(&arena);
    if (status || !extent) return status;
    graph->extents[extent->index]->capacity /= 2;
    for (size_t i = 0; i < graph->buffer_count; i++)
      if (graph->buffers[i]->extent == extent) graph->buffers[i]->rows = extent->capacity;
  }
}
