// The pages of the cache. Layers with the same window form a group, which has a page table and a pool of its own.
#ifndef SQ_ENGINE_PAGES_H
#define SQ_ENGINE_PAGES_H

#include "engine/planner.h"

#include <squall/plan.h>

struct sq_page_group {
  squall_pages pages;
  int32_t window; // 0 if its layers keep every token
  int32_t quota;  // the most pages that a sequence holds
  sq_page_group *next;
};

// The bytes of a planned model's caches if each had at most this many pages.
double sq_cache_bytes(const squall_planner *planner, int64_t pages);
// The pages of a layer that keeps every token.
int64_t sq_context_pages(const squall_planner *planner);

// A group's pages, and who holds them.
typedef struct {
  const sq_page_group *group;
  int32_t *table;                  // the host's copy. A row's entries are stale outside its holding
  struct sq_holding *holdings;     // by sequence
  int32_t *free_pages, free_count; // a stack
} sq_page_pool;

squall_status *sq_pool_init(sq_page_pool *pool, const sq_page_group *group, sq_arena *arena);
// Makes room for a sequence's next token, whose index this is. The caller has checked that the context has room.
void sq_pool_extend(sq_page_pool *pool, int32_t sequence, int32_t index);
// Whether the pool still holds all that a token at this index sees.
bool sq_pool_reaches(const sq_page_pool *pool, int32_t sequence, int32_t index);
// Takes back the pages after a sequence's first `length` tokens.
void sq_pool_truncate(sq_page_pool *pool, int32_t sequence, int32_t length);
// Sends what has changed in a sequence's row. The table stays on the device, so uploads do not grow with the context.
squall_status *sq_pool_upload(sq_page_pool *pool, int32_t sequence, squall_plan *plan);

#endif
