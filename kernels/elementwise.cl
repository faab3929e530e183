// Sums, products, limits and activations, where no matmul takes them in. Grid: (span of columns, row).
#include "kernels/activation.cl"

INLINE void elementwise(const elementwise_arguments *a, shared_space float *shared, int span, int row) {
  const int first = span * SQ_ELEMENTWISE_COLUMNS, count = smaller(a->columns - first, SQ_ELEMENTWISE_COLUMNS);
  const global float *x = a->x + (size_t)row * a->x_stride + first;
  const global float *other = a->other + (size_t)row * a->other_stride;
  global float *out = a->out + (size_t)row * a->columns + first;
  FOR_COLUMNS(i, count) {
    vfloat v = load_some(x + i, count - i);
    vfloat w = load_some(other + first + i, a->other_columns > 1 ? count - i : 0);
    if (a->other_columns == 1) w = splat(*other);
    switch (a->operation) {
    case SQ_ADDS: v += w; break;
    case SQ_MULTIPLIES: v *= w; break;
    case SQ_SCALES: v *= a->number; break;
    case SQ_CLAMPS: v = clamped(v, a->number); break;
    case SQ_SOFT_CAPS: v = soft_capped(v, a->number); break;
    default: v = activated(a->activation, v);
    }
    if (a->operation == SQ_GATES) v *= gated_operand(a->activation, w);
    store_some(out + i, v, count - i);
  }
}

KERNEL(elementwise, elementwise, ELEMENTWISE, 1)
