// Lowering: choosing a kernel, its arguments and its grid for each step. Matmuls are in lower_matmul.c.
#include "runtime/lowering.h"

#include "runtime/panels.h"

// With fewer weights than this, compiling a program for each size costs more than it can save.
#define SPECIALIZE_FROM_WEIGHTS 16e6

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
  static const int codes[] = {[SQUALL_SILU] = SQ_SILU, [SQUALL_RELU_SQUARED] = SQ_RELU_SQUARED};
  return activation ? codes[activation->activation] : SQ_NO_ACTIVATION;
}

bool sq_reads_panels(const sq_task *task, size_t input) {
  if (task->kind == SQ_GATHER) return input == 0 && task->inputs[0]->buffer->role == SQUALL_WEIGHT;
  return task->kind == SQ_MATMUL && input > 0;
}

static void lower_gather(sq_lowering *l) {
  const sq_task *task = l->step->main;
  const squall_value *table = task->inputs[0];
  sq_gather_arguments a = {
      .table = sq_operand_of(table),
      .indices = sq_operand_of(task->inputs[1]),
      .out = sq_operand_of(task->output),
      .layout = SQ_LAYOUT_ROWS,
      .has_indices = true,
      .columns = (int)table->columns,
      .table_stride = sq_stride_of(table),
      .table_rows = (int)sq_capacity(table->buffer, l->capacities),
  };
  a.table.panels = sq_reads_panels(task, 0);
  if (a.table.panels) a.layout = sq_layout_of(table->buffer->type);
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_gather}, &a);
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

static void lower_elementwise(sq_lowering *l) {
  const sq_task *task = l->step->main;
  const bool adds = task->kind == SQ_ADD;
  sq_elementwise_arguments a = {
      .x = sq_operand_of(task->inputs[0]),
      .other = sq_operand_of(task->inputs[1]),
      .out = sq_operand_of(task->output),
      .activation = sq_activation_code(adds ? NULL : task),
      .adds = adds,
      .multiplies = !adds && task->inputs[1],
      .x_stride = sq_stride_of(task->inputs[0]),
      .other_stride = sq_stride_of(task->inputs[1]),
      .columns = (int)task->output->columns,
  };
  const int spans = (int)sq_divide_up(a.columns, SQ_ELEMENTWISE_COLUMNS);
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_elementwise, .across = spans}, &a);
}

// Stores and attention both have the places and the page table as their last inputs.
#define SET_CACHE(arguments, task, cache_value)                                                                        \
  do {                                                                                                                 \
    const squall_cache_options *shape = &(cache_value)->buffer->cache;                                                 \
    (arguments).cache = sq_operand_of(cache_value);                                                                    \
    (arguments).places = sq_operand_of((task)->inputs[2]);                                                             \
    (arguments).pages = sq_operand_of((task)->inputs[3]);                                                              \
    (arguments).key_heads = shape->heads;                                                                              \
    (arguments).key_size = shape->key_size;                                                                            \
    (arguments).value_size = shape->value_size;                                                                        \
    (arguments).cache_pages = shape->pages;                                                                            \
    (arguments).sequences = (int)(task)->inputs[3]->buffer->rows;                                                      \
    (arguments).sequence_pages = (int)sq_min((task)->inputs[3]->columns, INT32_MAX / SQ_PAGE);                         \
  } while (0)

static void lower_rope(sq_lowering *l) {
  const sq_step *step = l->step;
  const sq_task *rope = step->main->kind == SQ_ROPE ? step->main : NULL, *store = rope ? step->store : step->main;
  const squall_value *x = step->tasks[0].inputs[0];
  sq_rope_arguments a = {.x = sq_operand_of(x), .x_stride = sq_stride_of(x), .rotates = !!rope, .stores = !!store};
  SQ_SET_NORM(a, step->norm);
  if (rope) {
    a.positions = sq_operand_of(rope->inputs[1]);
    a.frequencies = sq_operand_of(rope->inputs[2]);
    a.out = sq_operand_of(rope->output);
    a.adjacent = rope->rope.pairing == SQUALL_ROPE_ADJACENT;
    a.key_size = (int)rope->rope.head_size;
    a.pairs = (int)rope->inputs[2]->columns;
    a.magnitude = rope->rope.magnitude;
  }
  if (store) {
    SET_CACHE(a, store, store->output);
    a.values = sq_operand_of(store->inputs[1]);
    a.values_stride = sq_stride_of(store->inputs[1]);
  }
  a.heads = (int)(x->columns / a.key_size);
  a.group_heads = l->target->gpu_shape ? 1 : a.heads; // a CPU computes a token's sines once
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_rope, .across = a.heads / a.group_heads}, &a);
}

static void lower_attention(sq_lowering *l) {
  const sq_task *task = l->step->main;
  sq_attention_arguments a = {
      .queries = sq_operand_of(task->inputs[0]),
      .out = sq_operand_of(task->output),
      .queries_stride = sq_stride_of(task->inputs[0]),
      .scale = task->attention.scale,
      .window = task->attention.window,
  };
  SET_CACHE(a, task, task->inputs[1]);
  const int heads = (int)(task->inputs[0]->columns / a.key_size);
  a.sharing = heads / a.key_heads;
  const bool gpu = l->target->gpu_shape;
  sq_emit_kernel(l,
                 (sq_launch){.kernel = SQ_KERNEL_attention,
                             .across = gpu ? heads : a.key_heads,
                             .group_rows = gpu ? 1 : SQ_CPU_ATTENTION_TOKENS},
                 &a);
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

static void (*const lowerings[SQ_TASK_KINDS])(sq_lowering *) = {
    [SQ_GATHER] = lower_gather,        [SQ_NORM] = lower_norm,
    [SQ_MATMUL] = sq_lower_matmul,     [SQ_ADD] = lower_elementwise,
    [SQ_ACTIVATE] = lower_elementwise, [SQ_ROPE] = lower_rope,
    [SQ_STORE] = lower_rope,           [SQ_ATTENTION] = lower_attention,
    [SQ_ARGMAX] = lower_argmax,        [SQ_USER_KERNEL] = lower_user_kernel,
};

static bool has_many_rows(const squall_graph *graph, const int64_t *capacities) {
  for (size_t i = 0; i < graph->task_count; i++)
    if (sq_capacity(sq_task_rows(&graph->tasks[i]), capacities) > 1) return true;
  return false;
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
  const sq_fuse_options options = {.off = target->reference || target->no_fuse,
                                   .lone_float_matmuls = target->library_gemm && has_many_rows(graph, capacities)};
  const size_t count = sq_fuse(graph, options, steps);

  sq_lowering l = {target, capacities, steps, list, arena};
  for (; l.step < steps + count && !l.out_of_memory; l.step++)
    (target->reference && l.step->main->kind != SQ_USER_KERNEL ? lower_reference : lowerings[l.step->main->kind])(&l);
  return l.out_of_memory ? sq_out_of_memory() : NULL;
}
