// A plan's memory on its device: the buffers that last, and the slots that scratch shares.
#ifndef SQ_RUNTIME_RESIDENTS_H
#define SQ_RUNTIME_RESIDENTS_H

#include "runtime/fit.h"

enum { SQ_SMALL_INPUT_BYTES = 64 << 10 };

typedef struct {
  sq_memory *rows;
  sq_memory **pieces; // of a cache, or of a weight in panels, which may be needed in rows as well
  int64_t piece_count;
  uint8_t *mirror;   // a small input lives on the host, and travels with the others in one upload
  const void *bound; // the host memory that each run copies an input from
  int *owners;       // how many plans share state; NULL for one
} sq_resident;

typedef struct {
  sq_memory *memory;
  size_t bytes;
  const void *user; // the latest to take it
} sq_slot;

typedef struct {
  const squall_graph *graph;
  squall_device *device;
  sq_resident *buffers; // by index
  size_t buffer_count;
  sq_slot *slots;
  size_t slot_count;
  uint64_t bytes, limit;
  bool borrows_weights;         // set before loading: the lender's graph has the same weights, and lends those too
  bool streams;                 // some weights are not resident
  void *staging;                // room on the host for the largest transfer
  const sq_task *last_transfer; // of the current run, so far
  sq_arena arena;
} sq_residents;

// Allocates every buffer but scratch, and uploads those that have data. State comes from `lender`, which may be NULL,
// where that has state of the same name. Free it even if this fails.
squall_status *sq_residents_load(sq_residents *residents, const squall_graph *graph, squall_device *device,
                                 uint64_t limit, sq_residents *lender);
void sq_residents_free(sq_residents *residents);

// Adds what loading would allocate.
squall_status *sq_residents_needs(const squall_graph *graph, const sq_target *target, sq_memory_needs *needs);

// What the host last wrote to a small input; NULL for any other buffer.
static inline const void *sq_residents_mirror(const sq_residents *residents, const sq_buffer *buffer) {
  return residents->buffers[buffer->index].mirror;
}

// Memory that `user` does not hold yet. Users never run at the same time, so they share.
squall_status *sq_residents_slot(sq_residents *residents, const void *user, size_t bytes, sq_memory **memory);
// Another user may come to have the same address.
void sq_residents_forget(sq_residents *residents, const void *user);

#endif
