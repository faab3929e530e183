// Each sequence's choice of adapters, and the variants that it gives to tokens.
#include "engine/variant.h"

#include "base/numbers.h"
#include "engine/adapt.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

enum { NEVER = INT32_MAX };

// Each row has a value for each adapter.
struct sq_adapter_choices {
  size_t count;
  const squall_adapter *const *adapters;
  float *usual;    // one row
  float *scales;   // a row for each sequence
  int32_t *starts; // a row for each sequence: the first token that the adapter applies to, while a batch runs
  float *step;     // a row for each token of a step
};
typedef struct sq_adapter_choices choices;

static float *scales_of(const squall_sequence *s) {
  return s->context->choices->scales + (size_t)sq_sequence_number(s) * s->context->choices->count;
}

static int32_t *starts_of(const squall_sequence *s) {
  return s->context->choices->starts + (size_t)sq_sequence_number(s) * s->context->choices->count;
}

static squall_status *check_scales(const choices *c, const float *scales) {
  for (size_t i = 0; scales && i < c->count; i++)
    if (!isfinite(scales[i]))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the adapter %s cannot have the scale %g", c->adapters[i]->info.path,
                     scales[i]);
  return NULL;
}

squall_status *sq_adapter_choices_create(squall_context *context, const float *scales) {
  const squall_planner *model = &context->model;
  const size_t count = model->source.adapter_count, sequences = (size_t)model->max_sequences;
  if (!count) return NULL;
  sq_arena *arena = &context->arena;
  choices *c = SQ_NEW(arena, choices, 1);
  if (!c) return sq_out_of_memory();
  *c = (choices){count,
                 model->source.adapters,
                 SQ_NEW(arena, float, count),
                 sq_arena_alloc(arena, sequences, count * sizeof(float)),
                 sq_arena_alloc(arena, sequences, count * sizeof(int32_t)),
                 sq_arena_alloc(arena, (size_t)model->tokens->capacity, count * sizeof(float))};
  if (!c->usual || !c->scales || !c->starts || !c->step) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) c->usual[i] = scales ? scales[i] : 1;
  context->choices = c;
  return check_scales(c, scales);
}

void sq_inherit_adapters(squall_sequence *sequence, const squall_sequence *source) {
  const choices *c = sequence->context->choices;
  if (c) memcpy(scales_of(sequence), source ? scales_of(source) : c->usual, c->count * sizeof(float));
}

squall_status *squall_sequence_set_adapters(squall_sequence *sequence, const float *scales) {
  const choices *c = sequence->context->choices;
  if (!c) return NULL;
  SQ_TRY(check_scales(c, scales));
  memcpy(scales_of(sequence), scales ? scales : c->usual, c->count * sizeof(float));
  return NULL;
}

// Tokens from one index on that have one variant.
typedef struct {
  uint64_t variant;
  int32_t end;
} stretch;

static stretch stretch_at(const squall_sequence *s, const int32_t *starts, int32_t index) {
  const choices *c = s->context->choices;
  stretch found = {0, NEVER};
  for (size_t i = 0; c && i < c->count; i++) {
    const float scale = scales_of(s)[i];
    if (scale == 0) continue;
    if (starts[i] > index)
      found.end = (int32_t)sq_min(found.end, starts[i]);
    else
      found.variant += XXH3_64bits_withSeed(&scale, sizeof scale, c->adapters[i]->info.hash);
  }
  return found;
}

uint64_t sq_adapters_hash(const squall_sequence *sequence) {
  static const int32_t at_once[SQ_MAX_ADAPTERS];
  return stretch_at(sequence, at_once, 0).variant;
}

void sq_describe_adapters(const squall_sequence *sequence, char *text, size_t size) {
  const choices *c = sequence->context->choices;
  snprintf(text, size, "no adapters");
  for (size_t i = 0, used = 0; c && i < c->count && used < size; i++)
    if (scales_of(sequence)[i] != 0)
      used += (size_t)snprintf(text + used, size - used, "%s%s at %g", used ? ", " : "", c->adapters[i]->info.path,
                               scales_of(sequence)[i]);
}

static int32_t start_among(const squall_adapter_info *adapter, const squall_token *tokens, size_t count) {
  const size_t size = adapter->invocation_count;
  if (!size) return 0;
  for (size_t end = count; end >= size; end--)
    if (tokens[end - size] == adapter->invocation[0] &&
        memcmp(tokens + end - size, adapter->invocation, size * sizeof *tokens) == 0)
      return (int32_t)sq_min((int64_t)(end - size), NEVER);
  return NEVER;
}

static void find_starts(const squall_sequence *s, const squall_token *tokens, size_t count, int32_t *starts) {
  const choices *c = s->context->choices;
  for (size_t i = 0; c && i < c->count; i++)
    starts[i] = scales_of(s)[i] != 0 ? start_among(&c->adapters[i]->info, tokens, count) : NEVER;
}

static int32_t agreeing(const squall_sequence *s, const int32_t *starts, const uint64_t *variants, int32_t length) {
  for (int32_t i = 0; i < length;)
    for (const stretch next = stretch_at(s, starts, i); i < next.end && i < length; i++)
      if (variants[i] != next.variant) return i;
  return length;
}

int32_t sq_common_variants(const squall_sequence *sequence, const squall_token *tokens, size_t count,
                           const uint64_t *variants, int32_t length) {
  int32_t starts[SQ_MAX_ADAPTERS];
  find_starts(sequence, tokens, count, starts);
  return agreeing(sequence, starts, variants, length);
}

// Puts the sequence's part of the batch after its tokens, without counting them.
// True if nothing shows which adapters they had: none needs logits, and all can be computed again.
static bool look_ahead(squall_sequence *s, const squall_batch *batch) {
  bool unseen = batch->tokens;
  size_t i = s->first_in_batch;
  for (int32_t n = 0; n < s->growth; n++) {
    if (n) i = s->context->next_in_batch[i];
    const squall_token token = s->tokens[s->now.length + n] = batch->tokens ? batch->tokens[i] : -1;
    unseen &= token >= 0 && !(batch->outputs ? batch->outputs[i] : i + 1 == batch->count);
  }
  return unseen;
}

// The early parts of a long prompt may hold earlier invocations. Until logits are wanted, those start nothing.
squall_status *sq_settle_variants(squall_sequence *sequence, const squall_batch *batch) {
  squall_sequence *s = sequence;
  if (!s->context->choices) return NULL;
  int32_t *starts = starts_of(s);
  if (look_ahead(s, batch)) {
    find_starts(s, s->tokens, 0, starts);
    if (agreeing(s, starts, s->variants, s->now.cached) == s->now.cached) return NULL;
  }
  find_starts(s, s->tokens, (size_t)s->now.length + (size_t)s->growth, starts);
  const int32_t kept = agreeing(s, starts, s->variants, s->now.cached);
  if (kept == s->now.cached) return NULL;
  SQ_TRY(sq_annotate(sq_check_recomputable(s, sq_sequence_resumable(s, kept), s->now.length), "its adapters changed"));
  sq_sequence_cut(s, (sq_progress){s->now.length, kept});
  s->before_batch = s->now;
  return NULL;
}

void sq_assign_variants(squall_sequence *sequence) {
  const int32_t *starts = sequence->context->choices ? starts_of(sequence) : NULL;
  for (int32_t i = sequence->now.cached; i < sequence->now.length;)
    for (const stretch next = stretch_at(sequence, starts, i); i < next.end && i < sequence->now.length; i++)
      sequence->variants[i] = next.variant;
}

squall_status *sq_write_adapter_scales(squall_context *context, size_t tokens) {
  const choices *c = context->choices;
  if (!c) return NULL;
  for (size_t row = 0; row < tokens; row++) {
    const squall_sequence *s = &context->sequences[context->places[2 * row]];
    for (size_t i = 0; i < c->count; i++)
      c->step[row * c->count + i] = context->places[2 * row + 1] >= starts_of(s)[i] ? scales_of(s)[i] : 0;
  }
  return squall_plan_write(context->plan, context->model.adaptation->scales, 0, c->step,
                           tokens * c->count * sizeof(float));
}
