// Bias add, residual, activation and GLU, where no matmul takes them in. Grid: (span of columns, row).
#include "kernels/activation.cl"

INLINE void elementwise(const elementwise_arguments *a, shared_space float *shared, int span, int row) {
  const int first = span * SQ_ELEMENTWISE_COLUMNS, count = smaller(a->columns - first, SQ_ELEMENTWISE_COLUMNS);
  const global float *x = a->x + (size_t)row * a->x_stride + first;
  const global float *other = a->other + (size_t)row * a->other_stride + first;
  global float *out = a->out + (size_t)row * a->columns + first;
  FOR_COLUMNS(i, count) {
    vfloat v = activated(a->activation, load_some(x + i, count - i));
    if (a->multiplies) v *= load_some(other + i, count - i);
    if (a->adds) v += load_some(other + i, count - i);
    store_some(out + i, v, count - i);
  }
}

KERNEL(elementwise, elementwise, ELEMENTWISE, 1)
