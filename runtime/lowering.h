// What the parts of lowering share.
#ifndef SQ_RUNTIME_LOWERING_H
#define SQ_RUNTIME_LOWERING_H

#include "runtime/launch.h"

typedef struct {
  const sq_target *target;
  const int64_t *capacities;
  const sq_step *step; // the one being lowered
  sq_launch_list *list;
  sq_arena *arena;
  bool out_of_memory;
} sq_lowering;

// Adds a launch over the step's rows, and at its cost, unless it has its own. Its operands are copied.
void sq_emit(sq_lowering *l, sq_launch launch);
// Adds a kernel's launch. `arguments` is the struct of that kernel's table.
void sq_emit_kernel(sq_lowering *l, sq_launch launch, void *arguments);

// Scratch for the step's launches alone.
sq_operand sq_workspace(sq_lowering *l, int64_t bytes);

// Both take NULL. The stride is 0 for one row, which so serves for every row.
sq_operand sq_operand_of(const squall_value *value);
int sq_stride_of(const squall_value *value);

int sq_activation_code(const sq_task *activation);

// Fills the norm's part of any kernel's arguments, given a task or NULL.
#define SQ_SET_NORM(arguments, task)                                                                                   \
  do {                                                                                                                 \
    if (!(task)) break;                                                                                                \
    (arguments).norm_kind = (task)->norm.centered ? SQ_LAYER_NORM : SQ_RMS_NORM;                                       \
    (arguments).epsilon = (task)->norm.epsilon;                                                                        \
    (arguments).norm_weight = sq_operand_of((task)->inputs[1]);                                                        \
    (arguments).norm_bias = sq_operand_of((task)->inputs[2]);                                                          \
    (arguments).has_norm_bias = (task)->inputs[2] != NULL;                                                             \
  } while (0)

void sq_lower_matmul(sq_lowering *l);

#endif
