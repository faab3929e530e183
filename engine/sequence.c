// Sequences: their tokens, how many of them the cache holds, and sharing those.
#include "base/numbers.h"
#include "engine/source.h"
#include "engine/variant.h"

#include <stdlib.h>
#include <string.h>

static squall_status *hand_out(squall_context *c, squall_sequence *sequence) {
  // The system maps these as they are first written, so a short sequence costs little.
  const size_t size = (size_t)c->model.context_size;
  if (!sequence->tokens) sequence->tokens = calloc(size, sizeof *sequence->tokens);
  if (!sequence->positions) sequence->positions = calloc(size, sizeof *sequence->positions);
  if (!sequence->variants) sequence->variants = calloc(size, sizeof *sequence->variants);
  if (!sequence->tokens || !sequence->positions || !sequence->variants) return sq_out_of_memory();
  sequence->context = c;
  sequence->edited_from = INT32_MAX;
  sq_inherit_adapters(sequence, NULL);
  return NULL;
}

squall_status *squall_sequence_create(squall_context *context, squall_sequence **sequence) {
  *sequence = NULL;
  if (!context->sequences)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the context was only planned, and holds no weights");
  for (int32_t i = 0; i < context->sequence_count; i++) {
    if (context->sequences[i].context) continue;
    SQ_TRY(hand_out(context, &context->sequences[i]));
    *sequence = &context->sequences[i];
    return NULL;
  }
  return sq_fail(SQUALL_CONTEXT_FULL, "all %d sequences of the context are in use; raise max_sequences",
                 context->sequence_count);
}

void squall_sequence_free(squall_sequence *sequence) {
  if (!sequence || !sequence->context) return;
  sq_sequence_cut(sequence, (sq_progress){0});
  sequence->context = NULL;
}

void squall_sequence_keep(squall_sequence *sequence) {
  squall_context *c = sequence->context;
  for (squall_sequence *other = c->sequences; other < c->sequences + c->sequence_count; other++)
    if (other != sequence) squall_sequence_free(other);
}

size_t squall_context_sequences(squall_context *context, squall_sequence **sequences) {
  size_t count = 0;
  for (squall_sequence *s = context->sequences; s < context->sequences + context->sequence_count; s++) {
    if (s->context && sequences) sequences[count] = s;
    count += s->context != NULL;
  }
  return count;
}

int32_t squall_sequence_length(const squall_sequence *sequence) { return sequence->now.length; }
const squall_token *squall_sequence_tokens(const squall_sequence *sequence) { return sequence->tokens; }

int32_t squall_sequence_common_prefix(const squall_sequence *sequence, const squall_token *tokens, size_t count) {
  int32_t same = 0;
  while (same < sequence->now.length && (size_t)same < count && sequence->tokens[same] == tokens[same] &&
         tokens[same] >= 0)
    same++;
  return same;
}

int32_t sq_sequence_room(const squall_sequence *sequence) {
  const squall_context *c = sequence->context;
  const int32_t cached = sequence->now.cached;
  int64_t most = c->model.context_size;
  if (c->full_pool) {
    const int32_t copies = sq_pool_needs(c->full_pool, sq_sequence_number(sequence), cached, cached);
    const int64_t pages = sq_divide_up(cached, SQUALL_PAGE_TOKENS) + c->full_pool->free_count - copies;
    most = sq_min(most, pages * SQUALL_PAGE_TOKENS);
  }
  return (int32_t)sq_max(most - sequence->now.length, 0);
}

// Going back.

int32_t sq_sequence_floor(const squall_sequence *sequence) {
  const squall_context *c = sequence->context;
  int64_t floor = sequence->floor;
  if (c->model.encoded && sequence->now.cached) floor = sq_max(floor, sq_decoder_start(sequence) + 1);
  for (size_t i = 0; i < c->pool_count; i++)
    floor = sq_max(floor, sq_pool_floor(&c->pools[i], sq_sequence_number(sequence)));
  return (int32_t)floor;
}

// What a window has dropped depends on the window before it, and so on back, so it is computed again from the start.
int32_t sq_sequence_resumable(const squall_sequence *sequence, int32_t length) {
  length = sq_recurrence_known(sequence, (int32_t)sq_min(length, sequence->now.cached));
  return length >= sq_sequence_floor(sequence) ? length : 0;
}

squall_status *sq_check_recomputable(const squall_sequence *sequence, int32_t first, int32_t end) {
  for (int32_t i = first; i < end; i++)
    if (sequence->tokens[i] < 0)
      return sq_fail(SQUALL_UNSUPPORTED,
                     "token %d of the sequence would have to be computed again, but it was given as an embedding; "
                     "rewind to before it",
                     i);
  return NULL;
}

void sq_sequence_cut(squall_sequence *sequence, sq_progress to) {
  squall_context *c = sequence->context;
  to.cached = sq_sequence_resumable(sequence, to.cached);
  for (size_t i = 0; i < c->pool_count; i++) sq_pool_truncate(&c->pools[i], sq_sequence_number(sequence), to.cached);
  sq_recurrence_cut(sequence, to.cached);
  if (to.cached == 0) sequence->floor = 0;
  if (to.cached <= sequence->edited_from) sequence->edited_from = INT32_MAX;
  if (to.length <= sequence->dropped.first) sequence->dropped = (sq_token_range){0};
  sequence->now = to;
}

squall_status *squall_sequence_rewind(squall_sequence *sequence, int32_t length) {
  if (length < 0 || length > sequence->now.length)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot rewind a sequence of %d tokens to %d", sequence->now.length,
                   length);
  SQ_TRY(sq_check_recomputable(sequence, sq_sequence_resumable(sequence, length), length));
  sq_sequence_cut(sequence, (sq_progress){length, length});
  return NULL;
}

// Sharing.

// Makes a sequence hold the start of another, which can be resumed at `to.cached`.
static squall_status *share(squall_sequence *sequence, squall_sequence *source, sq_progress to) {
  squall_context *c = sequence->context;
  if (to.cached == source->now.cached) SQ_TRY(sq_recurrence_snapshot(source));
  sq_sequence_cut(sequence, (sq_progress){0});
  for (size_t i = 0; i < c->pool_count; i++)
    sq_pool_share(&c->pools[i], sq_sequence_number(sequence), sq_sequence_number(source), to.cached);
  sq_recurrence_share(sequence, source, to.cached);
  memcpy(sequence->tokens, source->tokens, (size_t)to.length * sizeof *source->tokens);
  memcpy(sequence->positions, source->positions, (size_t)to.length * sizeof *source->positions);
  memcpy(sequence->variants, source->variants, (size_t)to.length * sizeof *source->variants);
  sequence->now = to;
  sequence->floor = source->floor;
  return NULL;
}

squall_status *squall_sequence_fork(squall_sequence *sequence, squall_sequence **fork) {
  *fork = NULL;
  SQ_TRY(sq_recurrence_snapshot(sequence));
  squall_sequence *made;
  SQ_TRY(squall_sequence_create(sequence->context, &made));
  SQ_TRY(share(made, sequence, sequence->now)); // has its snapshot, so it cannot fail
  sq_inherit_adapters(made, sequence);
  made->edited_from = sequence->edited_from;
  made->dropped = sequence->dropped;
  *fork = made;
  return NULL;
}

// How many of these tokens `sequence` can take from `source`. Only its own edits are of use to it.
static int32_t reusable(const squall_sequence *sequence, const squall_sequence *source, const squall_token *tokens,
                        size_t count, size_t limit) {
  int32_t same = squall_sequence_common_prefix(source, tokens, limit), in_place = 0;
  if (source != sequence) same = (int32_t)sq_min(same, source->edited_from);
  while (in_place < same && source->positions[in_place] == in_place) in_place++;
  return sq_sequence_resumable(source, sq_common_variants(sequence, tokens, count, source->variants, in_place));
}

squall_status *sq_sequence_reuse(squall_sequence *sequence, const squall_token *tokens, size_t count, size_t limit,
                                 int32_t *reused) {
  squall_context *c = sequence->context;
  squall_sequence *best = sequence;
  int32_t most = reusable(sequence, sequence, tokens, count, limit);
  for (squall_sequence *other = c->sequences; other < c->sequences + c->sequence_count; other++) {
    const int32_t length =
        other->context && other->now.cached > most ? reusable(sequence, other, tokens, count, limit) : 0;
    if (length > most) best = other, most = length;
  }
  if (best == sequence)
    sq_sequence_cut(sequence, (sq_progress){most, most});
  else
    SQ_TRY(share(sequence, best, (sq_progress){most, most}));
  if (reused) *reused = most;
  return NULL;
}

squall_status *squall_sequence_reuse(squall_sequence *sequence, const squall_token *tokens, size_t count,
                                     int32_t *reused) {
  return sq_sequence_reuse(sequence, tokens, count, count, reused);
}

// Growing.

void sq_sequence_append(squall_sequence *sequence, squall_token token, int32_t position) {
  sequence->tokens[sequence->now.length] = token;
  sequence->positions[sequence->now.length++] = position;
}

// If the copy fails, the page holds nothing, and the sequence is computed again.
squall_status *sq_sequence_take_place(squall_sequence *sequence) {
  squall_context *c = sequence->context;
  const int32_t index = sequence->now.cached++;
  squall_status *status = NULL;
  for (sq_page_pool *pool = c->pools; pool < c->pools + c->pool_count && !status; pool++)
    status = sq_copy_page(c, pool, sq_pool_extend(pool, sq_sequence_number(sequence), index));
  if (status) sq_sequence_cut(sequence, (sq_progress){sequence->now.length, 0});
  return status;
}
