// What happens to heads between the QKV matmul and attention: a norm, rope, and the cache store, each optional.
// The last `key_heads` heads are keys, and every head has `key_size` columns. Grid: (`group_heads` heads, token).
#include "kernels/cache.cl"
#include "kernels/normalize.cl"

// Each member keeps the cosines and sines of its own pairs.
enum { MEMBER_PAIRS = SQ_HEAD_LIMIT / 2 / GROUP };

INLINE void rope(const rope_arguments *a, shared_space float *shared, int group, int token) {
  float cosines[MEMBER_PAIRS], sines[MEMBER_PAIRS];
  for (int pair = MEMBER; pair < a->pairs; pair += GROUP) {
    const float angle = (float)a->positions[token] * a->frequencies[pair];
    cosines[pair / GROUP] = cos(angle) * a->magnitude;
    sines[pair / GROUP] = sin(angle) * a->magnitude;
  }

  for (int head = group * a->group_heads; head < (group + 1) * a->group_heads; head++) {
    const int first = head * a->key_size, key_head = head - (a->heads - a->key_heads);
    const global float *x = a->x + (size_t)token * a->x_stride + first;
    global float *out = a->out + (size_t)token * a->heads * a->key_size + first;
    const normalizer n = NORMALIZER(a, x, first, a->key_size, shared);

    global ushort *key = a->cache;
    const bool stores = a->stores && key_head >= 0;
    if (stores) {
      const cached_head h = CACHED_HEAD(a, token, key_head);
      const global float *from = a->values + (size_t)token * a->values_stride + (size_t)key_head * a->value_size;
      global ushort *value = value_of(h, INDEX_OF(a, token));
      for (int i = MEMBER; i < a->value_size; i += GROUP) store_half(value + i, from[i]);
      key = key_of(h, INDEX_OF(a, token));
    }

    for (int pair = MEMBER; pair < a->pairs; pair += GROUP) {
      const int i = a->adjacent ? 2 * pair : pair, j = i + (a->adjacent ? 1 : a->pairs);
      const float u = normalized_one(n, x, i), v = normalized_one(n, x, j);
      const float cosine = cosines[pair / GROUP], sine = sines[pair / GROUP];
      const float turned_u = u * cosine - v * sine, turned_v = u * sine + v * cosine;
      out[i] = turned_u;
      out[j] = turned_v;
      if (stores) store_half(key + (size_t)i * SQ_PAGE, turned_u);
      if (stores) store_half(key + (size_t)j * SQ_PAGE, turned_v);
    }
    for (int i = 2 * a->pairs + MEMBER; i < a->key_size; i += GROUP) {
      const float u = normalized_one(n, x, i);
      if (a->rotates) out[i] = u;
      if (stores) store_half(key + (size_t)i * SQ_PAGE, u);
    }
  }
}

KERNEL(rope, rope, ROPE, REDUCE_FLOATS)
