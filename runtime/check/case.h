// A case: one step of a graph as a graph of its own, on seeded random data. It keeps every size that a program can
// depend on, so it lowers to the step's own programs.
#ifndef SQ_RUNTIME_CHECK_CASE_H
#define SQ_RUNTIME_CHECK_CASE_H

#include "runtime/replay.h"

// A matmul's weights repeat after this many rows, so that the host has little to hold or do however large they are.
// It is prime, so that no stride of a kernel hides in it.
enum { SQ_CASE_PERIOD = 61 };

typedef struct {
  int64_t rows;
  int32_t depth; // tokens in the cache before the first row's
} sq_case_size;

typedef struct {
  squall_graph *graph;
  int64_t rows; // of its one extent
  void **host;  // by buffer: its rows as the reference has them; of a matmul's weight, one period
  sq_residents residents;
  sq_replay *replay;
} sq_case;

// The rows that a launch's step takes with these capacities.
static inline int64_t sq_step_rows(const sq_step *step, const int64_t *capacities) {
  return sq_capacity(sq_task_rows(step->main), capacities);
}

// Free the case even if this fails.
squall_status *sq_case_create(const sq_step *step, const sq_target *target, sq_case_size size, sq_case *c);
// Uploads and compiles it as the device's target says, in at most `room` bytes.
squall_status *sq_case_load(sq_case *c, squall_device *device, uint64_t room);
void sq_case_free(sq_case *c);

#endif
