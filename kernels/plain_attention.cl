// Attention the plain way, as a second opinion on the flash kernels: one pass finds a query's largest score, and
// another sums the values. Grid: (head, token).
#include "kernels/scores.cl"

enum { PLAIN_BLOCK = 256 };

INLINE float element_at(cached_row r, int column) {
  if (!has_blocks(r.type)) return float_at(r.type, r, column);
  const int block = column / CACHED_BLOCK, bytes = 4 * block_words(r.type), byte = column % bytes;
  const int bits = ((const global uchar *)block_word(r.type, r, block, byte / 4))[byte % 4];
  const int level =
      r.type == SQ_CACHE_Q8_0 ? (bits ^ 128) - 128 : (column % CACHED_BLOCK < bytes ? bits & 15 : bits >> 4) - 8;
  return (float)level * half_at(block_scale(r.type, r, block));
}

INLINE float plain_score(const attention_arguments *a, cached_head h, int token, int head, int index) {
  if (!has_page(h, index)) return -INFINITY;
  const global float *query = a->queries + (size_t)token * a->queries_stride + (size_t)head * a->key_size;
  const cached_row key = key_of(h, index);
  float sum = 0;
  for (int i = 0; i < a->key_size; i++) sum += query[i] * element_at(key, i);
  return lane_of(adjusted(a, splat(sum * a->scale), token, head, index, 1), 0);
}

INLINE void plain_attention(const attention_arguments *a, shared_space float *shared, int head, int token) {
  shared_space float *weights = shared + REDUCE_FLOATS, *sums = weights + PLAIN_BLOCK;
  const cached_head h = CACHED_HEAD(a, token, head / a->sharing);
  const token_range seen = reach_of(a, token);
  float largest = -FLT_MAX, total = 0;
  FOR_SHARE(i, seen.end - seen.begin) largest = combine(plain_score(a, h, token, head, seen.begin + i), largest, true);
  largest = group_max(largest, shared);

  FOR_COLUMNS(i, a->value_size) STORE(shared_space, sums + i, splat(0));
  for (int block = seen.begin; block < seen.end; block += PLAIN_BLOCK) {
    const int count = smaller(PLAIN_BLOCK, seen.end - block);
    meet();
    FOR_SHARE(i, count) total += weights[i] = exp(plain_score(a, h, token, head, block + i) - largest);
    meet();
    FOR_COLUMNS(i, a->value_size) {
      vfloat sum = LOAD(shared_space, sums + i);
      for (int key = 0; key < count; key++)
        if (has_page(h, block + key))
          sum += weights[key] * load_along(h.value_type, value_of(h, block + key), i, false);
      STORE(shared_space, sums + i, sum);
    }
  }
  total = group_sum(total, shared);
  FOR_COLUMNS(i, a->value_size) write_attended(a, token, head, 0, i, LOAD(shared_space, sums + i), largest, total);
}

KERNEL(plain_attention, attention, ATTENTION, REDUCE_FLOATS + PLAIN_BLOCK + SQ_HEAD_LIMIT)
