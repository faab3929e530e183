// What all attention kernels share: which tokens a query sees, its scores, and writing its result.
#pragma once
#include "kernels/activation.cl"
#include "kernels/cache.cl"

typedef struct {
  int begin, end;
} token_range;

// The tokens that one sees. The range may be empty.
INLINE token_range reach_of(const attention_arguments *a, int token) {
  const int index = INDEX_OF(a, token);
  token_range r = {0, index + 1};
  const int columns = a->length_columns, most = a->sequence_pages * SQ_PAGE;
  if (columns) r.end = smaller(larger(a->lengths[token * columns + columns - 1], 0), most);
  if (columns == 2) r.begin = smaller(larger(a->lengths[token * 2], 0), r.end);
  if (a->has_bias && !a->bias_by_distance) r.end = smaller(r.end, a->bias_tokens);
  if (!a->window) return r;
  const int first = a->chunked ? index - index % a->window : larger(index + 1 - a->window, 0);
  return (token_range){larger(r.begin, first), smaller(r.end, (a->chunked ? first : index) + a->window)};
}

INLINE vfloat bias_of(const attention_arguments *a, int token, int head, int start, int count) {
  const global float *row = a->bias + (size_t)token * a->bias_stride + (size_t)head * a->bias_head_stride;
  if (!a->bias_by_distance) return load_some(row + start, smaller(count, a->bias_tokens - start));
  const int first = start - INDEX_OF(a, token) + a->bias_tokens / 2;
  lanes some = {splat(0)};
  UNROLL for (int i = 0; i < LANES; i++) some.lane[i] = row[smaller(larger(first + i, 0), a->bias_tokens - 1)];
  return some.all;
}

// Finishes the scaled products of one query with `count` keys from token `start`.
INLINE vfloat adjusted(const attention_arguments *a, vfloat scores, int token, int head, int start, int count) {
  if (a->soft_cap > 0) scores = soft_capped(scores, a->soft_cap);
  if (a->has_bias) scores += bias_of(a, token, head, start, count);
  if (a->has_slopes) scores -= a->slopes[head] * vabs(lane_numbers() + (float)(start - INDEX_OF(a, token)));
  return scores;
}

// One of `splits` shares of a range, in whole blocks. It starts with a page, and may be empty.
INLINE token_range split_of(token_range range, int split, int splits, int block) {
  const int begin = range.begin & -SQ_PAGE, blocks = (range.end - begin + block - 1) / block;
  const int share = (blocks + splits - 1) / splits * block;
  return (token_range){begin + split * share, smaller(begin + (split + 1) * share, range.end)};
}

// Writes a vector of a head's result, from sums of weighted values, the largest score, and the total of the weights.
// A part of the cache writes [token][head][part][values, log of its total], for merge.cl. The sink is in the first.
INLINE void write_attended(const attention_arguments *a, int token, int head, int split, int column, vfloat sums,
                           float largest, float total) {
  if (a->has_sinks && a->first_part + split == 0) {
    const float peak = combine(a->sinks[head], largest, true), fade = lane_of(vexp(splat(largest - peak)), 0);
    sums *= fade;
    total = total * fade + lane_of(vexp(splat(a->sinks[head] - peak)), 0);
    largest = peak;
  }
  const size_t place = ((size_t)token * a->key_heads * a->sharing + head) * a->parts + a->first_part + split;
  global float *out = a->out + place * (a->value_size + (a->parts > 1));
  store_some(out + column, sums * (total == 0 ? 0 : 1 / total), a->value_size - column);
  if (a->parts > 1 && column == 0) out[a->value_size] = largest + log(total);
}
