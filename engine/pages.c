// Sizing each group of pages, and handing its pages out.
//
// With a window, a sequence's quota covers the window and a batch: all that one step can read or write. Its oldest page
// goes back only when it needs one beyond that, so it can be rewound by about a batch at no cost.
#include "engine/pages.h"

#include "base/numbers.h"

typedef struct {
  int32_t begin, end;
} entry_range;

// Entries of a sequence's row of the table.
struct sq_holding {
  entry_range held;
  entry_range changed; // since the last upload
};

// Each further sequence can leave a page part empty.
int64_t sq_context_pages(const squall_planner *planner) {
  return sq_divide_up(planner->context_size, SQUALL_PAGE_TOKENS) + planner->max_sequences - 1;
}

// The first token of a step sees window - 1 before it, and the oldest of those may be the last of its page.
static int64_t quota_of(const squall_planner *p, int32_t window) {
  return 1 + sq_divide_up((int64_t)window + p->tokens->capacity - 2, SQUALL_PAGE_TOKENS);
}

static sq_page_group *add_group(squall_planner *p, int32_t window) {
  sq_arena *arena = &p->graph->arena;
  sq_page_group *group = SQ_NEW(arena, sq_page_group, 1);
  const char *name = window ? sq_arena_format(arena, "window_%d_pages", window) : "pages";
  if (!group || !name) return sq_graph_record(p->graph, sq_out_of_memory());
  const int64_t entries = sq_divide_up(p->context_size, SQUALL_PAGE_TOKENS);
  *group = (sq_page_group){.window = window, .quota = (int32_t)(window ? quota_of(p, window) : entries)};
  group->pages.count = window ? group->quota * p->max_sequences : (int32_t)sq_context_pages(p);
  group->pages.table = sq_graph_add_buffer(
      p->graph, name,
      SQUALL_BUFFER(.role = SQUALL_STATE, .type = SQUALL_I32, .rows = p->max_sequences, .columns = entries));
  group->next = p->page_groups;
  return p->page_groups = group;
}

const squall_pages *squall_planner_pages(squall_planner *planner, int32_t window) {
  static const squall_pages none = {.count = 1};
  if (window < 0) squall_graph_fail(planner->graph, SQUALL_INVALID_ARGUMENT, "a window cannot be %d tokens", window);
  if (squall_graph_failed(planner->graph)) return &none;
  if (planner->keep_past_windows || planner->step.lengths ||
      quota_of(planner, window) * planner->max_sequences >= sq_context_pages(planner))
    window = 0;
  const sq_page_group *group = planner->page_groups;
  while (group && group->window != window) group = group->next;
  if (!group) group = add_group(planner, window);
  return group ? &group->pages : &none;
}

double sq_cache_bytes(const squall_planner *planner, int64_t pages) {
  double bytes = 0;
  for (size_t i = 0; i < planner->graph->buffer_count; i++) {
    const sq_buffer *buffer = planner->graph->buffers[i];
    if (sq_buffer_is_cache(buffer))
      bytes += (double)sq_buffer_bytes(buffer, sq_min(buffer->cache.pages, pages) * SQUALL_PAGE_TOKENS);
  }
  return bytes;
}

squall_status *sq_pool_init(sq_page_pool *pool, const sq_page_group *group, sq_arena *arena) {
  const sq_buffer *table = group->pages.table->buffer;
  *pool = (sq_page_pool){group, SQ_NEW(arena, int32_t, (size_t)(table->rows * table->columns)),
                         SQ_NEW(arena, struct sq_holding, (size_t)table->rows),
                         SQ_NEW(arena, int32_t, (size_t)group->pages.count),
                         SQ_NEW(arena, int32_t, (size_t)group->pages.count)};
  if (!pool->table || !pool->holdings || !pool->holders || !pool->free_pages) return sq_out_of_memory();
  // Low pages go first, so that a short conversation touches little memory.
  for (int32_t page = group->pages.count; page-- > 0;) pool->free_pages[pool->free_count++] = page;
  return NULL;
}

int32_t *sq_pool_row(const sq_page_pool *pool, int32_t sequence) {
  return pool->table + sequence * pool->group->pages.table->columns;
}

static void release(sq_page_pool *pool, int32_t page) {
  if (--pool->holders[page] == 0) pool->free_pages[pool->free_count++] = page;
}

static int32_t pages_of(int32_t tokens) { return (int32_t)sq_divide_up(tokens, SQUALL_PAGE_TOKENS); }

static entry_range including(entry_range range, int32_t entry) {
  if (range.begin == range.end) return (entry_range){entry, entry + 1};
  return (entry_range){(int32_t)sq_min(range.begin, entry), (int32_t)sq_max(range.end, entry + 1)};
}

static void hold(sq_page_pool *pool, int32_t sequence, int32_t entry, int32_t page) {
  int32_t *row = sq_pool_row(pool, sequence);
  entry_range *changed = &pool->holdings[sequence].changed;
  if (row[entry] != page) *changed = including(*changed, entry);
  row[entry] = page;
  pool->holders[page]++;
}

sq_page_copy sq_pool_extend(sq_page_pool *pool, int32_t sequence, int32_t index) {
  entry_range *held = &pool->holdings[sequence].held;
  const int32_t entry = index / SQUALL_PAGE_TOKENS, *row = sq_pool_row(pool, sequence), old = row[entry];
  const bool is_new = entry == held->end;
  if (!is_new && pool->holders[old] == 1) return (sq_page_copy){0};
  if (!is_new) release(pool, old);
  if (is_new && held->end++ - held->begin == pool->group->quota) release(pool, row[held->begin++]);
  hold(pool, sequence, entry, pool->free_pages[--pool->free_count]);
  return is_new ? (sq_page_copy){0} : (sq_page_copy){old, row[entry]};
}

void sq_pool_share(sq_page_pool *pool, int32_t sequence, int32_t source, int32_t length) {
  const int32_t end = pages_of(length), begin = (int32_t)sq_min(pool->holdings[source].held.begin, end);
  pool->holdings[sequence].held = (entry_range){begin, end};
  for (int32_t entry = begin; entry < end; entry++) hold(pool, sequence, entry, sq_pool_row(pool, source)[entry]);
}

void sq_pool_truncate(sq_page_pool *pool, int32_t sequence, int32_t length) {
  entry_range *held = &pool->holdings[sequence].held;
  const int32_t kept = pages_of(length);
  while (held->end > sq_max(kept, held->begin)) release(pool, sq_pool_row(pool, sequence)[--held->end]);
  if (kept < held->begin) *held = (entry_range){kept, kept};
}

void sq_pool_restart(sq_page_pool *pool, int32_t sequence, int32_t index) {
  sq_pool_truncate(pool, sequence, 0);
  pool->holdings[sequence].held = (entry_range){index / SQUALL_PAGE_TOKENS, index / SQUALL_PAGE_TOKENS};
}

int32_t sq_pool_needs(const sq_page_pool *pool, int32_t sequence, int32_t from, int32_t to) {
  const bool copies =
      from % SQUALL_PAGE_TOKENS && pool->holders[sq_pool_row(pool, sequence)[from / SQUALL_PAGE_TOKENS]] > 1;
  return pages_of(to) - pages_of(from) + copies;
}

// They may share pages with each other, so it lets go of them all and then takes them again.
int32_t sq_pool_frees(sq_page_pool *pool, const int32_t *sequences, size_t count, int32_t length) {
  int32_t freed = 0;
  for (int32_t change = -1; change <= 1; change += 2)
    for (size_t i = 0; i < count; i++) {
      const entry_range held = pool->holdings[sequences[i]].held;
      for (int64_t entry = sq_max(held.begin, pages_of(length)); entry < held.end; entry++)
        freed += (pool->holders[sq_pool_row(pool, sequences[i])[entry]] += change) == 0;
    }
  return freed;
}

int32_t sq_pool_first(const sq_page_pool *pool, int32_t sequence) {
  return pool->holdings[sequence].held.begin * SQUALL_PAGE_TOKENS;
}

int32_t sq_pool_floor(const sq_page_pool *pool, int32_t sequence) {
  const int32_t first = sq_pool_first(pool, sequence);
  return first ? first + pool->group->window - 1 : 0;
}

squall_status *sq_pool_upload(sq_page_pool *pool, int32_t sequence, squall_plan *plan) {
  entry_range *changed = &pool->holdings[sequence].changed;
  if (changed->begin == changed->end) return NULL;
  const int32_t *first = sq_pool_row(pool, sequence) + changed->begin;
  SQ_TRY(squall_plan_write(plan, pool->group->pages.table, (size_t)(first - pool->table) * sizeof *first, first,
                           (size_t)(changed->end - changed->begin) * sizeof *first));
  *changed = (entry_range){0};
  return NULL;
}
