// Weighted sums of the parts of a row, and a residual. Grid: (span of a part's columns, part of the result; row).
#include "kernels/kernel.cl"

INLINE void mix_parts(const mix_arguments *a, shared_space float *shared, int group, int row) {
  const int spans = (a->part_columns + SQ_ELEMENTWISE_COLUMNS - 1) / SQ_ELEMENTWISE_COLUMNS, result = group / spans;
  const int first = group % spans * SQ_ELEMENTWISE_COLUMNS,
            count = smaller(a->part_columns - first, SQ_ELEMENTWISE_COLUMNS);
  const size_t column = (size_t)result * a->part_columns + first;
  const global float *x = a->x + (size_t)row * a->x_stride + first;
  const global float *weights = a->weights + (size_t)row * a->weights_stride + (size_t)result * a->parts;
  FOR_COLUMNS(i, count) {
    vfloat sums =
        load_some(a->residual + (size_t)row * a->residual_stride + column + i, a->has_residual ? count - i : 0);
    for (int part = 0; part < a->parts; part++)
      sums += weights[part] * load_some(x + (size_t)part * a->part_columns + i, count - i);
    store_some(a->out + (size_t)row * a->columns + column + i, sums, count - i);
  }
}

KERNEL(mix_parts, mix, MIX, 1)
