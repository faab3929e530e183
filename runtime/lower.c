// Lowering: choosing a kernel, its arguments and its grid for each step. Matmuls and attention have their own files.
#include "runtime/lowering.h"

#include "runtime/panels.h"

// With fewer weights than this, compiling a program for each size costs more than it can save.
#define SPECIALIZE_FROM_WEIGHTS 16e6

enum { TOP_K_SPAN = 4096 };

void sq_emit(sq_lowering *l, sq_launch launch) {
  launch.step = l->step;
  if (launch.cost.bytes + launch.cost.row_bytes == 0) launch.cost = sq_step_cost(l->step);
  if (!launch.rows) {
    launch.extent = sq_task_rows(l->step->main)->extent;
    launch.rows = sq_task_rows(l->step->main)->rows;
  }
  launch.operands = (sq_operand *)sq_arena_copy(l->arena, launch.operands, launch.operand_count * sizeof(sq_operand));
  sq_launch *launches = sq_arena_grow(l->arena, l->list->launches, l->list->count, sizeof launch);
  l->out_of_memory |= !launch.operands || !launches;
  if (l->out_of_memory) return;
  l->list->launches = launches;
  launches[l->list->count++] = launch;
}

void sq_emit_kernel(sq_lowering *l, sq_launch launch, void *arguments) {
  sq_launch_point_at(&launch, arguments);
  launch.scalars = (const sq_scalar *)sq_arena_copy(l->arena, launch.scalars,
                                                    sq_kernels[launch.kernel].scalar_count * sizeof(sq_scalar));
  l->out_of_memory |= !launch.scalars;
  if (!launch.variant.dialect) launch.variant = l->target->variants[launch.kernel];
  launch.across = launch.across ? launch.across : 1;
  launch.group_rows = launch.group_rows ? launch.group_rows : 1;
  sq_emit(l, launch);
}

sq_operand sq_workspace(sq_lowering *l, int64_t bytes) {
  sq_buffer *buffer = SQ_NEW(l->arena, sq_buffer, 1);
  l->out_of_memory |= !buffer;
  if (buffer)
    *buffer = (sq_buffer){.name = l->step->main->name,
                          .index = l->list->buffer_count++,
                          .rows = 1,
                          .columns = sq_divide_up(bytes, sizeof(float))};
  return (sq_operand){buffer};
}

sq_operand sq_operand_of(const squall_value *value) {
  return value ? (sq_operand){value->buffer, .offset = sq_type_bytes(value->buffer->type, value->first)}
               : (sq_operand){0};
}

int sq_stride_of(const squall_value *value) {
  return value && !sq_buffer_is_one_row(value->buffer) ? (int)value->buffer->columns : 0;
}

int sq_activation_code(const sq_task *activation) {
  _Static_assert(SQ_SILU + SQUALL_RSQRT == SQ_RSQRT, "kernels list the activations in the same order");
  return activation ? SQ_SILU + (int)activation->activation : SQ_NO_ACTIVATION;
}

bool sq_reads_panels(const sq_task *task, size_t input) {
  if (task->kind == SQ_GATHER) return input == 0 && task->inputs[0]->buffer->role == SQUALL_WEIGHT;
  return input > 0 && input <= sq_weight_count(task);
}

static void lower_gather(sq_lowering *l) {
  const sq_task *task = l->step->main;
  const squall_value *table = task->inputs[0];
  const bool panels = sq_reads_panels(task, 0);
  const int64_t rows = sq_capacity(table->buffer, l->capacities),
                piece_rows = panels ? sq_piece_rows(l->target, table->buffer) : rows;
  for (int64_t first = 0; first < rows; first += piece_rows) {
    sq_gather_arguments a = {
        .table = panels ? (sq_operand){table->buffer, .panels = true, .piece = (int)(first / piece_rows)}
                        : sq_operand_of(table),
        .indices = sq_operand_of(task->inputs[1]),
        .out = sq_operand_of(task->output),
        .layout = panels ? sq_layout_of(table->buffer->type) : SQ_LAYOUT_ROWS,
        .has_indices = true,
        .columns = (int)table->columns,
        .table_stride = sq_stride_of(table),
        .table_rows = (int)rows,
        .first_row = (int)first,
        .piece_rows = (int)piece_rows,
    };
    sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_gather}, &a);
  }
}

static void lower_norm(sq_lowering *l) {
  const sq_task *task = l->step->main;
  sq_norm_arguments a = {
      .x = sq_operand_of(task->inputs[0]),
      .out = sq_operand_of(task->output),
      .x_stride = sq_stride_of(task->inputs[0]),
      .columns = (int)task->output->columns,
      .group = (int)task->norm.group,
  };
  SQ_SET_NORM(a, task);
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_norm, .across = a.columns / a.group}, &a);
}

static int span_count(int64_t columns) { return (int)sq_divide_up(columns, SQ_ELEMENTWISE_COLUMNS); }

static void lower_elementwise(sq_lowering *l) {
  static const int operations[SQ_TASK_KINDS] = {
      [SQ_ADD] = SQ_ADDS,     [SQ_MULTIPLY] = SQ_MULTIPLIES, [SQ_SCALE] = SQ_SCALES,
      [SQ_CLAMP] = SQ_CLAMPS, [SQ_SOFT_CAP] = SQ_SOFT_CAPS,  [SQ_ACTIVATE] = SQ_ACTIVATES};
  const sq_task *task = l->step->main;
  const squall_value *other = task->input_count > 1 ? task->inputs[1] : NULL;
  const bool activates = task->kind == SQ_ACTIVATE;
  sq_elementwise_arguments a = {
      .x = sq_operand_of(task->inputs[0]),
      .other = sq_operand_of(other),
      .out = sq_operand_of(task->output),
      .operation = activates && other ? SQ_GATES : operations[task->kind],
      .activation = sq_activation_code(activates ? task : NULL),
      .number = task->input_count > 1 ? 0 : task->constant,
      .x_stride = sq_stride_of(task->inputs[0]),
      .other_stride = sq_stride_of(other),
      .other_columns = (int)squall_columns(other),
      .columns = (int)task->output->columns,
  };
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_elementwise, .across = span_count(a.columns)}, &a);
}

static void lower_mix(sq_lowering *l) {
  const sq_task *task = l->step->main;
  sq_mix_arguments a = {
      .x = sq_operand_of(task->inputs[0]),
      .weights = sq_operand_of(task->inputs[1]),
      .out = sq_operand_of(l->step->tasks[l->step->count - 1].output),
      .x_stride = sq_stride_of(task->inputs[0]),
      .weights_stride = sq_stride_of(task->inputs[1]),
      .parts = (int)task->parts,
      .part_columns = (int)(task->inputs[0]->columns / task->parts),
      .columns = (int)task->output->columns,
  };
  SQ_SET_RESIDUAL(a, l->step->residual);
  sq_emit_kernel(
      l, (sq_launch){.kernel = SQ_KERNEL_mix_parts, .across = a.columns / a.part_columns * span_count(a.part_columns)},
      &a);
}

static void lower_join(sq_lowering *l) {
  const sq_task *task = l->step->main;
  const squall_value *order = task->inputs[SQ_MAX_JOIN];
  sq_join_arguments a = {.order = sq_operand_of(order),
                         .out = sq_operand_of(task->output),
                         .has_order = order != NULL,
                         .columns = (int)task->output->columns};
  sq_operand *const values[SQ_MAX_JOIN] = {&a.x0, &a.x1, &a.x2, &a.x3};
  int *const strides[SQ_MAX_JOIN] = {&a.stride0, &a.stride1, &a.stride2, &a.stride3};
  int *const ends[SQ_MAX_JOIN] = {&a.end0, &a.end1, &a.end2, &a.end3};
  for (int i = 0, end = 0; i < SQ_MAX_JOIN; i++) {
    *values[i] = sq_operand_of(task->inputs[i]);
    *strides[i] = sq_stride_of(task->inputs[i]);
    *ends[i] = end += (int)squall_columns(task->inputs[i]);
  }
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_join, .across = span_count(a.columns)}, &a);
}

static void lower_statistic(sq_lowering *l) {
  const sq_task *task = l->step->main;
  sq_statistic_arguments a = {
      .x = sq_operand_of(task->inputs[0]),
      .out = sq_operand_of(task->output),
      .x_stride = sq_stride_of(task->inputs[0]),
      .columns = (int)task->inputs[0]->columns,
      .mean = task->statistic.mean,
      .deviation = task->statistic.deviation,
      .rms = task->statistic.rms,
  };
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_statistic}, &a);
}

static void lower_top_k(sq_lowering *l) {
  const sq_task *task = l->step->main;
  sq_top_arguments a = {
      .x = sq_operand_of(task->inputs[0]),
      .out = sq_operand_of(task->output),
      .x_stride = sq_stride_of(task->inputs[0]),
      .columns = (int)task->inputs[0]->columns,
      .span = TOP_K_SPAN,
      .count = (int)task->output->columns / 2,
  };
  const int spans = (int)sq_divide_up(a.columns, a.span), found = spans * a.count;
  sq_top_arguments merge = {
      .out = a.out, .merges = true, .x_stride = 2 * found, .columns = found, .span = found, .count = a.count};
  const int64_t found_bytes = merge.x_stride * (int64_t)sizeof(float);
  if (spans > 1) a.out = merge.x = sq_workspace(l, sq_capacity(task->output->buffer, l->capacities) * found_bytes);
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_top, .across = spans}, &a);
  if (spans > 1) sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_top, .cost.row_bytes = (double)found_bytes}, &merge);
}

static void lower_argmax(sq_lowering *l) {
  const sq_task *task = l->step->main;
  sq_argmax_arguments a = {
      .x = sq_operand_of(task->inputs[0]),
      .out = sq_operand_of(task->output),
      .x_stride = sq_stride_of(task->inputs[0]),
      .columns = (int)task->inputs[0]->columns,
  };
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_argmax}, &a);
}

// An operand for each input's buffer, and one for the output's.
static sq_operand *whole_buffers(sq_lowering *l) {
  const sq_task *task = l->step->main;
  sq_operand *operands = SQ_NEW(l->arena, sq_operand, task->input_count + 1);
  l->out_of_memory |= !operands;
  if (!operands) return NULL;
  for (size_t i = 0; i < task->input_count; i++) operands[i].buffer = task->inputs[i] ? task->inputs[i]->buffer : NULL;
  operands[task->input_count] = (sq_operand){task->output->buffer, .written = true};
  return operands;
}

static void lower_reference(sq_lowering *l) {
  sq_operand *operands = whole_buffers(l);
  if (operands)
    sq_emit(l, (sq_launch){
                   .kind = SQ_LAUNCH_REFERENCE, .operands = operands, .operand_count = l->step->main->input_count + 1});
}

static void lower_user_kernel(sq_lowering *l) {
  const squall_kernel_options *kernel = l->step->main->kernel;
  sq_operand *operands = whole_buffers(l);
  if (!operands) return;
  for (size_t i = 0; i < kernel->argument_count; i++)
    operands[i].written = sq_argument_is_written(&kernel->arguments[i]);
  sq_emit(l, (sq_launch){.kind = SQ_LAUNCH_USER,
                         .operands = operands,
                         .operand_count = kernel->argument_count,
                         .extent = kernel->extent,
                         .rows = kernel->extent ? kernel->extent->capacity : 1});
}

static void lower_transfer(sq_lowering *l) {
  sq_operand operand = {l->step->main->output->buffer, .written = !l->step->main->transfer.sends};
  sq_emit(l, (sq_launch){.kind = SQ_LAUNCH_TRANSFER, .operands = &operand, .operand_count = 1});
}

static void (*const lowerings[SQ_TASK_KINDS])(sq_lowering *) = {
    [SQ_GATHER] = lower_gather,
    [SQ_NORM] = lower_norm,
    [SQ_MATMUL] = sq_lower_matmul,
    [SQ_ADD] = lower_elementwise,
    [SQ_ACTIVATE] = lower_elementwise,
    [SQ_ROPE] = sq_lower_rope,
    [SQ_STORE] = sq_lower_rope,
    [SQ_ATTENTION] = sq_lower_attention,
    [SQ_CONVOLVE] = sq_lower_convolve,
    [SQ_SCAN] = sq_lower_scan,
    [SQ_LINEAR_ATTENTION] = sq_lower_matrix_scan,
    [SQ_DELTA_RULE] = sq_lower_matrix_scan,
    [SQ_ARGMAX] = lower_argmax,
    [SQ_TOP_K] = lower_top_k,
    [SQ_EXPERTS] = sq_lower_matmul,
    [SQ_ROUTE] = sq_lower_route,
    [SQ_MIX] = lower_mix,
    [SQ_JOIN] = lower_join,
    [SQ_MULTIPLY] = lower_elementwise,
    [SQ_SCALE] = lower_elementwise,
    [SQ_CLAMP] = lower_elementwise,
    [SQ_SOFT_CAP] = lower_elementwise,
    [SQ_STATISTIC] = lower_statistic,
    [SQ_USER_KERNEL] = lower_user_kernel,
    [SQ_TRANSFER] = lower_transfer,
};

static bool is_possible(const sq_step *step, const void *user) {
  const sq_lowering *l = user;
  if (step->store && sq_piece_count(l->target, step->store->output->buffer) > 1) return false;
  return !sq_weight_count(step->main) || sq_matmul_fuses(l, step);
}

static bool wants_specializing(const squall_graph *graph, const sq_target *target) {
  if (target->specialize != SQUALL_AUTO) return target->specialize == SQUALL_ON;
  double weights = 0;
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    if (buffer->role == SQUALL_WEIGHT) weights += (double)buffer->rows * (double)buffer->columns;
  }
  return weights >= SPECIALIZE_FROM_WEIGHTS;
}

squall_status *sq_lower(const squall_graph *graph, const sq_target *target, const int64_t *capacities, sq_arena *arena,
                        sq_launch_list *list) {
  *list = (sq_launch_list){.buffer_count = graph->buffer_count, .specialize = wants_specializing(graph, target)};
  sq_step *steps = SQ_NEW(arena, sq_step, graph->task_count);
  if (!steps) return sq_out_of_memory();
  sq_lowering l = {target, capacities, steps, list, arena};
  const size_t count = sq_fuse(graph, target->reference || target->no_fuse ? NULL : is_possible, &l, steps);
  for (; l.step < steps + count && !l.out_of_memory; l.step++)
    (target->reference && l.step->main->kind < SQ_USER_KERNEL ? lower_reference : lowerings[l.step->main->kind])(&l);
  return l.out_of_memory ? sq_out_of_memory() : NULL;
}
