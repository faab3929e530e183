// Finding tokens in the paged cache. Sequences, indices and pages come from buffers, so each is kept within bounds.
// A cache may lie in several buffers, of which a launch has one: the pages from `first_page`.
#pragma once
#include "kernels/kernel.cl"

// One key head of one sequence.
typedef struct {
  global ushort *start;
  const global int *pages;
  int first_page, page_count, key_size, value_size;
  size_t page_stride;
} cached_head;

#define SEQUENCE_OF(a, token) within((a)->places[2 * (token)], (a)->sequences)
#define INDEX_OF(a, token) within((a)->places[2 * (token) + 1], (a)->sequence_pages *SQ_PAGE)

#define CACHED_HEAD(a, token, head)                                                                                    \
  ((cached_head){(a)->cache + (size_t)(head)*SQ_PAGE * ((a)->key_size + (a)->value_size),                              \
                 (a)->pages + (size_t)SEQUENCE_OF(a, token) * (a)->sequence_pages, (a)->first_page, (a)->cache_pages,  \
                 (a)->key_size, (a)->value_size,                                                                       \
                 (size_t)(a)->key_heads * SQ_PAGE * ((a)->key_size + (a)->value_size)})

INLINE uint page_number(cached_head h, int index) { return (uint)h.pages[(uint)index / SQ_PAGE] - (uint)h.first_page; }
INLINE bool has_page(cached_head h, int index) { return page_number(h, index) < (uint)h.page_count; }

// The buffer's first page stands in for one that it lacks.
INLINE global ushort *page_of(cached_head h, int index) {
  return h.start + (has_page(h, index) ? page_number(h, index) : 0) * h.page_stride;
}

// A key's elements are SQ_PAGE apart, and a value's are adjacent.
INLINE global ushort *key_of(cached_head h, int index) { return page_of(h, index) + (uint)index % SQ_PAGE; }

// Null if the token is in another buffer.
INLINE global ushort *own_key(cached_head h, int index) { return has_page(h, index) ? key_of(h, index) : 0; }

INLINE global ushort *value_of(cached_head h, int index) {
  return page_of(h, index) + (size_t)SQ_PAGE * h.key_size + (size_t)((uint)index % SQ_PAGE) * h.value_size;
}

// The first token that the one at `index` sees.
INLINE int window_start(int index, int window) { return window ? larger(index + 1 - window, 0) : 0; }

typedef struct {
  int begin, end;
} token_range;

// One of `splits` shares of a range, in whole blocks. It starts with a page, and may be empty.
INLINE token_range split_of(token_range range, int split, int splits, int block) {
  const int begin = range.begin & -SQ_PAGE, blocks = (range.end - begin + block - 1) / block;
  const int share = (blocks + splits - 1) / splits * block;
  return (token_range){begin + split * share, smaller(begin + (split + 1) * share, range.end)};
}

// Writes a vector of a head's result, from sums of weighted values, the largest score, and the total of the weights.
// A part of the cache writes [token][head][part][values, log of its total], for merge.cl.
INLINE void write_attended(const attention_arguments *a, int token, int head, int split, int column, vfloat sums,
                           float largest, float total) {
  const size_t place = ((size_t)token * a->key_heads * a->sharing + head) * a->parts + a->first_part + split;
  global float *out = a->out + place * (a->value_size + (a->parts > 1));
  store_some(out + column, sums * (total == 0 ? 0 : 1 / total), a->value_size - column);
  if (a->parts > 1 && column == 0) out[a->value_size] = largest + log(total);
}
