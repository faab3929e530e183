// Sequences: their tokens, and how many of them the cache holds.
#include "base/numbers.h"
#include "engine/context.h"

#include <stdlib.h>

static squall_status *hand_out(squall_context *c, squall_sequence *sequence) {
  // The system maps these as they are first written, so a short sequence costs little.
  const size_t size = (size_t)c->model.context_size;
  if (!sequence->tokens) sequence->tokens = calloc(size, sizeof *sequence->tokens);
  if (!sequence->positions) sequence->positions = calloc(size, sizeof *sequence->positions);
  if (!sequence->tokens || !sequence->positions) return sq_out_of_memory();
  sequence->context = c;
  return NULL;
}

squall_status *squall_sequence_create(squall_context *context, squall_sequence **sequence) {
  *sequence = NULL;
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
  if (!sequence) return;
  sq_sequence_cut(sequence, (sq_progress){0});
  sequence->context = NULL;
}

int32_t squall_sequence_length(const squall_sequence *sequence) { return sequence->now.length; }
const squall_token *squall_sequence_tokens(const squall_sequence *sequence) { return sequence->tokens; }

int32_t squall_sequence_common_prefix(const squall_sequence *sequence, const squall_token *tokens, size_t count) {
  int32_t same = 0;
  while (same < sequence->now.length && (size_t)same < count && sequence->tokens[same] == tokens[same]) same++;
  return same;
}

squall_status *squall_sequence_rewind(squall_sequence *sequence, int32_t length) {
  if (length < 0 || length > sequence->now.length)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot rewind a sequence of %d tokens to %d", sequence->now.length,
                   length);
  sq_sequence_cut(sequence, (sq_progress){length, length});
  return NULL;
}

// What a window has dropped depends on the window before it, and so on back, so it is computed again from the start.
void sq_sequence_cut(squall_sequence *sequence, sq_progress to) {
  squall_context *c = sequence->context;
  const int32_t number = sq_sequence_number(sequence);
  to.cached = (int32_t)sq_min(to.cached, sequence->now.cached);
  for (size_t i = 0; i < c->pool_count; i++)
    if (!sq_pool_reaches(&c->pools[i], number, to.cached)) to.cached = 0;
  for (size_t i = 0; i < c->pool_count; i++) sq_pool_truncate(&c->pools[i], number, to.cached);
  c->used_tokens -= sequence->now.length - to.length;
  sequence->now = to;
}

void sq_sequence_append(squall_sequence *sequence, squall_token token, int32_t position) {
  sequence->tokens[sequence->now.length] = token;
  sequence->positions[sequence->now.length++] = position;
  sequence->context->used_tokens++;
}

int32_t sq_sequence_take_place(squall_sequence *sequence) {
  squall_context *c = sequence->context;
  for (size_t i = 0; i < c->pool_count; i++)
    sq_pool_extend(&c->pools[i], sq_sequence_number(sequence), sequence->now.cached);
  return sequence->now.cached++;
}
