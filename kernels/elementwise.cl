// Sums, products, limits and activations, where no matmul takes them in. Grid: (span of columns, row).
#include "kernels/activation.cl"

INLINE void elementwise(const elementwise_arguments *a, shared_space float *shared, int span, int row) {
  const int first = span * SQ_ELEMENTWISE_COLUMNS, count = smaller(a->columns - first, SQ_ELEMENTWISE_COLUMNS);
  const global float *x = a->x + (size_t)row * a->x_stride + first;
  const global float *other = a->other + (size_t)row * a->other_stride;
  global float *out = a->out + (size_t)row * a->columns + first;
  FOR_COLUMNS(i, count) {
    vfloat v = load_some(x + i, count - i);
    const vfloat w =
        a->other_columns == 1 ? splat(*other) : load_some(other + first + i, a->other_columns ? count - i : 0);
    switch (a->operation) {
    case SQ_ADDS: v += w; break;
    case SQ_MULTIPLIES: v *= w; break;
    case SQ_SCALES: v *= a->number; break;
    case SQ_CLAMPS: v = clamped(v, a->number); break;
    case SQ_SOFT_CAPS: v = soft_capped(v, a->number); break;
    default: v = activated(a->activation, v) * (a->operation == SQ_GATES ? gated_operand(a->activation, w) : splat(1));
    }
    store_some(out + i, v, count - i);
  }
}

KERNEL(elementwise, elementwise, ELEMENTWISE, 1)
