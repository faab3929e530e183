// Rope and the cache store, where no matmul takes them in. Grid: (a head in the GPU shape, or all of them; token).
#include "kernels/heads.cl"

INLINE void rope(const rope_arguments *a, shared_space float *shared, int head, int token) {
  const int end = GPU_SHAPE ? head + 1 : a->heads, queries = a->heads - a->key_heads;
  finish_heads(a, shared, token, head, end);
  if (a->stores) store_values(a, token, larger(head - queries, 0), end - queries);
}

KERNEL(rope, rope, ROPE, REDUCE_FLOATS)
