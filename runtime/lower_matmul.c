// Lowering a matmul, plain or with a stack, and the tasks fused with it: to one matrix-vector launch for a single row;
// to a launch that prepares the input and one that multiplies, for more; or to a library's GEMM.
#include "runtime/lowering.h"

#include "runtime/panels.h"

enum {
  SHARES_PER_THREAD = 4,     // of a CPU's matrix-vector product: more balance better, and each prepares the input again
  GEMM_SLAB_BYTES = 1 << 25, // of weights, unpacked for the library at a time
};

// All of a matmul's weights, or one piece of one, and where their products go.
typedef struct {
  squall_value *const *weights;
  size_t count;
  int piece;
  int64_t column, bias_column; // the second counts within the biases of one expert
} weight_set;

static int64_t rows_of(const sq_lowering *l, const squall_value *weight, int piece) {
  if (weight->buffer->matrices > 1) return sq_matrix_rows(weight->buffer);
  const int64_t most = sq_piece_rows(l->target, weight->buffer);
  return sq_min(most, weight->buffer->rows - piece * most);
}

static const squall_value *input_of(const sq_step *step) { return (step->norm ? step->norm : step->main)->inputs[0]; }

// The last result that is a product's columns: rope's input, if there is a rope.
static const squall_value *result_of(const sq_step *step) {
  return (step->rope ? step->rope - 1 : &step->tasks[step->count - 1])->output;
}

static sq_operand result_at(const sq_step *step, int64_t column) {
  return (sq_operand){result_of(step)->buffer, .offset = (size_t)column * sizeof(float)};
}

static void set_epilogue(const sq_lowering *l, sq_product_arguments *a) {
  const sq_step *step = l->step;
  if (step->rope) {
    SQ_SET_ROPE(*a, step->rope);
    SQ_SET_CACHE(*a, l, step->store, step->store->output, 0);
  }
  a->has_bias = step->bias != NULL;
  if (step->bias) a->bias = sq_operand_of(step->bias->inputs[1]);
  a->activation = sq_activation_code(step->activation);
  a->gated = step->activation && step->activation->inputs[1];
  SQ_SET_RESIDUAL(*a, step->residual);
}

static int preparation_for(const sq_lowering *l, squall_type type) {
  if (!sq_type_is_quantized(type)) return SQ_FOR_FLOATS;
  return !l->target->gpu_shape && sq_has_signed_levels(type) ? SQ_FOR_BYTES : SQ_FOR_LEVELS;
}

// Returns a bit for each layout.
static unsigned set_weights(const sq_lowering *l, sq_product_arguments *a, weight_set s) {
  sq_operand *const weights[SQ_MAX_STACK] = {&a->weights0, &a->weights1, &a->weights2};
  int *const layouts[SQ_MAX_STACK] = {&a->layout0, &a->layout1, &a->layout2};
  int *const rows[SQ_MAX_STACK] = {&a->rows0, &a->rows1, &a->rows2};
  unsigned used = 0;
  for (size_t i = 0; i < SQ_MAX_STACK; i++) {
    // An absent weight repeats the first's layout, so that a kernel with one layout has nothing to choose.
    const squall_value *weight = s.weights[i < s.count ? i : 0];
    *weights[i] = (sq_operand){weight->buffer, .panels = true, .piece = s.piece};
    *layouts[i] = sq_layout_of(weight->buffer->type);
    *rows[i] = i < s.count ? (int)rows_of(l, weight, s.piece) : 0;
    used |= 1U << *layouts[i];
    a->quantized = (int)sq_max(a->quantized, preparation_for(l, weight->buffer->type));
  }
  return used;
}

// The cost of `outputs` columns of a product, with a weight of this type.
static sq_cost part_cost(squall_type type, int64_t outputs, int64_t columns) {
  return (sq_cost){.bytes = (double)outputs * (double)sq_type_bytes(type, columns),
                   .row_bytes = (double)(outputs + columns) * sizeof(float),
                   .row_operations = 2 * (double)outputs * (double)columns,
                   .integer = sq_type_is_quantized(type)};
}

// The cost of a launch that has `rows` of the rows of a step's stacks.
static sq_cost shared_cost(const sq_step *step, double rows) {
  const double share = rows / (double)sq_weight_count(step->main) / (double)step->main->inputs[1]->buffer->rows;
  sq_cost cost = sq_step_cost(step);
  cost.bytes *= share, cost.row_bytes *= share, cost.row_operations *= share;
  return cost;
}

static int band_count(const sq_product_arguments *a, int height) {
  const int64_t first = sq_divide_up(a->rows0, height);
  return (int)(a->gated ? first : first + sq_divide_up(a->rows1, height) + sq_divide_up(a->rows2, height));
}

// The fewest rows that are whole tiles and whole heads: a CPU's shares of a product with rope are made of these.
static int64_t cpu_unit_rows(const sq_step *step) {
  const squall_cache_options *cache = &step->store->output->buffer->cache;
  int64_t rows = SQ_CPU_MATVEC_ROWS;
  while (rows % cache->key_size || rows % cache->value_size) rows += SQ_CPU_MATVEC_ROWS;
  return rows;
}

static void shape_cpu_matvec(sq_lowering *l, sq_product_arguments *a, sq_launch *launch, int64_t row_bytes) {
  a->tiles = band_count(a, SQ_CPU_MATVEC_ROWS);
  a->unit_tiles = a->rotates ? (int)(cpu_unit_rows(l->step) / SQ_CPU_MATVEC_ROWS) : 1;
  launch->across = a->groups = (int)sq_min((int64_t)(a->mixes ? 1 : a->choices) * a->tiles / a->unit_tiles,
                                           (int64_t)SHARES_PER_THREAD * l->target->threads);
  a->prepared = sq_workspace(l, a->groups * row_bytes);
}

static void shape_gpu_matvec(sq_product_arguments *a, sq_launch *launch, int64_t capacity) {
  sq_variant *v = &launch->variant;
  const int lanes = v->dialect->lanes;
  launch->group_rows = v->tokens = capacity == 1 || a->stacking ? 1 : (int)sq_round_up(capacity, SQ_FEW_TOKENS / 2);
  v->rows = (int)sq_min(v->rows, v->group * lanes / v->tokens);
  a->tiles = band_count(a, lanes) / (a->rotates ? 2 : 1);
  a->groups = (int)sq_divide_up(a->tiles, v->rows / lanes);
  launch->across = a->groups * (a->mixes ? 1 : a->choices);
}

static void shape_matmul(const sq_product_arguments *a, sq_launch *launch, bool gpu) {
  const sq_variant *v = &launch->variant;
  launch->across = band_count(a, !gpu ? SQ_CPU_MATMUL_ROWS : a->gated ? v->rows / 2 : v->rows);
  launch->group_rows = gpu ? v->tokens : SQ_CPU_MATMUL_TOKENS;
}

static void emit_prepare(sq_lowering *l, sq_product_arguments *product, sq_launch *launch, int64_t capacity,
                         int64_t row_bytes) {
  const squall_value *x = input_of(l->step);
  const int tile_tokens = l->target->gpu_shape ? launch->group_rows : SQ_TILE_TOKENS;
  if (product->stacking) {
    sq_emit_sort(l, product, tile_tokens, launch->group_rows, capacity);
    launch->choices = product->choices;
    launch->experts = product->experts;
  }
  const sq_launch preparing = {.kernel = SQ_KERNEL_prepare,
                               .across = tile_tokens,
                               .group_rows = tile_tokens,
                               .choices = launch->choices,
                               .experts = launch->experts,
                               .cost.row_bytes = (double)product->choices *
                                                 (double)(product->columns * (int64_t)sizeof(float) + row_bytes)};
  product->prepared = sq_workspace(l, sq_launch_height(&preparing, (int)capacity) * tile_tokens * row_bytes);
  sq_prepare_arguments a = {.x = sq_operand_of(x),
                            .slots = product->slots,
                            .prepared = product->prepared,
                            .quantized = product->quantized,
                            .x_stride = sq_stride_of(x),
                            .columns = product->columns,
                            .stacking = product->stacking,
                            .choices = product->choices,
                            .x_step = product->x_step,
                            .tile_tokens = tile_tokens};
  SQ_SET_NORM(a, l->step->norm);
  sq_emit_kernel(l, preparing, &a);
}

static bool takes_matvec(const sq_target *target, int64_t capacity) {
  return capacity <= (target->gpu_shape ? SQ_FEW_TOKENS : 1);
}

static void lower_product(sq_lowering *l, weight_set s, int64_t capacity) {
  const sq_step *step = l->step;
  const bool gpu = l->target->gpu_shape;
  sq_product_arguments a = {.columns = (int)s.weights[0]->columns,
                            .out = result_at(step, s.column),
                            .out_stride = sq_stride_of(result_of(step)),
                            .choices = 1};
  const sq_kernel_id kernel = takes_matvec(l->target, capacity) ? SQ_KERNEL_matvec : SQ_KERNEL_matmul;
  sq_launch launch = {.kernel = kernel, .variant = l->target->variants[kernel], .layouts = set_weights(l, &a, s)};
  set_epilogue(l, &a);
  if (step->main->kind == SQ_EXPERTS) {
    sq_set_stack(l, &a, s.piece, s.bias_column);
    launch.cost = shared_cost(step, (double)s.count * a.piece_experts * a.rows0);
  } else if (a.rows0 + a.rows1 + a.rows2 < step->main->output->columns) {
    launch.cost = part_cost(s.weights[0]->buffer->type, a.rows0, a.columns);
  }

  const int64_t row_bytes = (int64_t)sq_chunk_count(a.columns) * sq_prepared_bytes(a.quantized);
  if (kernel == SQ_KERNEL_matmul)
    shape_matmul(&a, &launch, gpu);
  else if (gpu)
    shape_gpu_matvec(&a, &launch, capacity);
  else
    shape_cpu_matvec(l, &a, &launch, row_bytes);

  if (kernel == SQ_KERNEL_matvec && launch.group_rows <= 1) {
    a.x = sq_operand_of(input_of(step));
    SQ_SET_NORM(a, step->norm);
    if ((a.keeps_norm = step->keeps_norm)) a.normed = sq_operand_of(step->norm->output);
  } else {
    emit_prepare(l, &a, &launch, capacity, row_bytes);
  }
  sq_emit_kernel(l, launch, &a);
}

// Weights are stored once, in panels, so the library gets them unpacked, a slab of rows at a time.
static void lower_gemm(sq_lowering *l, weight_set s) {
  const squall_value *x = l->step->main->inputs[0];
  const sq_buffer *matrix = s.weights[0]->buffer;
  const int64_t rows = rows_of(l, s.weights[0], s.piece), row_bytes = x->columns * (int64_t)sizeof(float);
  const int64_t room =
      l->target->largest_buffer < GEMM_SLAB_BYTES ? (int64_t)l->target->largest_buffer : GEMM_SLAB_BYTES;
  const int64_t slab_rows = sq_min(sq_max(room / row_bytes / SQ_PANEL_ROWS, 1) * SQ_PANEL_ROWS, rows);
  const sq_operand slab = sq_workspace(l, slab_rows * row_bytes);
  for (int64_t row = 0; row < rows; row += slab_rows) {
    const int count = (int)sq_min(slab_rows, rows - row);
    sq_gather_arguments unpack = {.table = {matrix, .panels = true, .piece = s.piece,
                                            .offset = (size_t)(row / SQ_PANEL_ROWS) * sq_panel_bytes(matrix)},
                                  .out = slab,
                                  .layout = sq_layout_of(matrix->type),
                                  .columns = (int)x->columns,
                                  .table_rows = count,
                                  .piece_rows = count};
    const double bytes = (double)(sq_buffer_bytes(matrix, 1) + (size_t)row_bytes);
    sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_gather, .rows = count, .cost.row_bytes = bytes}, &unpack);

    sq_operand operands[] = {sq_operand_of(x), slab, result_at(l->step, s.column + row)};
    operands[2].written = true;
    sq_emit(l, (sq_launch){.kind = SQ_LAUNCH_GEMM,
                           .cost = part_cost(SQUALL_F32, count, x->columns),
                           .operands = operands,
                           .operand_count = SQ_COUNT(operands),
                           .gemm = {(size_t)count, (size_t)x->columns, (size_t)x->buffer->columns,
                                    (size_t)l->step->main->output->columns}});
  }
}

static bool uses_library(const sq_lowering *l, const sq_task *task, const squall_value *weight) {
  return l->target->library_gemm && task->kind == SQ_MATMUL && sq_capacity(task->output->buffer, l->capacities) > 1 &&
         !sq_type_is_quantized(weight->buffer->type);
}

// A launch prepares its input one way, as floats or in eight bits, and has one buffer for each weight.
// It takes two stacks only to gate one by the other.
static bool takes_one_launch(const sq_lowering *l, const sq_step *step) {
  const sq_task *task = step->main;
  const size_t count = sq_weight_count(task);
  if (task->kind == SQ_EXPERTS && count > 1 && !(step->activation && step->activation->inputs[1])) return false;
  for (size_t i = 1; i <= count; i++)
    if (uses_library(l, task, task->inputs[i]) || sq_piece_count(l->target, task->inputs[i]->buffer) > 1) return false;
  return sq_quantized_weights(task) == 0 || sq_quantized_weights(task) == count;
}

// Only the matrix-vector kernels turn heads, and only heads that line up with their strips or shares.
static bool turns_heads(const sq_lowering *l, const sq_step *step) {
  const sq_task *matmul = step->main;
  const squall_cache_options *cache = &step->store->output->buffer->cache;
  const bool gpu = l->target->gpu_shape;
  const int height = gpu ? l->target->variants[SQ_KERNEL_matvec].dialect->lanes : SQ_CPU_MATVEC_ROWS;
  if (!takes_matvec(l->target, sq_capacity(matmul->output->buffer, l->capacities))) return false;
  for (size_t i = 1; i < matmul->input_count; i++)
    if (matmul->inputs[i]->buffer->rows % height) return false;
  // On a GPU no member has a whole block to quantise.
  if (gpu && (sq_type_is_quantized(sq_key_type(cache)) || sq_type_is_quantized(sq_value_type(cache)))) return false;
  if (gpu)
    return cache->key_size == 2 * step->rope->inputs[2]->columns && cache->key_size % (2 * height) == 0 &&
           cache->value_size % (2 * height) == 0;
  const int64_t unit = cpu_unit_rows(step);
  return step->rope->output->columns % unit == 0 && matmul->output->columns % unit == 0;
}

// A CPU's launches are cheap, so there a norm that others read, and routing, keep theirs.
bool sq_matmul_fuses(const sq_lowering *l, const sq_step *step) {
  const int64_t capacity = sq_capacity(step->main->output->buffer, l->capacities);
  if ((step->route || step->mix) && !takes_matvec(l->target, capacity)) return false;
  if (step->route && (!l->target->gpu_shape || step->route->inputs[0]->columns > SQ_MOST_FUSED_EXPERTS)) return false;
  if (step->keeps_norm && (!l->target->gpu_shape || capacity > 1)) return false;
  return takes_one_launch(l, step) && (!step->rope || turns_heads(l, step));
}

void sq_lower_matmul(sq_lowering *l) {
  const sq_task *task = l->step->main;
  const int64_t capacity = sq_capacity(task->output->buffer, l->capacities);
  if (takes_one_launch(l, l->step)) {
    lower_product(l, (weight_set){task->inputs + 1, sq_weight_count(task)}, capacity);
    return;
  }
  // Nothing fuses with such a matmul, so each piece of each weight can go its own way.
  const int64_t choices = task->kind == SQ_EXPERTS ? sq_choice_count(task) : 1;
  int64_t before = 0; // rows, in one matrix of each earlier weight
  for (size_t i = 1; i <= sq_weight_count(task); before += sq_matrix_rows(task->inputs[i++]->buffer)) {
    const sq_buffer *weight = task->inputs[i]->buffer;
    for (int piece = 0; piece < sq_piece_count(l->target, weight); piece++) {
      const int64_t row = piece * sq_piece_rows(l->target, weight) % sq_matrix_rows(weight);
      const weight_set s = {task->inputs + i, 1, piece, choices * before + row, before + row};
      if (uses_library(l, task, task->inputs[i]))
        lower_gemm(l, s);
      else
        lower_product(l, s, capacity);
    }
  }
}
