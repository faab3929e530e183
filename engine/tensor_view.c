// Transforms only choose and reorder rows and columns, so they come down to a list of stored indices for each axis.
#include "engine/tensor_view.h"

#include "base/numbers.h"
#include "models/formats.h"
#include "taskgraph/graph.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHAPE_BYTES = SQ_MAX_RANK * 24, MAX_BLOCK = 256, TILE_ROWS = 32, MXFP4_VALUES = 32 };

static const char *shape_text(const sq_tensor *tensor, char *text) {
  int size = 0;
  for (int i = 0; i < tensor->rank; i++) size += sprintf(text + size, "%s%" PRId64, i ? ", " : "", tensor->shape[i]);
  text[size] = '\0';
  return text;
}

static squall_status *fail_shape(const sq_tensor_view *view, const sq_tensor *stored) {
  char ours[SHAPE_BYTES], theirs[SHAPE_BYTES];
  const bool renamed = strcmp(stored->name, view->tensor.name) != 0;
  return sq_fail(SQUALL_BAD_FILE, "the tensor %s has the shape [%s], and the metadata calls for [%s]%s%s", stored->name,
                 shape_text(stored, theirs), shape_text(&view->tensor, ours), renamed ? " as " : "",
                 renamed ? view->tensor.name : "");
}

// Sizes of 1 at the front do not count: GGUF writers drop them, and some checkpoints add them.
static int64_t size_from_back(const sq_tensor *tensor, int back) {
  return back <= tensor->rank ? tensor->shape[tensor->rank - back] : 1;
}

static bool has_shape(const sq_tensor *tensor, const sq_tensor *wanted) {
  for (int back = 1; back <= SQ_MAX_RANK; back++)
    if (size_from_back(tensor, back) != size_from_back(wanted, back)) return false;
  return true;
}

static int64_t matrix_count(const sq_tensor_view *view) {
  return size_from_back(&view->tensor, view->is_vector ? 2 : 3);
}

// A stack of matrices may be stored with its own axis, or as one tall matrix. A vector counts as a column.
static bool measure_matrices(sq_tensor_view *view) {
  const sq_tensor *part = view->parts[0];
  const int64_t count = view->part_count > 1 ? 1 : matrix_count(view); // in each part

  sq_tensor stored = *part;
  if (view->scales) { // [..., blocks, 16] and [..., blocks]
    stored.rank--;
    if (stored.rank < 2 || sq_tensor_columns(part) != MXFP4_VALUES / 2 || !has_shape(view->scales, &stored) ||
        sq_type(part->type)->block_bytes != 1 || view->scales->type != part->type)
      return false;
    stored.shape[stored.rank - 1] *= MXFP4_VALUES;
  }
  if (view->is_vector && stored.rank == 3 && stored.shape[1] == 1) // a depthwise convolution's [columns, 1, taps]
    stored.shape[1] = stored.shape[--stored.rank];
  const int back = view->is_vector ? 1 : 2; // of the rows
  const int64_t stacked = size_from_back(&stored, back + 1), rows = stacked * size_from_back(&stored, back);
  view->stored_rows = rows / count;
  view->stored_columns = view->is_vector ? 1 : size_from_back(&stored, 1);
  return (stacked == 1 || stacked == count) && rows % count == 0 && stored.rank <= back + 1 &&
         view->stored_rows <= SQ_MAX_DIMENSION && view->stored_columns <= SQ_MAX_DIMENSION;
}

// The rows that a transform makes of `size`, or 0 if it cannot apply.
static int64_t rows_after(squall_transform transform, int64_t size, int64_t wanted, sq_head_sizes s) {
  switch (transform) {
  case SQUALL_FIRST_ROWS:
  case SQUALL_LAST_ROWS: return wanted <= size ? wanted : 0;
  case SQUALL_EVEN_ROWS:
  case SQUALL_ODD_ROWS: return size % 2 ? 0 : size / 2;
  case SQUALL_INTERLEAVE_ROPE: return size % s.head_size || s.rope_size > s.head_size ? 0 : size;
  case SQUALL_REGROUP_QKV: return s.heads % s.key_heads || size % (s.heads + 2 * s.key_heads) ? 0 : size;
  default: return 0;
  }
}

static int64_t regrouped_row(int64_t row, int64_t size, sq_head_sizes s) {
  const int64_t head_size = size / (s.heads + 2 * s.key_heads), queries = s.heads / s.key_heads;
  const int64_t head = row / head_size, later = head - s.heads; // counts the keys, and then the values
  const int64_t group = later < 0 ? head / queries : later % s.key_heads;
  const int64_t place = later < 0 ? head % queries : queries + later / s.key_heads;
  return (group * (queries + 2) + place) * head_size + row % head_size;
}

// Which of `size` rows becomes `row`, of `kept`.
static int64_t row_before(squall_transform transform, int64_t row, int64_t size, int64_t kept, sq_head_sizes s) {
  switch (transform) {
  case SQUALL_LAST_ROWS: return size - kept + row;
  case SQUALL_EVEN_ROWS: return 2 * row;
  case SQUALL_ODD_ROWS: return 2 * row + 1;
  case SQUALL_REGROUP_QKV: return regrouped_row(row, size, s);
  case SQUALL_INTERLEAVE_ROPE: {
    const int64_t i = row % s.head_size;
    return i < s.rope_size ? row - i + i / 2 + i % 2 * (s.rope_size / 2) : row;
  }
  default: return row;
  }
}

static int64_t stored_index(const sq_axis *axis, int64_t i) { return axis->indices ? axis->indices[i] : i; }

static squall_status *choose_rows(sq_tensor_view *view, squall_transform transform, int64_t wanted, sq_head_sizes sizes,
                                  sq_arena *arena) {
  const sq_axis before = view->rows;
  const int64_t kept = rows_after(transform, before.size, wanted, sizes);
  if (!kept) return fail_shape(view, view->parts[0]);
  int32_t *indices = SQ_NEW(arena, int32_t, (size_t)kept);
  if (!indices) return sq_out_of_memory();
  for (int64_t row = 0; row < kept; row++)
    indices[row] = (int32_t)stored_index(&before, row_before(transform, row, before.size, kept, sizes));
  view->rows = (sq_axis){kept, indices};
  return NULL;
}

static squall_status *order_axis(sq_tensor_view *view, sq_axis *axis, sq_arena *arena) {
  const sq_axis *order = view->order;
  if (!order) return sq_fail(SQUALL_INVALID_ARGUMENT, "the planner gives no order for %s", view->tensor.name);
  int32_t *indices = SQ_NEW(arena, int32_t, (size_t)order->size);
  if (!indices) return sq_out_of_memory();
  for (int64_t i = 0; i < order->size; i++) {
    if (order->indices[i] < 0 || order->indices[i] >= axis->size) return fail_shape(view, view->parts[0]);
    indices[i] = (int32_t)stored_index(axis, order->indices[i]);
  }
  *axis = (sq_axis){order->size, indices};
  return NULL;
}

static sq_axis *ordered_axis(sq_tensor_view *view, squall_transform transform) {
  if (transform == SQUALL_ORDER_COLUMNS) return &view->columns;
  return view->is_vector && view->tensor.rank == 2 ? &view->vectors : &view->rows;
}

static squall_status *apply(sq_tensor_view *view, const squall_transform *transforms, sq_head_sizes sizes,
                            sq_arena *arena) {
  // A bias has no second axis, and MXFP4's blocks always run along the inputs.
  const bool may_transpose = !view->is_vector && !view->scales;
  const int64_t rows = size_from_back(&view->tensor, view->is_vector ? 1 : 2);
  const int64_t columns = view->is_vector ? 1 : sq_tensor_columns(&view->tensor);
  int count = 0, transposes = 0; // those still to come
  for (; count < SQUALL_MAX_TRANSFORMS && transforms[count]; count++)
    transposes += may_transpose && transforms[count] == SQUALL_TRANSPOSE;
  if (transposes > 1) return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is transposed twice", view->tensor.name);

  view->rows = (sq_axis){view->stored_rows};
  view->columns = (sq_axis){view->stored_columns};
  view->vectors = (sq_axis){matrix_count(view)};
  for (int i = 0; i < count; i++) {
    if (transforms[i] == SQUALL_ADD_ONE) {
      if (!view->is_vector) return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot add 1 to the matrix %s", view->tensor.name);
      view->plus_one = true;
    } else if (transforms[i] == SQUALL_MINUS_EXP) {
      if (!view->is_vector)
        return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot take the exponential of the matrix %s", view->tensor.name);
      view->minus_exp = true;
    } else if (transforms[i] == SQUALL_ORDER_ROWS || transforms[i] == SQUALL_ORDER_COLUMNS) {
      SQ_TRY(order_axis(view, ordered_axis(view, transforms[i]), arena));
    } else if (transforms[i] != SQUALL_TRANSPOSE) {
      SQ_TRY(choose_rows(view, transforms[i], transposes ? columns : rows, sizes, arena));
    } else if (may_transpose) {
      const sq_axis swapped = view->rows;
      view->rows = view->columns;
      view->columns = swapped;
      view->transposed = true;
      transposes--;
    }
  }
  const bool fits =
      view->rows.size == rows && view->columns.size == columns && view->vectors.size == matrix_count(view);
  return fits ? NULL : fail_shape(view, view->parts[0]);
}

static squall_status *check_parts(const sq_tensor_view *view, const sq_type_info *type) {
  const sq_tensor *first = view->parts[0];
  for (size_t i = 1; i < view->part_count; i++)
    if (view->parts[i]->type != first->type || !has_shape(view->parts[i], first))
      return sq_fail(SQUALL_BAD_FILE, "the tensors %s and %s must have the same shape and type", first->name,
                     view->parts[i]->name);
  if (!type->decode)
    return sq_fail(SQUALL_UNSUPPORTED,
                   "the tensor %s has the type %s, which is not supported; try a file of another type, such as Q4_K_M",
                   first->name, type->name);
  return NULL;
}

squall_status *sq_view_resolve(sq_tensor_view *view, const squall_transform *transforms, sq_head_sizes sizes,
                               sq_arena *arena) {
  const sq_tensor *first = view->parts[0];
  squall_transform settled[SQUALL_MAX_TRANSFORMS + 1] = {SQUALL_TRANSPOSE};
  if (transforms[0] == SQUALL_TRANSPOSE_TO_FIT) {
    for (int i = 1; i < SQUALL_MAX_TRANSFORMS && transforms[i]; i++) settled[i] = transforms[i];
    transforms = settled + (sq_tensor_columns(first) == sq_tensor_columns(&view->tensor));
  }
  const sq_type_info *type = sq_type(view->scales ? SQUALL_MXFP4 : first->type);
  SQ_TRY(check_parts(view, type));
  view->tensor.type = type->type;
  const bool reshaped = view->is_vector && view->tensor.rank == 2 && !has_shape(first, &view->tensor);
  const bool tall = view->tensor.rank == 3 && first->rank == 2 && !has_shape(first, &view->tensor); // DBRX's stacks
  if (!transforms[0] && !view->scales && view->part_count == 1 && !reshaped && !tall && !view->factors) {
    if (!has_shape(first, &view->tensor)) return fail_shape(view, first);
    view->tensor.data = first->data;
  } else {
    if (!measure_matrices(view)) return fail_shape(view, first);
    if ((view->is_vector || view->factors) && type->block_size > 1)
      return sq_fail(SQUALL_UNSUPPORTED, "the tensor %s must hold floats, and not %s", first->name, type->name);
    SQ_TRY(apply(view, transforms, sizes, arena));
    if (view->columns.indices && !view->transposed && (type->block_size > 1 || view->factors))
      return sq_fail(SQUALL_UNSUPPORTED, "the columns of %s cannot be put in order", first->name);
    if (view->factors && view->transposed)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "%s cannot be both scaled and transposed", view->tensor.name);
    if (view->factors && type->type != SQUALL_F32) view->tensor.type = SQUALL_F16;
    if (view->is_vector) view->tensor.type = SQUALL_F32;
    if (view->transposed && type->block_size > 1) view->tensor.type = SQUALL_F16;
  }
  return sq_tensor_measure(&view->tensor);
}

squall_status *sq_view_extend(sq_tensor_view *view, int64_t rows, sq_arena *arena) {
  const int64_t before = view->tensor.shape[0];
  if (rows <= before) return NULL;
  if (view->tensor.data) {
    view->rows = (sq_axis){view->stored_rows = before};
    view->columns = (sq_axis){view->stored_columns = view->tensor.shape[1]};
    view->tensor.data = NULL;
  }
  int32_t *indices = SQ_NEW(arena, int32_t, (size_t)rows);
  if (!indices) return sq_out_of_memory();
  for (int64_t row = 0; row < rows; row++) indices[row] = (int32_t)stored_index(&view->rows, row < before ? row : 0);
  view->rows = (sq_axis){view->tensor.shape[0] = rows, indices};
  return sq_tensor_measure(&view->tensor);
}

// One stored matrix.
typedef struct {
  const sq_type_info *type;
  const uint8_t *data, *scales;
  size_t row_bytes;
} matrix;

static matrix matrix_at(const sq_tensor_view *view, int64_t index) {
  index = stored_index(&view->vectors, index);
  const sq_tensor *part = view->parts[view->part_count > 1 ? index : 0];
  const size_t rows_before = view->part_count > 1 ? 0 : (size_t)(index * view->stored_rows);
  const size_t row_bytes = sq_type_bytes(part->type, view->stored_columns / (view->scales ? 2 : 1));
  const size_t blocks_before = rows_before * (size_t)(view->stored_columns / MXFP4_VALUES);
  return (matrix){sq_type(part->type), (const uint8_t *)part->data + rows_before * row_bytes,
                  view->scales ? (const uint8_t *)view->scales->data + blocks_before : NULL, row_bytes};
}

static float factor_of(const sq_tensor_view *view, int64_t row) {
  float factor = 1;
  for (const sq_row_factor *f = view->factors; f && f->first <= row; f = f->later) factor = f->factor;
  return factor;
}

static void read_scaled(const sq_tensor_view *view, const sq_type_info *type, const uint8_t *stored, float factor,
                        uint8_t *to) {
  float block[MAX_BLOCK];
  for (int64_t first = 0; first < view->columns.size; first += MAX_BLOCK) {
    const size_t count = (size_t)sq_min(MAX_BLOCK, view->columns.size - first);
    type->decode(stored + sq_type_bytes(type->type, first), block, count);
    for (size_t i = 0; i < count; i++) block[i] *= factor;
    sq_type(view->tensor.type)->encode(block, to + sq_type_bytes(view->tensor.type, first), count);
  }
}

static void read_vector(const sq_tensor_view *view, const matrix *from, float *values) {
  for (int64_t i = 0; i < view->rows.size; i++) {
    from->type->decode(from->data + (size_t)stored_index(&view->rows, i) * from->row_bytes, &values[i], 1);
    if (view->plus_one) values[i] += 1;
    if (view->minus_exp) values[i] = -expf(values[i]);
    values[i] *= factor_of(view, i);
  }
}

// Hugging Face packs neighbours in a byte. GGUF puts the scale first, and packs value i with value i + 16.
static void pack_mxfp4(const uint8_t *nibbles, const uint8_t *scales, int64_t blocks, uint8_t *to) {
  enum { HALF = MXFP4_VALUES / 2 };
  for (int64_t block = 0; block < blocks; block++, nibbles += HALF) {
    *to++ = scales[block];
    for (int i = 0; i < HALF / 2; i++) {
      *to++ = (uint8_t)((nibbles[i] & 15) | nibbles[i + HALF / 2] << 4);
      *to++ = (uint8_t)(nibbles[i] >> 4 | (nibbles[i + HALF / 2] & 0xf0));
    }
  }
}

static void read_in_order(const sq_axis *columns, size_t value_bytes, const uint8_t *stored, uint8_t *to) {
  for (int64_t first = 0, end; first < columns->size; first = end) {
    for (end = first + 1; end < columns->size && columns->indices[end] == columns->indices[end - 1] + 1;) end++;
    memcpy(to + (size_t)first * value_bytes, stored + (size_t)columns->indices[first] * value_bytes,
           (size_t)(end - first) * value_bytes);
  }
}

static void read_rows(const sq_tensor_view *view, const matrix *from, int64_t first, int64_t count, uint8_t *to) {
  const size_t row_bytes = sq_type_bytes(view->tensor.type, view->columns.size);
  const int64_t blocks = view->columns.size / MXFP4_VALUES;
  for (int64_t row = first; row < first + count; row++, to += row_bytes) {
    const int64_t index = stored_index(&view->rows, row);
    const uint8_t *stored = from->data + (size_t)index * from->row_bytes;
    if (from->scales)
      pack_mxfp4(stored, from->scales + index * blocks, blocks, to);
    else if (view->factors)
      read_scaled(view, from->type, stored, factor_of(view, row), to);
    else if (view->columns.indices)
      read_in_order(&view->columns, sq_type_bytes(from->type->type, 1), stored, to);
    else
      memcpy(to, stored, row_bytes);
  }
}

// Reads part of a stored row into a column. A quantised row is decoded a block at a time, and becomes F16.
static void read_column(const sq_tensor_view *view, const sq_type_info *type, const uint8_t *stored, int64_t first,
                        int64_t count, uint8_t *to) {
  const size_t stride = (size_t)view->columns.size * (type->type == SQUALL_F32 ? 4 : 2);
  float block[MAX_BLOCK];
  for (int64_t row = first, decoded = -1; row < first + count; row++, to += stride) {
    const int64_t index = stored_index(&view->rows, row);
    if (type->type == SQUALL_F32) {
      memcpy(to, stored + 4 * index, 4);
    } else if (type->block_size == 1) {
      memcpy(to, stored + 2 * index, 2);
    } else {
      if (decoded != index / type->block_size) {
        decoded = index / type->block_size;
        type->decode(stored + decoded * type->block_bytes, block, (size_t)type->block_size);
      }
      const uint16_t half = sq_float_to_half(block[index % type->block_size]);
      memcpy(to, &half, 2);
    }
  }
}

static void read_transposed(const sq_tensor_view *view, const matrix *from, int64_t first, int64_t count, uint8_t *to) {
  const size_t value_bytes = sq_type_bytes(view->tensor.type, 1);
  for (int64_t tile = 0; tile < count; tile += TILE_ROWS)
    for (int64_t column = 0; column < view->columns.size; column++)
      read_column(view, from->type, from->data + (size_t)stored_index(&view->columns, column) * from->row_bytes,
                  first + tile, sq_min(TILE_ROWS, count - tile),
                  to + (size_t)(tile * view->columns.size + column) * value_bytes);
}

void sq_view_read(const sq_tensor_view *view, int64_t first, int64_t count, void *rows) {
  const size_t row_bytes = sq_type_bytes(view->tensor.type, sq_tensor_columns(&view->tensor));
  if (view->tensor.data) {
    const char *stored = (const char *)view->tensor.data + (size_t)first * row_bytes;
    memcpy(rows, stored, (size_t)count * row_bytes);
    if (view->part_count) sq_file_release(stored, (size_t)count * row_bytes);
    return;
  }
  if (!view->part_count) {
    memset(rows, 0, (size_t)count * row_bytes);
    return;
  }
  const int64_t each = view->is_vector ? 1 : view->rows.size;
  for (int64_t row = first, run; row < first + count; row += run) {
    const matrix from = matrix_at(view, row / each);
    void *to = (char *)rows + (size_t)(row - first) * row_bytes;
    run = sq_min(each - row % each, first + count - row);
    if (view->is_vector)
      read_vector(view, &from, to);
    else
      (view->transposed ? read_transposed : read_rows)(view, &from, row % each, run, to);
    if ((row + run) % each == 0) sq_file_release(from.data, (size_t)view->stored_rows * from.row_bytes);
  }
}

squall_status *sq_view_read_floats(const sq_tensor_view *view, int64_t first, int64_t count, float *values) {
  const int64_t total = count * sq_tensor_columns(&view->tensor);
  void *rows = malloc(sq_type_bytes(view->tensor.type, total));
  if (!rows) return sq_out_of_memory();
  sq_view_read(view, first, count, rows);
  sq_type(view->tensor.type)->decode(rows, values, (size_t)total);
  free(rows);
  return NULL;
}
