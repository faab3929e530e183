// Placing scratch: which slot of shared memory each scratch buffer of a list of launches gets.
#ifndef SQ_RUNTIME_SCRATCH_H
#define SQ_RUNTIME_SCRATCH_H

#include "runtime/residents.h"

#define SQ_FOR_OPERANDS(operand, launch)                                                                               \
  for (sq_operand *operand = (launch)->operands; operand < (launch)->operands + (launch)->operand_count; operand++)    \
    if (operand->buffer)

typedef struct {
  size_t *slots; // by buffer
  size_t *slot_bytes, slot_count;
} sq_scratch_slots;

// All memory is the arena's.
squall_status *sq_place_scratch(const sq_launch_list *list, const int64_t *capacities, sq_arena *arena,
                                sq_scratch_slots *placement);

// The streamed weights of a launch take the first of these slots, in the order of its operands.
enum { SQ_STREAM_SLOTS = SQ_MAX_STACK };
void sq_stream_slots(const sq_launch_list *list, const sq_target *target, size_t bytes[SQ_STREAM_SLOTS]);

// Adds the bytes of scratch that a graph takes with every extent at its capacity.
squall_status *sq_scratch_needs(const squall_graph *graph, const sq_target *target, sq_memory_needs *needs);

#endif
