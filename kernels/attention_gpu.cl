// Flash attention in the GPU shape. A group takes one query through blocks of cached tokens, with a running maximum
// and total: each member scores one key of the block, and then sums some columns of its values.
// Grid: (query head, token).
#include "kernels/cache.cl"

enum { MEMBER_COLUMNS = SQ_HEAD_LIMIT / GROUP };

#define FOR_MEMBER_COLUMNS(m, i)                                                                                       \
  UNROLL for (int m = 0, i = MEMBER; m < MEMBER_COLUMNS; m++, i += GROUP) if (i < a->value_size)

INLINE void attention(const attention_arguments *a, local float *shared, int head, int token) {
  const cached_head h = CACHED_HEAD(a, token, head / a->sharing);
  const global float *query = a->queries + (size_t)token * a->queries_stride + head * a->key_size;
  const int end = INDEX_OF(a, token) + 1;
  local float *weights = shared + REDUCE_FLOATS;

  float largest = -FLT_MAX, total = 0, sums[MEMBER_COLUMNS] = {0};
  for (int block = window_start(end - 1, a->window); block < end; block += GROUP) {
    float score = -INFINITY;
    if (block + MEMBER < end) {
      const global ushort *key = key_of(h, block + MEMBER);
      score = 0;
      for (int i = 0; i < a->key_size; i++) score += query[i] * load_half(key + i * SQ_PAGE);
      score *= a->scale;
    }
    const float peak = fmax(largest, group_max(score, shared)), fade = exp(largest - peak), weight = exp(score - peak);
    largest = peak;
    weights[MEMBER] = weight;
    total = total * fade + group_sum(weight, shared);

    FOR_MEMBER_COLUMNS(m, i) {
      float sum = sums[m] * fade;
      for (int t = 0; t < smaller(GROUP, end - block); t++) sum += weights[t] * load_half(value_of(h, block + t) + i);
      sums[m] = sum;
    }
  }

  global float *out = a->out + ((size_t)token * a->key_heads * a->sharing + head) * a->value_size;
  FOR_MEMBER_COLUMNS(m, i) out[i] = sums[m] / total;
}

KERNEL(attention, attention, ATTENTION, REDUCE_FLOATS + GROUP)
