// Finding tokens in the paged cache. Sequences, indices and pages come from buffers, so each is kept within bounds.
// A cache may lie in several buffers, of which a launch has one: the pages from `first_page`.
#pragma once
#include "kernels/kernel.cl"

// One key head of one sequence.
typedef struct {
  global ushort *start;
  const global int *pages;
  int first_page, page_count, key_size, value_size, latent;
  size_t page_stride;
} cached_head;

#define SEQUENCE_OF(a, token) within((a)->places[2 * (token)], (a)->sequences)
#define INDEX_OF(a, token) within((a)->places[2 * (token) + 1], (a)->sequence_pages *SQ_PAGE)

#define HEAD_HALVES(a) ((size_t)SQ_PAGE * ((a)->key_size + ((a)->latent ? 0 : (a)->value_size)))
#define CACHED_HEAD(a, token, head)                                                                                    \
  ((cached_head){(a)->cache + (head)*HEAD_HALVES(a), (a)->pages + (size_t)SEQUENCE_OF(a, token) * (a)->sequence_pages, \
                 (a)->first_page, (a)->cache_pages, (a)->key_size, (a)->value_size, (a)->latent,                       \
                 (a)->key_heads * HEAD_HALVES(a)})

INLINE uint page_number(cached_head h, int index) { return (uint)h.pages[(uint)index / SQ_PAGE] - (uint)h.first_page; }
INLINE bool has_page(cached_head h, int index) { return page_number(h, index) < (uint)h.page_count; }

// The buffer's first page stands in for one that it lacks.
INLINE global ushort *page_of(cached_head h, int index) {
  return h.start + (has_page(h, index) ? page_number(h, index) : 0) * h.page_stride;
}

// From one element of a key to the next, and from one token's value to the next token's. A value's are adjacent.
INLINE int key_step(bool latent) { return latent ? 1 : SQ_PAGE; }
INLINE int value_step(cached_head h) { return h.latent ? h.key_size : h.value_size; }

INLINE global ushort *key_of(cached_head h, int index) {
  return page_of(h, index) + (size_t)((uint)index % SQ_PAGE) * (h.latent ? h.key_size : 1);
}

// Null if the token is in another buffer.
INLINE global ushort *own_key(cached_head h, int index) { return has_page(h, index) ? key_of(h, index) : 0; }

INLINE global ushort *value_of(cached_head h, int index) {
  if (h.latent) return key_of(h, index) + (h.key_size - h.value_size);
  return page_of(h, index) + (size_t)SQ_PAGE * h.key_size + (size_t)((uint)index % SQ_PAGE) * h.value_size;
}
