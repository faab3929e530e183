// Joins attention over parts of the cache: each part's result counts by its share of the softmax. Grid: (head, token).
#include "kernels/kernel.cl"

INLINE void merge(const merge_arguments *a, shared_space float *shared, int head, int token) {
  const size_t place = (size_t)token * a->heads + head, stride = a->value_size + 1;
  const global float *parts = a->attended + place * a->parts * stride;
  float largest = -FLT_MAX;
  for (int part = 0; part < a->parts; part++) largest = combine(parts[part * stride + a->value_size], largest, true);
  FOR_COLUMNS(i, a->value_size) {
    vfloat sums = splat(0), total = splat(0);
    for (int part = 0; part < a->parts; part++) {
      const vfloat weight = vexp(splat(parts[part * stride + a->value_size] - largest));
      sums += load_some(parts + part * stride + i, a->value_size - i) * weight;
      total += weight;
    }
    store_some(a->out + place * a->value_size + i, blend(total == 0.F, splat(0), sums / total), a->value_size - i);
  }
}

KERNEL(merge, merge, MERGE, 1)
