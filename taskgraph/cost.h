// The least memory traffic and arithmetic that a step needs, against which a profile judges its time.
#ifndef SQ_TASKGRAPH_COST_H
#define SQ_TASKGRAPH_COST_H

#include "taskgraph/fuse.h"

// A multiply-add is two operations.
typedef struct {
  double bytes, operations;         // whatever the rows
  double row_bytes, row_operations; // for each row
  bool integer;                     // the operations are 8-bit
  double row_share;                 // of `bytes` that each row needs, where rows choose among experts; 0 for all
} sq_cost;

// Without attention's work in the cache, which depends on how much is there.
sq_cost sq_step_cost(const sq_step *step);

// That work, given the task's places for `rows` rows. Without places, the rows are the start of one sequence.
sq_cost sq_attention_cost(const sq_task *attention, const int32_t *places, int64_t rows);

#endif
