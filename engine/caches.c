// Finding a graph's caches and what goes into them, and copying their tokens to and from the host.
#include "base/numbers.h"
#include "engine/axes.h"

#include <stdlib.h>
#include <string.h>

static sq_cache *cache_of(const squall_context *c, const squall_value *value) {
  for (size_t i = c->cache_count; i-- > 0;)
    if (c->caches[i].value->buffer == value->buffer) return &c->caches[i];
  return NULL;
}

// What is known of a buffer, on the way through the tasks.
typedef struct {
  const sq_task *writer;
  bool positional; // it would change if every position moved by the same distance
} origin;

static bool is_positional(const origin *origins, const squall_value *value) {
  return value && origins[value->buffer->index].positional;
}

static squall_status *add_cache(squall_context *c, const sq_task *store, const origin *origins) {
  const squall_value *keys = store->inputs[0];
  sq_cache cache = {store->output, .token_bytes = sq_buffer_bytes(store->output->buffer, 1), .window = -1};
  for (size_t i = 0; i < c->pool_count; i++)
    if (c->pools[i].group->pages.table->buffer == store->inputs[3]->buffer) cache.pool = &c->pools[i];
  if (!cache.pool || cache_of(c, store->output)) return NULL;

  const sq_task *writer = origins[keys->buffer->index].writer;
  const int32_t key_size = store->output->buffer->cache.key_size;
  if (writer && writer->kind == SQ_ROPE && writer->rope.head_size == key_size && keys->first % key_size == 0 &&
      writer->inputs[2]->buffer->data)
    cache.rope = writer;
  cache.anchored =
      is_positional(origins, cache.rope ? writer->inputs[0] : keys) || is_positional(origins, store->inputs[1]);
  if (!(c->caches = sq_arena_grow(&c->arena, c->caches, c->cache_count, sizeof cache))) return sq_out_of_memory();
  c->caches[c->cache_count++] = cache;
  return NULL;
}

static void note_window(squall_context *c, const sq_task *attention) {
  sq_cache *cache = cache_of(c, attention->inputs[1]);
  const int32_t window = attention->attention.window;
  if (cache && cache->window) cache->window = window ? (int32_t)sq_max(cache->window, window) : 0;
}

// Attention sees only the distances between turned queries and keys, so its result is not positional.
static squall_status *follow_tasks(squall_context *c, origin *origins) {
  const squall_graph *graph = c->model.graph;
  origins[c->model.step.positions->buffer->index].positional = true;
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++) {
    origin *result = &origins[task->output->buffer->index];
    result->writer = task;
    if (task->kind == SQ_STORE) SQ_TRY(add_cache(c, task, origins));
    if (task->kind == SQ_ATTENTION) note_window(c, task);
    for (size_t i = 0; i < task->input_count && task->kind != SQ_ATTENTION; i++)
      result->positional |= is_positional(origins, task->inputs[i]);
    result->positional |= task->kind == SQ_ROPE && !sq_is_axis_offset(&c->model, task->inputs[1]);
  }
  return NULL;
}

squall_status *sq_find_caches(squall_context *context) {
  origin *origins = calloc(context->model.graph->buffer_count, sizeof *origins);
  squall_status *status = origins ? follow_tasks(context, origins) : sq_out_of_memory();
  free(origins);
  SQ_TRY(status);
  size_t widest = 1;
  for (sq_cache *cache = context->caches; cache < context->caches + context->cache_count; cache++) {
    if (cache->window < 0) cache->window = cache->pool->group->window; // only a user's kernel reads it
    if (cache->token_bytes > widest) widest = cache->token_bytes;
  }
  context->page = sq_arena_alloc(&context->arena, SQUALL_PAGE_TOKENS, widest);
  return context->page ? NULL : sq_out_of_memory();
}

static squall_status *read_pages(squall_context *c, const sq_cache *cache, int32_t page, int32_t count, void *rows) {
  const size_t bytes = SQUALL_PAGE_TOKENS * cache->token_bytes;
  return squall_plan_read(c->plan, cache->value, (size_t)page * bytes, rows, (size_t)count * bytes);
}

static squall_status *write_pages(squall_context *c, const sq_cache *cache, int32_t page, int32_t count,
                                  const void *rows) {
  const size_t bytes = SQUALL_PAGE_TOKENS * cache->token_bytes;
  return squall_plan_write(c->plan, cache->value, (size_t)page * bytes, rows, (size_t)count * bytes);
}

squall_status *sq_copy_page(squall_context *context, const sq_page_pool *pool, sq_page_copy copy) {
  for (size_t i = 0; copy.from != copy.to && i < context->cache_count; i++) {
    if (context->caches[i].pool != pool) continue;
    SQ_TRY(read_pages(context, &context->caches[i], copy.from, 1, context->page));
    SQ_TRY(write_pages(context, &context->caches[i], copy.to, 1, context->page));
  }
  return NULL;
}

// What one transfer takes: whole pages that are neighbours on the device, or else part of one page.
typedef struct {
  int32_t page, whole_pages, tokens;
  size_t offset, bytes; // the offset is within the page
} stretch;

static stretch stretch_at(const sq_cache *cache, const int32_t *pages, int32_t first, int32_t end) {
  const int32_t *entry = pages + first / SQUALL_PAGE_TOKENS, skipped = first % SQUALL_PAGE_TOKENS;
  int32_t whole = 0;
  while (!skipped && first + (whole + 1) * SQUALL_PAGE_TOKENS <= end && entry[whole] == *entry + whole) whole++;
  const int32_t tokens =
      whole ? whole * SQUALL_PAGE_TOKENS : (int32_t)sq_min(SQUALL_PAGE_TOKENS - skipped, end - first);
  return (stretch){*entry, whole, tokens, (size_t)skipped * cache->token_bytes, (size_t)tokens * cache->token_bytes};
}

squall_status *sq_cache_read(squall_context *context, const sq_cache *cache, const int32_t *pages, int32_t first,
                             int32_t end, void *rows) {
  for (char *row = rows; first < end;) {
    const stretch s = stretch_at(cache, pages, first, end);
    SQ_TRY(s.whole_pages ? read_pages(context, cache, s.page, s.whole_pages, row)
                         : read_pages(context, cache, s.page, 1, context->page));
    if (!s.whole_pages) memcpy(row, (char *)context->page + s.offset, s.bytes);
    first += s.tokens, row += s.bytes;
  }
  return NULL;
}

squall_status *sq_cache_write(squall_context *context, const sq_cache *cache, const int32_t *pages, int32_t first,
                              int32_t end, const void *rows) {
  for (const char *row = rows; first < end;) {
    const stretch s = stretch_at(cache, pages, first, end);
    if (s.whole_pages) {
      SQ_TRY(write_pages(context, cache, s.page, s.whole_pages, row));
    } else {
      SQ_TRY(read_pages(context, cache, s.page, 1, context->page));
      memcpy((char *)context->page + s.offset, row, s.bytes);
      SQ_TRY(write_pages(context, cache, s.page, 1, context->page));
    }
    first += s.tokens, row += s.bytes;
  }
  return NULL;
}
