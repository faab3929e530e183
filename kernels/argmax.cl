// The first column that holds a row's largest value, or -1 if a value is not finite. Grid: (1, row).
#include "kernels/kernel.cl"

// Columns become floats that fall as the columns rise, so that a maximum finds the first.
enum { FIRST_COLUMN_BITS = 0x7f000000 };

INLINE void argmax(const argmax_arguments *a, shared_space float *shared, int x, int row) {
  const global float *values = a->x + (size_t)row * a->x_stride;
  const vint numbers = bits_of(lane_numbers() + ROUNDER) & 255;
  vfloat best = splat(-INFINITY), ranks = splat(0), poison = splat(0);
  FOR_COLUMNS(i, a->columns) {
    const vfloat v = load_some(values + i, a->columns - i);
    const vint better = (v > best) & (numbers < a->columns - i);
    best = blend(better, v, best);
    ranks = blend(better, from_bits(FIRST_COLUMN_BITS - i - numbers), ranks);
    poison += v - v; // NOLINT(misc-redundant-expression): NaN for an infinity or a NaN
  }
  const float largest = group_max(max_lanes(best), shared);
  const float rank = group_max(max_lanes(blend(best == largest, ranks, splat(0))), shared);
  const bool finite = group_sum(sum_lanes(poison), shared) == 0;
  if (MEMBER == 0) a->out[row] = finite ? FIRST_COLUMN_BITS - as_int(rank) : -1;
}

KERNEL(argmax, argmax, ARGMAX, REDUCE_FLOATS)
