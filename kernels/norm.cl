// RMS norm and LayerNorm, where no other kernel takes them in. Grid: (group of columns, row).
#include "kernels/normalize.cl"

INLINE void norm(const norm_arguments *a, shared_space float *shared, int group, int row) {
  const int first = group * a->group;
  const global float *x = a->x + (size_t)row * a->x_stride + first;
  global float *out = a->out + (size_t)row * a->columns + first;
  const normalizer n = NORMALIZER(a, x, first, a->group, shared);
  FOR_COLUMNS(i, a->group) store_some(out + i, normalized(n, x, i, a->group), a->group - i);
}

KERNEL(norm, norm, NORM, REDUCE_FLOATS)
