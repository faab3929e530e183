// Lowering a matmul and the tasks fused with it: to one matrix-vector launch for a single row; to a launch that
// prepares the input and a matrix-matrix launch for more; or to a library's GEMM.
#include "runtime/lowering.h"

#include "runtime/panels.h"

enum {
  SHARES_PER_THREAD = 4,     // of a CPU's matrix-vector product: more balance better, and each prepares the input again
  GEMM_SLAB_BYTES = 1 << 25, // of weights, unpacked for the library at a time
};

// Some of a matmul's weights, all quantised or all not, and where their products go.
typedef struct {
  squall_value *const *weights;
  size_t count;
  int64_t column;
} stack;

static sq_operand panels_of(const squall_value *weight) { return (sq_operand){weight->buffer, .panels = true}; }

static sq_operand result_at(const sq_step *step, int64_t column) {
  sq_operand out = sq_operand_of(step->tasks[step->count - 1].output);
  out.offset += (size_t)column * sizeof(float);
  return out;
}

static void set_epilogue(sq_product_arguments *a, const sq_step *step) {
  a->has_bias = step->bias != NULL;
  if (step->bias) a->bias = sq_operand_of(step->bias->inputs[1]);
  a->activation = sq_activation_code(step->activation);
  a->gated = step->activation && step->activation->inputs[1];
  a->has_residual = step->residual != NULL;
  if (step->residual) {
    squall_value *const *operands = step->residual->inputs;
    const squall_value *other = operands[operands[0]->buffer == step->residual[-1].output->buffer];
    a->residual = sq_operand_of(other);
    a->residual_stride = sq_stride_of(other);
  }
}

// Returns a bit for each layout.
static unsigned set_weights(sq_product_arguments *a, stack s) {
  sq_operand *const weights[SQ_MAX_STACK] = {&a->weights0, &a->weights1, &a->weights2};
  int *const layouts[SQ_MAX_STACK] = {&a->layout0, &a->layout1, &a->layout2};
  int *const rows[SQ_MAX_STACK] = {&a->rows0, &a->rows1, &a->rows2};
  unsigned used = 0;
  for (size_t i = 0; i < SQ_MAX_STACK; i++) {
    // An absent weight repeats the first's layout, so that a kernel with one layout has nothing to choose.
    const squall_value *weight = s.weights[i < s.count ? i : 0];
    *weights[i] = panels_of(weight);
    *layouts[i] = sq_layout_of(weight->buffer->type);
    *rows[i] = i < s.count ? (int)weight->buffer->rows : 0;
    used |= 1U << *layouts[i];
  }
  a->quantized = sq_layout_is_quantized(a->layout0);
  return used;
}

// The cost of `outputs` columns of a product, with a weight of this type.
static sq_cost part_cost(squall_type type, int64_t outputs, int64_t columns) {
  return (sq_cost){.bytes = (double)outputs * (double)sq_type_bytes(type, columns),
                   .row_bytes = (double)(outputs + columns) * sizeof(float),
                   .row_operations = 2 * (double)outputs * (double)columns,
                   .integer = sq_type_is_quantized(type)};
}

static int band_count(const sq_product_arguments *a, int height) {
  const int64_t first = sq_divide_up(a->rows0, height);
  return (int)(a->gated ? first : first + sq_divide_up(a->rows1, height) + sq_divide_up(a->rows2, height));
}

static void lower_product(sq_lowering *l, stack s, int64_t capacity) {
  const sq_step *step = l->step;
  const squall_value *x = step->tasks[0].inputs[0];
  const bool gpu = l->target->gpu_shape;
  sq_product_arguments a = {.columns = (int)x->columns,
                            .out = result_at(step, s.column),
                            .out_stride = sq_stride_of(step->tasks[step->count - 1].output)};
  sq_launch launch = {.layouts = set_weights(&a, s)};
  set_epilogue(&a, step);
  if (s.count < step->main->input_count - 1) launch.cost = part_cost(s.weights[0]->buffer->type, a.rows0, a.columns);
  const int64_t row_bytes = (int64_t)sq_chunk_count(a.columns) * sq_prepared_bytes(a.quantized);

  if (capacity == 1) {
    a.x = sq_operand_of(x);
    SQ_SET_NORM(a, step->norm);
    a.tiles = band_count(&a, gpu ? SQ_PANEL_ROWS : 2 * l->target->lanes);
    a.groups = gpu ? a.tiles : (int)sq_min(a.tiles, (int64_t)SHARES_PER_THREAD * l->target->threads);
    if (!gpu) a.prepared = sq_workspace(l, a.groups * row_bytes);
    launch.kernel = SQ_KERNEL_matvec;
    launch.across = a.groups;
  } else {
    a.prepared = sq_workspace(l, sq_round_up(capacity, SQ_TILE_TOKENS) * row_bytes);
    sq_prepare_arguments prepare = {.x = sq_operand_of(x),
                                    .prepared = a.prepared,
                                    .quantized = a.quantized,
                                    .x_stride = sq_stride_of(x),
                                    .columns = a.columns};
    SQ_SET_NORM(prepare, step->norm);
    sq_emit_kernel(l,
                   (sq_launch){.kernel = SQ_KERNEL_prepare,
                               .across = SQ_TILE_TOKENS,
                               .group_rows = SQ_TILE_TOKENS,
                               .cost.row_bytes = (double)(x->columns * (int64_t)sizeof(float) + row_bytes)},
                   &prepare);
    launch.kernel = SQ_KERNEL_matmul;
    launch.across = band_count(&a, gpu ? SQ_GPU_MATMUL_ROWS : SQ_CPU_MATMUL_ROWS);
    launch.group_rows = gpu ? SQ_GPU_MATMUL_TOKENS : SQ_CPU_MATMUL_TOKENS;
  }
  sq_emit_kernel(l, launch, &a);
}

// Weights are stored once, in panels, so the library gets them unpacked, a slab of rows at a time.
static void lower_gemm(sq_lowering *l, const squall_value *weight, int64_t column) {
  const squall_value *x = l->step->main->inputs[0];
  const sq_buffer *matrix = weight->buffer;
  const int64_t row_bytes = x->columns * (int64_t)sizeof(float);
  const int64_t slab_rows = sq_min(sq_round_up(sq_divide_up(GEMM_SLAB_BYTES, row_bytes), SQ_PANEL_ROWS), matrix->rows);
  const sq_operand slab = sq_workspace(l, slab_rows * row_bytes);
  for (int64_t row = 0; row < matrix->rows; row += slab_rows) {
    const int64_t count = sq_min(slab_rows, matrix->rows - row);
    sq_gather_arguments unpack = {.table = panels_of(weight),
                                  .out = slab,
                                  .layout = sq_layout_of(matrix->type),
                                  .columns = (int)x->columns,
                                  .table_rows = (int)count};
    unpack.table.offset = (size_t)(row / SQ_PANEL_ROWS) * sq_panel_bytes(matrix);
    sq_emit_kernel(l,
                   (sq_launch){.kernel = SQ_KERNEL_gather,
                               .rows = count,
                               .cost.row_bytes = (double)(sq_buffer_bytes(matrix, 1) + (size_t)row_bytes)},
                   &unpack);

    sq_operand operands[] = {sq_operand_of(x), slab, result_at(l->step, column + row)};
    operands[2].written = true;
    sq_emit(l, (sq_launch){.kind = SQ_LAUNCH_GEMM,
                           .cost = part_cost(SQUALL_F32, count, x->columns),
                           .operands = operands,
                           .operand_count = SQ_COUNT(operands),
                           .gemm = {(size_t)count, (size_t)x->columns, (size_t)x->buffer->columns,
                                    (size_t)l->step->main->output->columns}});
  }
}

void sq_lower_matmul(sq_lowering *l) {
  const sq_task *task = l->step->main;
  const int64_t capacity = sq_capacity(task->output->buffer, l->capacities);
  const stack all = {task->inputs + 1, task->input_count - 1, 0};
  const size_t quantized = sq_quantized_weights(task);
  const bool library = l->target->library_gemm && capacity > 1;
  if (quantized == all.count || (quantized == 0 && !library)) {
    lower_product(l, all, capacity);
    return;
  }
  // Fusion leaves such a matmul alone, so each weight can go its own way.
  for (stack one = {all.weights, 1, 0}; one.weights < all.weights + all.count; one.weights++) {
    const sq_buffer *matrix = one.weights[0]->buffer;
    if (library && !sq_type_is_quantized(matrix->type))
      lower_gemm(l, one.weights[0], one.column);
    else
      lower_product(l, one, capacity);
    one.column += matrix->rows;
  }
}
