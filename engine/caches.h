// The caches of a context's layers, as the host reaches them: a sequence's tokens as rows, whatever pages they are in.
#ifndef SQ_ENGINE_CACHES_H
#define SQ_ENGINE_CACHES_H

#include "engine/pages.h"

#include <squall/context.h>

typedef struct {
  const squall_value *value;
  sq_page_pool *pool;
  size_t token_bytes;  // for each head its key, and then its value
  int32_t window;      // the widest of those that read it; 0 for all. Its pool may keep more
  const sq_task *rope; // that which turned its keys last, or NULL
  bool anchored;       // it depends on positions in some other way
} sq_cache;

// Lists the caches of a context whose pools are made.
squall_status *sq_find_caches(squall_context *context);

// Does it in every cache of the pool.
squall_status *sq_copy_page(squall_context *context, const sq_page_pool *pool, sq_page_copy copy);

// The first token that one at this index sees.
static inline int32_t sq_first_seen(int32_t window, int32_t index) {
  return window && index >= window ? index + 1 - window : 0;
}

// These move the tokens from `first` to `end` of the sequence whose pages these are.
squall_status *sq_cache_read(squall_context *context, const sq_cache *cache, const int32_t *pages, int32_t first,
                             int32_t end, void *rows);
squall_status *sq_cache_write(squall_context *context, const sq_cache *cache, const int32_t *pages, int32_t first,
                              int32_t end, const void *rows);

#endif
