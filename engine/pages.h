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
  int32_t *holders;                // by page: how many sequences hold it
  int32_t *free_pages, free_count; // a stack
} sq_page_pool;

// A page that must be copied before it is written. The two are equal if there is none.
typedef struct {
  int32_t from, to;
} sq_page_copy;

squall_status *sq_pool_init(sq_page_pool *pool, const sq_page_group *group, sq_arena *arena);
// A sequence's row of the table.
int32_t *sq_pool_row(const sq_page_pool *pool, int32_t sequence);

// Gives a sequence's next token, whose index this is, a page that no other holds. The caller has checked for room.
sq_page_copy sq_pool_extend(sq_page_pool *pool, int32_t sequence, int32_t index);
// Gives a sequence that holds no pages those of another's first `length` tokens.
void sq_pool_share(sq_page_pool *pool, int32_t sequence, int32_t source, int32_t length);
// Takes back the pages after a sequence's first `length` tokens.
void sq_pool_truncate(sq_page_pool *pool, int32_t sequence, int32_t length);
// Takes back all of a sequence's pages, and lets it go on at this index.
void sq_pool_restart(sq_page_pool *pool, int32_t sequence, int32_t index);

// The pages that a sequence takes to grow from one length to another.
int32_t sq_pool_needs(const sq_page_pool *pool, int32_t sequence, int32_t from, int32_t to);
// The pages that come free if these sequences are truncated to a length.
int32_t sq_pool_frees(sq_page_pool *pool, const int32_t *sequences, size_t count, int32_t length);
// The index at which a sequence's first page starts.
int32_t sq_pool_first(const sq_page_pool *pool, int32_t sequence);
// The lowest index at which a token would find all that it sees.
int32_t sq_pool_floor(const sq_page_pool *pool, int32_t sequence);

// Sends what has changed in a sequence's row. The table stays on the device, so uploads do not grow with the context.
squall_status *sq_pool_upload(sq_page_pool *pool, int32_t sequence, squall_plan *plan);

#endif
