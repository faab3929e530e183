// Finding the lifetimes of scratch buffers among launches.
#include "runtime/scratch.h"

#include "taskgraph/lifetimes.h"

squall_status *sq_place_scratch(const sq_launch_list *list, const int64_t *capacities, sq_arena *arena,
                                sq_scratch_slots *placement) {
  sq_lifetime *lifetimes = SQ_NEW(arena, sq_lifetime, list->buffer_count),
              **of_buffer = SQ_NEW(arena, sq_lifetime *, list->buffer_count);
  *placement = (sq_scratch_slots){SQ_NEW(arena, size_t, list->buffer_count), SQ_NEW(arena, size_t, list->buffer_count)};
  if (!lifetimes || !of_buffer || !placement->slots || !placement->slot_bytes) return sq_out_of_memory();
  size_t count = 0;
  for (size_t i = 0; i < list->count; i++) SQ_FOR_OPERANDS(operand, &list->launches[i]) {
      const sq_buffer *buffer = operand->buffer;
      if (buffer->role != SQUALL_SCRATCH) continue;
      if (!of_buffer[buffer->index]) {
        lifetimes[count] = (sq_lifetime){.first = i, .bytes = sq_buffer_bytes(buffer, sq_capacity(buffer, capacities))};
        of_buffer[buffer->index] = &lifetimes[count++];
      }
      of_buffer[buffer->index]->last = i;
      // A user's kernel that is not told of the extent may touch every row.
      if (list->launches[i].kind == SQ_LAUNCH_USER && buffer->extent != list->launches[i].extent)
        of_buffer[buffer->index]->bytes = sq_buffer_bytes(buffer, buffer->rows);
    }
  SQ_TRY(sq_share_slots(lifetimes, count, placement->slot_bytes, &placement->slot_count));
  for (size_t i = 0; i < list->buffer_count; i++) placement->slots[i] = of_buffer[i] ? of_buffer[i]->slot : 0;
  return NULL;
}

void sq_stream_slots(const sq_launch_list *list, const sq_target *target, size_t bytes[SQ_STREAM_SLOTS]) {
  for (int i = 0; i < SQ_STREAM_SLOTS; i++) bytes[i] = 0;
  for (size_t i = 0; i < list->count; i++) {
    size_t *slot = bytes;
    SQ_FOR_OPERANDS(operand, &list->launches[i]) {
      if (!operand->buffer->streamed) continue;
      const size_t piece = sq_piece_bytes(target, operand->buffer, operand->piece);
      if (piece > *slot) *slot = piece;
      slot++;
    }
  }
}

static squall_status *add_scratch(const squall_graph *graph, const sq_target *target, sq_arena *arena, double *bytes) {
  const int64_t *capacities = sq_full_capacities(graph, arena);
  if (!capacities) return sq_out_of_memory();
  sq_launch_list list;
  sq_scratch_slots placement;
  SQ_TRY(sq_lower(graph, target, capacities, arena, &list));
  SQ_TRY(sq_place_scratch(&list, capacities, arena, &placement));
  for (size_t i = 0; i < placement.slot_count; i++) *bytes += (double)placement.slot_bytes[i];
  size_t streams[SQ_STREAM_SLOTS];
  sq_stream_slots(&list, target, streams);
  for (int i = 0; i < SQ_STREAM_SLOTS; i++) *bytes += (double)streams[i];
  return NULL;
}

squall_status *sq_scratch_needs(const squall_graph *graph, const sq_target *target, sq_memory_needs *needs) {
  sq_arena arena = {0};
  squall_status *status = add_scratch(graph, target, &arena, &needs->other);
  sq_arena_free(&arena);
  return status;
}
