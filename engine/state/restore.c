// Putting saved state into sequences. All is checked and allocated before the first of them changes.
#include "base/numbers.h"
#include "engine/state/state.h"
#include "engine/variant.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const squall_state *state;
  squall_context *c;
  squall_sequence *const *sequences;
  size_t count;
  int32_t *numbers;        // of the sequences
  sq_snapshot **snapshots; // by sequence, until it takes its own
} restoring;

static squall_status *check_caches(const squall_state *state, const squall_context *c) {
  for (size_t i = 0; i < c->cache_count; i++) {
    const sq_cache_layout ours = sq_cache_layout_of(&c->caches[i]), *theirs = &state->caches[i];
    if (ours.key_type != theirs->key_type || ours.value_type != theirs->value_type)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "%s was saved with a cache of %s keys and %s values, and not %s and %s",
                     state->name, sq_type(theirs->key_type)->name, sq_type(theirs->value_type)->name,
                     sq_type(ours.key_type)->name, sq_type(ours.value_type)->name);
    if (memcmp(&ours, theirs, sizeof ours) != 0)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "%s has another shape for cache %zu than the model", state->name, i);
  }
  return NULL;
}

static squall_status *check_model(const squall_state *state, squall_context *c) {
  const sq_state_header ours = sq_state_header_of(c), *theirs = &state->header;
  if (ours.model != theirs->model || ours.cache_count != theirs->cache_count ||
      ours.recurrent_bytes != theirs->recurrent_bytes) {
    char model[SQ_NAMING_BYTES];
    sq_model_description(&c->model, model, sizeof model);
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s was saved with another model: %s, %s%s", state->name, state->model,
                   strcmp(model, state->model) ? "and not " : "but with other weights or settings",
                   strcmp(model, state->model) ? model : "");
  }
  if (!(fabs(ours.rope - theirs->rope) < 1e-4))
    return sq_fail(SQUALL_INVALID_ARGUMENT,
                   "%s was saved with other rope settings, or a context size that makes the model choose others",
                   state->name);
  return check_caches(state, c);
}

static squall_status *check_tokens(const squall_context *c, const sq_saved_sequence *saved) {
  if (saved->header.now.length > c->model.context_size)
    return sq_fail(SQUALL_CONTEXT_FULL, "its %d tokens do not fit a context of %d", saved->header.now.length,
                   c->model.context_size);
  for (size_t at = 0; at < saved->tokens.size; at += sizeof(int32_t)) {
    int32_t token, position;
    memcpy(&token, saved->tokens.data + at, sizeof token);
    memcpy(&position, saved->positions.data + at, sizeof position);
    if (token < -1 || token >= squall_context_vocabulary_size(c))
      return sq_fail(SQUALL_BAD_FILE, "its token %d is outside the vocabulary", token);
    SQ_TRY(sq_check_position(&c->model, position));
  }
  return NULL;
}

// Whether the layers that keep every token hold what they did when a partial state was saved.
static bool holds_the_rest(const squall_sequence *s, const sq_saved_sequence *saved) {
  const int32_t cached = saved->header.now.cached;
  const size_t count = (size_t)cached;
  return s->now.cached >= cached && sq_min(s->edited_from, cached) == sq_min(saved->header.edited_from, cached) &&
         memcmp(s->tokens, saved->tokens.data, count * sizeof *s->tokens) == 0 &&
         memcmp(s->positions, saved->positions.data, count * sizeof *s->positions) == 0 &&
         memcmp(s->variants, saved->variants.data, count * sizeof *s->variants) == 0;
}

static squall_status *check_sequence(const squall_state *state, const squall_sequence *s,
                                     const sq_saved_sequence *saved) {
  if (sq_adapters_hash(s) != saved->header.adapters) {
    char adapters[SQ_NAMING_BYTES];
    sq_describe_adapters(s, adapters, sizeof adapters);
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s was saved with %s, and the sequence has %s%s", state->name,
                   saved->adapters, adapters, strcmp(adapters, saved->adapters) ? "" : ", with other contents");
  }
  SQ_TRY(sq_annotate(check_tokens(s->context, saved), "%s", state->name));
  if (!state->header.partial || holds_the_rest(s, saved)) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is partial, and the sequence does not hold its %d tokens in the cache",
                 state->name, saved->header.now.cached);
}

static squall_status *check_room(const restoring *r) {
  sq_page_pool *pool = r->c->full_pool;
  if (!pool || r->state->header.partial) return NULL;
  int64_t needed = 0;
  for (size_t i = 0; i < r->count; i++) {
    const sq_sequence_header *h = &r->state->sequences[i].header;
    if (h->shared < h->now.cached)
      needed += sq_divide_up(h->now.cached, SQUALL_PAGE_TOKENS) - h->shared / SQUALL_PAGE_TOKENS;
    r->numbers[i] = sq_sequence_number(r->sequences[i]);
  }
  const int32_t room = pool->free_count + sq_pool_frees(pool, r->numbers, r->count, 0);
  if (needed <= room) return NULL;
  return sq_fail(SQUALL_CONTEXT_FULL, "%s needs room for %lld tokens, and the context has it for %d", r->state->name,
                 (long long)needed * SQUALL_PAGE_TOKENS, room * SQUALL_PAGE_TOKENS);
}

static squall_status *copy_snapshots(const restoring *r) {
  for (size_t i = 0; i < r->count; i++) {
    const sq_span bytes = r->state->sequences[i].recurrent;
    if (!bytes.size) continue;
    if (!(r->snapshots[i] = sq_snapshot_create(&r->c->model))) return sq_out_of_memory();
    memcpy(r->snapshots[i]->bytes, bytes.data, bytes.size);
  }
  return NULL;
}

static squall_status *take_pages(const restoring *r, sq_page_pool *pool, int32_t number, const sq_sequence_header *h) {
  int32_t index = h->shared;
  if (pool != r->c->full_pool)
    sq_pool_restart(pool, number, index = sq_first_seen(pool->group->window, h->floor));
  else if (h->source >= 0)
    sq_pool_share(pool, number, sq_sequence_number(r->sequences[h->source]), h->shared);
  else
    sq_pool_truncate(pool, number, h->shared);
  for (; index < h->now.cached; index++) SQ_TRY(sq_copy_page(r->c, pool, sq_pool_extend(pool, number, index)));
  return NULL;
}

// A window's pool may have fewer pages than the one that was saved.
static squall_status *write_caches(const restoring *r, int32_t number, const sq_saved_sequence *saved) {
  const int32_t end = saved->header.now.cached;
  const char *rows = saved->rows.data;
  for (const sq_cache *cache = r->c->caches; cache < r->c->caches + r->c->cache_count; cache++) {
    const int32_t first = sq_first_saved(&saved->header, cache->window);
    const int32_t held = (int32_t)sq_max(first, sq_pool_first(cache->pool, number));
    SQ_TRY(sq_cache_write(r->c, cache, sq_pool_row(cache->pool, number), held, end,
                          rows + (size_t)(held - first) * cache->token_bytes));
    rows += (size_t)(end - first) * cache->token_bytes;
  }
  return NULL;
}

// `earlier` is the failure so far. After one, a sequence gets its tokens alone, and its next batch computes them.
static squall_status *fill(const restoring *r, size_t index, squall_status *earlier) {
  squall_sequence *s = r->sequences[index];
  const sq_saved_sequence *saved = &r->state->sequences[index];
  const sq_sequence_header *h = &saved->header;
  squall_status *status = earlier;
  for (size_t i = 0; i < r->c->pool_count && !status; i++)
    status = take_pages(r, &r->c->pools[i], sq_sequence_number(s), h);
  if (!status) status = write_caches(r, sq_sequence_number(s), saved);
  memcpy(s->tokens, saved->tokens.data, saved->tokens.size);
  memcpy(s->positions, saved->positions.data, saved->positions.size);
  memcpy(s->variants, saved->variants.data, saved->variants.size);
  sq_recurrence_cut(s, h->now.cached);
  if (r->snapshots[index]) sq_recurrence_adopt(s, r->snapshots[index], h->now.cached);
  r->snapshots[index] = NULL;
  s->now = h->now, s->edited_from = h->edited_from, s->dropped = h->dropped;
  s->floor = 0;
  for (size_t i = 0; i < r->c->cache_count; i++)
    if (sq_first_seen(r->c->caches[i].window, h->floor)) s->floor = h->floor;
  if (status) sq_sequence_cut(s, (sq_progress){h->now.length, 0});
  return status;
}

static squall_status *restore(const restoring *r) {
  SQ_TRY(check_model(r->state, r->c));
  for (size_t i = 0; i < r->count; i++) SQ_TRY(check_sequence(r->state, r->sequences[i], &r->state->sequences[i]));
  SQ_TRY(check_room(r));
  SQ_TRY(copy_snapshots(r));
  for (size_t i = 0; i < r->count && !r->state->header.partial; i++) sq_sequence_cut(r->sequences[i], (sq_progress){0});
  squall_status *status = NULL;
  for (size_t i = 0; i < r->count; i++) status = fill(r, i, status);
  return status;
}

squall_status *squall_state_restore(const squall_state *state, squall_sequence *const *sequences, size_t count) {
  SQ_TRY(sq_check_sequence_list(sequences, count));
  if (count != state->header.sequence_count)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s holds %u sequence%s, and not %zu", state->name,
                   state->header.sequence_count, state->header.sequence_count == 1 ? "" : "s", count);
  const restoring r = {state, sequences[0]->context,          sequences,
                       count, calloc(count, sizeof(int32_t)), calloc(count, sizeof(sq_snapshot *))};
  squall_status *status = r.numbers && r.snapshots ? restore(&r) : sq_out_of_memory();
  for (size_t i = 0; r.snapshots && i < count; i++) free(r.snapshots[i]);
  free(r.snapshots);
  free(r.numbers);
  return status;
}
