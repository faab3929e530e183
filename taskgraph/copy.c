// Copying buffers and tasks into another graph.
#include "taskgraph/copy.h"

#include <squall/kernel.h>

squall_status *sq_copy_begin(const squall_graph *original, sq_copy *copy) {
  *copy = (sq_copy){0};
  SQ_TRY(squall_graph_create(&copy->graph));
  copy->values = SQ_NEW(&copy->graph->arena, squall_value *, original->buffer_count);
  copy->extents = SQ_NEW(&copy->graph->arena, squall_extent *, original->extent_count);
  return copy->values && copy->extents ? NULL : sq_out_of_memory();
}

squall_extent *sq_copy_extent(const sq_copy *copy, const squall_extent *extent) {
  if (!extent) return NULL;
  squall_extent **made = &copy->extents[extent->index];
  return *made ? *made : (*made = squall_graph_extent(copy->graph, extent->name, extent->capacity));
}

squall_status *sq_copy_buffer(const sq_copy *copy, const sq_buffer *buffer, squall_role role) {
  squall_value *made =
      squall_buffer(copy->graph, buffer->name,
                    SQUALL_BUFFER(.role = role, .type = buffer->type, .rows = buffer->rows,
                                  .extent = sq_copy_extent(copy, buffer->extent), .columns = buffer->columns,
                                  .data = buffer->data, .mapped = buffer->mapped, .matrices = buffer->matrices));
  if (!made) return squall_graph_check(copy->graph);
  made->buffer->cache = buffer->cache;
  made->buffer->source = buffer->source;
  made->buffer->period = buffer->period;
  copy->values[buffer->index] = made;
  return NULL;
}

static squall_value *copy_value(const sq_copy *copy, const squall_value *value) {
  if (!value) return NULL;
  squall_value *whole = copy->values[value->buffer->index];
  return sq_value_is_whole(value) ? whole : squall_slice(copy->graph, whole, value->first, value->columns);
}

squall_status *sq_copy_task(const sq_copy *copy, sq_task task) {
  sq_arena *arena = &copy->graph->arena;
  squall_value **inputs = SQ_NEW(arena, squall_value *, task.input_count);
  squall_argument *arguments = SQ_NEW(arena, squall_argument, task.input_count);
  if (!inputs || !arguments) return sq_out_of_memory();
  for (size_t i = 0; i < task.input_count; i++) inputs[i] = copy_value(copy, task.inputs[i]);
  if (task.kind == SQ_USER_KERNEL) {
    squall_kernel_options kernel = *task.kernel;
    for (size_t i = 0; i < task.input_count; i++) {
      arguments[i] = kernel.arguments[i];
      arguments[i].buffer = inputs[i];
    }
    kernel.arguments = arguments;
    kernel.extent = sq_copy_extent(copy, kernel.extent);
    squall_kernel(copy->graph, task.name, &kernel);
  } else if ((task.name = sq_graph_name(copy->graph, task.name))) {
    task.inputs = inputs;
    task.output = copy_value(copy, task.output);
    sq_graph_add_task(copy->graph, task);
  }
  return squall_graph_check(copy->graph);
}
