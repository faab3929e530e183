// What happens to whole heads between the QKV matmul and attention: a norm, rope, and the cache store, each optional.
// The last `key_heads` heads are keys, and every head has `key_size` columns.
#pragma once
#include "kernels/cache.cl"
#include "kernels/normalize.cl"
#include "kernels/turn.cl"

INLINE void finish_heads(const rope_arguments *a, shared_space float *shared, int token, int first_head, int end_head) {
  // One member alone computes each rotation once for all its heads. A group has one head.
  rotation rotations[GPU_SHAPE ? 1 : SQ_HEAD_LIMIT / 2];
#define ROTATION(pair) rotation_by((float)a->positions[token] * a->frequencies[pair], a->magnitude)
  for (int pair = 0; !GPU_SHAPE && first_head < end_head && pair < a->pairs; pair++) rotations[pair] = ROTATION(pair);

  for (int head = first_head; head < end_head; head++) {
    const int first = head * a->key_size, key_head = head - (a->heads - a->key_heads);
    const global float *x = a->x + (size_t)token * a->x_stride + first;
    global float *out = a->turned + (size_t)token * a->heads * a->key_size + first;
    const normalizer n = NORMALIZER(a, x, first, a->key_size, shared);
    const cached_row key = OWN_KEY(a, token, a->stores ? key_head : -1);

    for (int pair = MEMBER; pair < a->pairs; pair += GROUP) {
      const int i = a->adjacent ? 2 * pair : pair, j = i + (a->adjacent ? 1 : a->pairs);
      turn_pair(GPU_SHAPE ? ROTATION(pair) : rotations[GPU_SHAPE ? 0 : pair], normalized_one(n, x, i),
                normalized_one(n, x, j), i, j, out, key);
    }
    for (int i = 2 * a->pairs + MEMBER; i < a->key_size; i += GROUP) {
      const float u = normalized_one(n, x, i);
      if (a->rotates) out[i] = u;
      store_element(key, i, u);
    }
#if GPU_SHAPE
    if (has_blocks(a->key_type)) barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    store_blocks(key, a->rotates ? out : x);
  }
}

INLINE void store_values(const rope_arguments *a, int token, int first_head, int end_head) {
  for (int head = first_head; head < end_head && !a->latent; head++) {
    const cached_head h = CACHED_HEAD(a, token, head);
    if (!has_page(h, INDEX_OF(a, token))) continue;
    const global float *from = a->values + (size_t)token * a->values_stride + (size_t)head * a->value_size;
    const cached_row value = value_of(h, INDEX_OF(a, token));
    if (!has_blocks(value.type)) FOR_SHARE(i, a->value_size) store_element(value, i, from[i]);
    store_blocks(value, from);
  }
}
