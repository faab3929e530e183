// Fusion: grouping neighbouring tasks into steps that one kernel can do.
#ifndef SQ_TASKGRAPH_FUSE_H
#define SQ_TASKGRAPH_FUSE_H

#include "taskgraph/graph.h"

// Consecutive tasks. A step of several is one of these, where ? marks a task that may be absent:
//   norm? matmul bias? activation? residual?
//   norm? matmul bias? rope store
//   norm? rope store?
//   route? experts activation?
//   experts? mix residual?
//   product? convolve activation? gate?
//   scan gate
typedef struct {
  const sq_task *tasks;
  size_t count;
  const sq_task *main; // the task whose kind decides the kernel
  const sq_task *norm, *route, *bias, *activation, *mix, *residual, *rope, *store; // the main task may be here too
  const sq_task *product, *gate; // a gate multiplies the result: a product after a convolution, a GLU after a scan
  bool keeps_norm;               // others read the norm's result as well
} sq_step;

// Whether the result of one of the step's tasks reaches memory.
static inline bool sq_step_keeps(const sq_step *step, const sq_task *task) {
  return task == &step->tasks[step->count - 1] || task == step->rope || task == step->route ||
         (task == step->norm && step->keeps_norm);
}

// Whether a device has a kernel for a step of several tasks.
typedef bool sq_step_test(const sq_step *step, const void *user);

// Fills `steps`, which has room for a step a task, and returns how many there are. Without a test, nothing fuses.
size_t sq_fuse(const squall_graph *graph, sq_step_test *is_possible, const void *user, sq_step *steps);

// How many of a task's weights are quantised.
size_t sq_quantized_weights(const sq_task *matmul);

#endif
