// Row gather, from plain rows or from any weight layout. A launch has one piece of a split table.
// Grid: (1, row).
#include "kernels/weights.cl"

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
  } else {
    const strip s = strip_at(a->layout, a->table, a->columns, index - index % LANES);
    for (int i = MEMBER; i < a->columns; i += GROUP) out[i] = lane_of(column_of(a->layout, s, i), index % LANES);
  }
}

KERNEL(gather, gather, GATHER, 1)
