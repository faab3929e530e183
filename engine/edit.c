// Removing tokens from the middle of a sequence, and moving positions. Each layer's later tokens pass through the host
// and into pages of the sequence's own, so its forks see nothing of it.
#include "base/numbers.h"
#include "engine/context.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  squall_sequence *sequence;
  squall_context *c;
  int32_t first, count, distance;
  int32_t cached, floor; // afterwards
  int32_t *old_pages;
  uint8_t *rows;
} edit;

static void turn_keys(const sq_cache *cache, uint8_t *rows, int32_t tokens, int32_t distance) {
  const squall_cache_options *shape = &cache->value->buffer->cache;
  const sq_type_info *type = sq_type(sq_key_type(shape));
  const squall_value *frequencies = cache->rope->inputs[2];
  const int64_t pairs = frequencies->columns;
  const bool adjacent = cache->rope->rope.pairing == SQUALL_ROPE_ADJACENT;
  float cosines[SQ_MAX_HEAD_SIZE / 2], sines[SQ_MAX_HEAD_SIZE / 2], key[SQ_MAX_HEAD_SIZE];
  for (int64_t pair = 0; pair < pairs; pair++) {
    const double angle = (double)distance * ((const float *)frequencies->buffer->data)[frequencies->first + pair];
    cosines[pair] = (float)cos(angle), sines[pair] = (float)sin(angle);
  }
  const size_t turned = (size_t)sq_round_up(2 * pairs, type->block_size);
  for (int64_t head = 0; head < (int64_t)tokens * shape->heads; head++, rows += sq_head_bytes(shape)) {
    type->decode(rows, key, turned);
    for (int64_t pair = 0; pair < pairs; pair++) {
      float *a = &key[adjacent ? 2 * pair : pair], *b = a + (adjacent ? 1 : pairs);
      const float x = *a, y = *b;
      *a = x * cosines[pair] - y * sines[pair];
      *b = x * sines[pair] + y * cosines[pair];
    }
    type->encode(key, rows, turned);
  }
}

// The first token of a pool that gets a new page. A window's pages are all replaced, since its start may move.
static int32_t start_in(const edit *e, const sq_page_pool *pool) {
  if (pool == e->c->full_pool) return e->first / SQUALL_PAGE_TOKENS * SQUALL_PAGE_TOKENS;
  return sq_first_seen(pool->group->window, e->floor);
}

static squall_status *rewrite_cache(const edit *e, const sq_cache *cache, int32_t start) {
  const int32_t moved = (int32_t)sq_max(start, e->first); // the first of those that come from later
  uint8_t *later = e->rows + (size_t)(moved - start) * cache->token_bytes;
  SQ_TRY(sq_cache_read(e->c, cache, e->old_pages, start, moved, e->rows));
  SQ_TRY(sq_cache_read(e->c, cache, e->old_pages, moved + e->count, e->cached + e->count, later));
  if (e->distance && cache->rope) turn_keys(cache, later, e->cached - moved, e->distance);
  return sq_cache_write(e->c, cache, sq_pool_row(cache->pool, sq_sequence_number(e->sequence)), start, e->cached,
                        e->rows);
}

// The new pages may be the old ones in another order, which is safe since a cache is read whole before it is written.
static squall_status *rewrite_pool(const edit *e, sq_page_pool *pool) {
  const int32_t number = sq_sequence_number(e->sequence), start = start_in(e, pool);
  memcpy(e->old_pages, sq_pool_row(pool, number),
         (size_t)sq_divide_up(e->cached + e->count, SQUALL_PAGE_TOKENS) * sizeof(int32_t));
  if (pool == e->c->full_pool)
    sq_pool_truncate(pool, number, start);
  else
    sq_pool_restart(pool, number, start);
  for (int32_t index = start; index < e->cached; index++) sq_pool_extend(pool, number, index);
  for (const sq_cache *cache = e->c->caches; cache < e->c->caches + e->c->cache_count; cache++)
    if (cache->pool == pool) SQ_TRY(rewrite_cache(e, cache, start));
  return NULL;
}

static squall_status *reserve(edit *e) {
  sq_page_pool *full = e->c->full_pool;
  const int32_t number = sq_sequence_number(e->sequence);
  const int64_t pages = sq_divide_up(e->cached, SQUALL_PAGE_TOKENS) - e->first / SQUALL_PAGE_TOKENS;
  if (full && pages > full->free_count + sq_pool_frees(full, &number, 1, start_in(e, full)))
    return sq_fail(SQUALL_CONTEXT_FULL,
                   "the sequence shares the %d tokens that would change, and the context has no room for a copy",
                   e->cached - e->first);
  int64_t bytes = 1;
  for (const sq_cache *cache = e->c->caches; cache < e->c->caches + e->c->cache_count; cache++)
    bytes = sq_max(bytes, (e->cached - start_in(e, cache->pool)) * (int64_t)cache->token_bytes);
  e->rows = malloc((size_t)bytes);
  e->old_pages = calloc((size_t)sq_divide_up(e->cached + e->count, SQUALL_PAGE_TOKENS), sizeof(int32_t));
  return e->rows && e->old_pages ? NULL : sq_out_of_memory();
}

static void edit_tokens(const edit *e) {
  squall_sequence *s = e->sequence;
  const size_t later = (size_t)(s->now.length - e->first - e->count);
  memmove(s->tokens + e->first, s->tokens + e->first + e->count, later * sizeof *s->tokens);
  memmove(s->positions + e->first, s->positions + e->first + e->count, later * sizeof *s->positions);
  memmove(s->variants + e->first, s->variants + e->first + e->count, later * sizeof *s->variants);
  s->now.length -= e->count;
  for (int32_t i = e->first; i < s->now.length; i++) s->positions[i] += e->distance;
}

// If the device fails on the way, the edit holds all the same, and the sequence is computed again.
static squall_status *edit_in_place(edit *e) {
  squall_sequence *s = e->sequence;
  SQ_TRY(reserve(e));
  squall_status *status = NULL;
  for (size_t i = 0; i < e->c->pool_count && !status; i++) status = rewrite_pool(e, &e->c->pools[i]);
  sq_recurrence_remove(s, e->first, e->count);
  edit_tokens(e);
  s->now.cached = e->cached, s->floor = e->floor;
  s->edited_from = (int32_t)sq_min(s->edited_from, e->first);
  if (status) sq_sequence_cut(s, (sq_progress){s->now.length, 0});
  return status;
}

static squall_status *edit_by_recomputing(const edit *e) {
  squall_sequence *s = e->sequence;
  SQ_TRY(sq_check_recomputable(s, sq_sequence_resumable(s, e->first), e->first));
  SQ_TRY(sq_check_recomputable(s, e->first + e->count, s->now.length));
  sq_sequence_cut(s, (sq_progress){s->now.length, e->first});
  edit_tokens(e);
  return NULL;
}

// Windows close the gap with earlier tokens, which they may have let go.
static bool can_edit_in_place(const edit *e) {
  if (e->cached <= e->first || e->c->model.encoded) return false;
  const bool has_earlier = e->cached >= sq_sequence_floor(e->sequence);
  for (const sq_cache *cache = e->c->caches; cache < e->c->caches + e->c->cache_count; cache++)
    if ((e->distance && cache->anchored) ||
        (!has_earlier && cache->window && sq_first_seen(cache->window, e->cached) < e->first))
      return false;
  return true;
}

static squall_status *check_edit(const squall_sequence *s, sq_token_range removed, int32_t distance) {
  if (removed.first < 0 || removed.count < 0 || removed.count > s->now.length - removed.first)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a sequence of %d tokens does not have %d from token %d", s->now.length,
                   removed.count, removed.first);
  for (int32_t i = removed.first + removed.count; i < s->now.length; i++) {
    int32_t position;
    if (__builtin_add_overflow(s->positions[i], distance, &position))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the position %d cannot move by %d", s->positions[i], distance);
    SQ_TRY(sq_check_position(&s->context->model, position));
  }
  return NULL;
}

squall_status *sq_sequence_edit(squall_sequence *sequence, sq_token_range removed, int32_t distance) {
  SQ_TRY(check_edit(sequence, removed, distance));
  if (!removed.count && !distance) return NULL;
  edit e = {sequence, sequence->context, removed.first, removed.count, distance, sequence->now.cached - removed.count};
  e.floor = sq_sequence_floor(sequence) ? e.cached : 0;
  squall_status *status = can_edit_in_place(&e) ? edit_in_place(&e) : edit_by_recomputing(&e);
  free(e.rows);
  free(e.old_pages);
  return status;
}

squall_status *squall_sequence_remove(squall_sequence *sequence, int32_t first, int32_t count) {
  return sq_sequence_edit(sequence, (sq_token_range){first, count}, 0);
}

squall_status *squall_sequence_shift(squall_sequence *sequence, int32_t first, int32_t distance) {
  return sq_sequence_edit(sequence, (sq_token_range){first, 0}, distance);
}
