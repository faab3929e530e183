// Finding tokens in the paged cache. Sequences, indices and pages come from buffers, so each is kept within bounds.
// A cache may lie in several buffers, of which a launch has one: the pages from `first_page`.
#pragma once
#include "kernels/cached_row.cl"

// One key head of one sequence.
typedef struct {
  global uchar *start;
  const global int *pages;
  int first_page, page_count, key_size, value_size, latent, key_type, value_type;
  int key_bytes, bytes; // of a token: its key, and that with its value
  size_t page_stride;
} cached_head;

#define SEQUENCE_OF(a, token) within((a)->places[2 * (token)], (a)->sequences)
#define INDEX_OF(a, token) within((a)->places[2 * (token) + 1], (a)->sequence_pages *SQ_PAGE)

#define CACHED_HEAD(a, token, head)                                                                                    \
  head_among((cached_head){(a)->cache, (a)->pages + (size_t)SEQUENCE_OF(a, token) * (a)->sequence_pages,               \
                           (a)->first_page, (a)->cache_pages, (a)->key_size, (a)->value_size, (a)->latent,             \
                           (a)->key_type, (a)->value_type},                                                            \
             head, (a)->key_heads)

INLINE cached_head head_among(cached_head h, int head, int heads) {
  h.key_bytes = cached_bytes(h.key_type, h.key_size);
  h.bytes = h.key_bytes + (h.latent ? 0 : cached_bytes(h.value_type, h.value_size));
  h.start += (size_t)head * SQ_PAGE * h.bytes;
  h.page_stride = (size_t)heads * SQ_PAGE * h.bytes;
  return h;
}

INLINE uint page_number(cached_head h, int index) { return (uint)h.pages[(uint)index / SQ_PAGE] - (uint)h.first_page; }
INLINE bool has_page(cached_head h, int index) { return page_number(h, index) < (uint)h.page_count; }

// The buffer's first page stands in for one that it lacks.
INLINE global uchar *page_of(cached_head h, int index) {
  return h.start + (has_page(h, index) ? page_number(h, index) : 0) * h.page_stride;
}

INLINE cached_row key_of(cached_head h, int index) {
  const int token = (int)((uint)index % SQ_PAGE);
  return (cached_row){page_of(h, index), h.latent ? token * h.key_size : token, h.key_size, h.key_type, !h.latent};
}

INLINE cached_row value_of(cached_head h, int index) {
  const int token = (int)((uint)index % SQ_PAGE), size = h.latent ? h.key_size : h.value_size;
  return (cached_row){page_of(h, index) + (h.latent ? 0 : (size_t)SQ_PAGE * h.key_bytes),
                      (token + 1) * size - h.value_size, size, h.value_type};
}

// The key to store, which has no part if the token is in another buffer, or if `head` is below 0, as a query's is.
#define OWN_KEY(a, token, head)                                                                                        \
  ((head) < 0 ? (cached_row){.type = (a)->key_type} : own_key(CACHED_HEAD(a, token, head), INDEX_OF(a, token)))

INLINE cached_row own_key(cached_head h, int index) {
  cached_row key = key_of(h, index);
  if (!has_page(h, index)) key.part = 0;
  return key;
}
