// Lowering convolution and the scans: one launch each, whatever the tokens and sequences of a step.
#include "runtime/lowering.h"

#include <math.h>

static sq_operand step_result(const sq_step *step) { return sq_operand_of(step->tasks[step->count - 1].output); }

// What a product or GLU takes besides the result of the task before it. NULL without one.
static const squall_value *gate_of(const sq_task *gate) {
  return gate ? gate->inputs[gate->inputs[0]->buffer == gate[-1].output->buffer] : NULL;
}

void sq_lower_convolve(sq_lowering *l) {
  const sq_task *task = l->step->main, *product = l->step->product;
  const squall_value *x = (product ? product : task)->inputs[0], *factor = product ? product->inputs[1] : NULL,
                     *gate = gate_of(l->step->gate), *weight = task->inputs[SQ_CONVOLVE_WEIGHT];
  sq_convolve_arguments a = {
      .x = sq_operand_of(x),
      .factor = sq_operand_of(factor),
      .weight = sq_operand_of(weight),
      .bias = sq_operand_of(task->inputs[SQ_CONVOLVE_BIAS]),
      .gate = sq_operand_of(gate),
      .out = step_result(l->step),
      .has_factor = factor != NULL,
      .has_bias = task->inputs[SQ_CONVOLVE_BIAS] != NULL,
      .has_gate = gate != NULL,
      .activation = sq_activation_code(l->step->activation),
      .taps = (int)(weight->columns / x->columns),
      .columns = (int)x->columns,
      .x_stride = sq_stride_of(x),
      .factor_stride = sq_stride_of(factor),
      .gate_stride = sq_stride_of(gate),
  };
  SQ_SET_STATE(a, task);
  sq_emit_kernel(
      l, (sq_launch){.kernel = SQ_KERNEL_convolve, .across = (int)sq_divide_up(a.columns, SQ_CONVOLVE_COLUMNS)}, &a);
}

void sq_lower_scan(sq_lowering *l) {
  _Static_assert((int)SQ_SCAN_TILE == SQ_SCAN_STATE_TILE, "kernels and the reference lay state out alike");
  const sq_task *task = l->step->main;
  squall_value *const *inputs = task->inputs;
  const squall_value *gate = gate_of(l->step->gate);
  const sq_scan_shape shape = sq_scan_shape_of(task);
  sq_scan_arguments a = {
      .x = sq_operand_of(inputs[0]),
      .steps = sq_operand_of(inputs[SQ_SCAN_STEPS]),
      .step_bias = sq_operand_of(inputs[SQ_SCAN_STEP_BIAS]),
      .rates = sq_operand_of(inputs[SQ_SCAN_RATES]),
      .b = sq_operand_of(inputs[SQ_SCAN_B]),
      .c = sq_operand_of(inputs[SQ_SCAN_C]),
      .skip = sq_operand_of(inputs[SQ_SCAN_SKIP]),
      .gate = sq_operand_of(gate),
      .out = step_result(l->step),
      .by_column = shape.by_column,
      .has_step_bias = inputs[SQ_SCAN_STEP_BIAS] != NULL,
      .has_skip = inputs[SQ_SCAN_SKIP] != NULL,
      .has_gate = gate != NULL,
      .columns = (int)inputs[0]->columns,
      .head_size = (int)shape.head_size,
      .group_columns = (int)shape.group_columns,
      .span = (int)shape.span,
      .state_size = (int)shape.state_size,
      .x_stride = sq_stride_of(inputs[0]),
      .steps_stride = sq_stride_of(inputs[SQ_SCAN_STEPS]),
      .b_stride = sq_stride_of(inputs[SQ_SCAN_B]),
      .c_stride = sq_stride_of(inputs[SQ_SCAN_C]),
      .gate_stride = sq_stride_of(gate),
  };
  SQ_SET_STATE(a, task);
  sq_emit_kernel(l,
                 (sq_launch){.kernel = SQ_KERNEL_scan,
                             .across = a.columns / a.span * (int)sq_divide_up(a.span, SQ_SCAN_TILE),
                             .group_rows = l->target->gpu_shape ? 1 : SQ_CPU_SCAN_ROWS},
                 &a);
}

void sq_lower_matrix_scan(sq_lowering *l) {
  _Static_assert((int)SQ_MATRIX_TILE == SQ_MATRIX_STATE_TILE && (int)SQ_MATRIX_KEY_LIMIT == SQ_MAX_MATRIX_KEY,
                 "kernels and the reference lay state out alike");
  const sq_task *task = l->step->main;
  squall_value *const *inputs = task->inputs;
  const sq_matrix_shape shape = sq_matrix_shape_of(task);
  const int rule = task->kind == SQ_DELTA_RULE ? SQ_CORRECTS : inputs[SQ_LINEAR_PROBES] ? SQ_ERASES : SQ_DECAYS;
  const bool delta = rule == SQ_CORRECTS;
  const squall_value *probes = inputs[delta               ? SQ_MATRIX_KEYS
                                      : rule == SQ_ERASES ? SQ_LINEAR_PROBES
                                                          : SQ_MATRIX_QUERIES],
                     *erasures = inputs[delta ? SQ_DELTA_STRENGTHS : SQ_LINEAR_ERASURES],
                     *bonus = delta ? NULL : inputs[SQ_LINEAR_BONUS],
                     *step_bias = delta ? inputs[SQ_DELTA_STEP_BIAS] : NULL;
  sq_matrix_scan_arguments a = {
      .values = sq_operand_of(inputs[0]),
      .queries = sq_operand_of(inputs[SQ_MATRIX_QUERIES]),
      .keys = sq_operand_of(inputs[SQ_MATRIX_KEYS]),
      .decays = sq_operand_of(inputs[SQ_LINEAR_DECAYS]),
      .probes = sq_operand_of(probes),
      .erasures = sq_operand_of(erasures),
      .bonus = sq_operand_of(bonus),
      .step_bias = sq_operand_of(step_bias),
      .rates = sq_operand_of(delta ? inputs[SQ_DELTA_RATES] : NULL),
      .out = sq_operand_of(task->output),
      .rule = rule,
      .key_size = (int)shape.key_size,
      .value_size = (int)shape.value_size,
      .heads = (int)shape.heads,
      .key_heads = (int)shape.key_heads,
      .tiled = task->matrix.tiled,
      .reads_first = task->matrix.reads_first,
      .has_bonus = bonus != NULL,
      .has_step_bias = step_bias != NULL,
      .scale = 1 / sqrtf((float)shape.key_size),
      .values_stride = sq_stride_of(inputs[0]),
      .queries_stride = sq_stride_of(inputs[SQ_MATRIX_QUERIES]),
      .keys_stride = sq_stride_of(inputs[SQ_MATRIX_KEYS]),
      .decays_stride = sq_stride_of(inputs[SQ_LINEAR_DECAYS]),
      .probes_stride = sq_stride_of(probes),
      .erasures_stride = sq_stride_of(erasures),
  };
  SQ_SET_STATE(a, task);
  sq_emit_kernel(l,
                 (sq_launch){.kernel = SQ_KERNEL_matrix_scan,
                             .across = a.heads * (int)sq_divide_up(a.value_size, SQ_MATRIX_TILE),
                             .group_rows = l->target->gpu_shape ? 1 : SQ_CPU_SCAN_ROWS},
                 &a);
}
