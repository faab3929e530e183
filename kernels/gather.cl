// Row gather, from plain rows or from any weight layout. A launch has one piece of a split table.
// Grid: (1, row).
#undef LAYOUTS // the one layout is an argument
#define LAYOUTS (~0)
#include "kernels/weights.cl"

// Columns `first` to `first` + 3 of one row of a strip.
INLINE void gather_line(int layout, strip s, int lane, int first, global float *out) {
  const int chunk = first / SQ_CHUNK_COLUMNS, line = first % SQ_CHUNK_COLUMNS / 4;
  const vint levels = levels_of(layout, s, chunk, line);
  const vfloat scales = scales_of(layout, s, chunk, line), minimums = minimums_of(layout, s, chunk, line);
  UNROLL for (int i = 0; i < 4; i++) out[first + i] = lane_of(sq_weight(layout, levels, i, scales, minimums), lane);
}

INLINE void gather(const gather_arguments *a, shared_space float *shared, int x, int row) {
  int index = a->has_indices ? a->indices[row] : row;
  global float *out = a->out + (size_t)row * a->columns;
  if (index < 0 || index >= a->table_rows) {
    FOR_COLUMNS(i, a->columns) store_some(out + i, splat(NAN), a->columns - i);
    return;
  }
  index -= a->first_row;
  if (index < 0 || index >= a->piece_rows) return;
  if (a->layout == SQ_LAYOUT_ROWS) {
    const global float *from = (const global float *)a->table + (size_t)index * a->table_stride;
    FOR_COLUMNS(i, a->columns) store_some(out + i, load_some(from + i, a->columns - i), a->columns - i);
    return;
  }
  const strip s = strip_at(a->layout, a->table, a->columns, index - index % LANES);
  if (sq_layout_is_quantized(a->layout)) {
    for (int i = 4 * MEMBER; i < a->columns; i += 4 * GROUP) gather_line(a->layout, s, index % LANES, i, out);
  } else {
    for (int i = MEMBER; i < a->columns; i += GROUP) out[i] = lane_of(floats_of(a->layout, s, 0, i), index % LANES);
  }
}

KERNEL(gather, gather, GATHER, 1)
