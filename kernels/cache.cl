// Finding tokens in the paged cache. Sequences, indices and pages come from buffers, so each is kept within bounds.
#pragma once
#include "kernels/kernel.cl"

// One key head of one sequence.
typedef struct {
  global ushort *first_page;
  const global int *pages;
  int page_count, key_size, value_size;
  size_t page_stride;
} cached_head;

#define SEQUENCE_OF(a, token) within((a)->places[2 * (token)], (a)->sequences)
#define INDEX_OF(a, token) within((a)->places[2 * (token) + 1], (a)->sequence_pages *SQ_PAGE)

#define CACHED_HEAD(a, token, head)                                                                                    \
  ((cached_head){(a)->cache + (size_t)(head)*SQ_PAGE * ((a)->key_size + (a)->value_size),                              \
                 (a)->pages + (size_t)SEQUENCE_OF(a, token) * (a)->sequence_pages, (a)->cache_pages, (a)->key_size,    \
                 (a)->value_size, (size_t)(a)->key_heads * SQ_PAGE * ((a)->key_size + (a)->value_size)})

INLINE global ushort *page_of(cached_head h, int index) {
  return h.first_page + (size_t)within(h.pages[(uint)index / SQ_PAGE], h.page_count) * h.page_stride;
}

// A key's elements are SQ_PAGE apart, and a value's are adjacent.
INLINE global ushort *key_of(cached_head h, int index) { return page_of(h, index) + (uint)index % SQ_PAGE; }

INLINE global ushort *value_of(cached_head h, int index) {
  return page_of(h, index) + (size_t)SQ_PAGE * h.key_size + (size_t)((uint)index % SQ_PAGE) * h.value_size;
}

// The first token that the one at `index` sees.
INLINE int window_start(int index, int window) { return window ? larger(index + 1 - window, 0) : 0; }
