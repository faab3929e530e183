// What a context and its sequences hold.
#ifndef SQ_ENGINE_CONTEXT_H
#define SQ_ENGINE_CONTEXT_H

#include "engine/pages.h"

#include <squall/context.h>
#include <squall/plan.h>

typedef struct {
  int32_t length;
  int32_t cached; // of those tokens. The rest are computed when the sequence next grows
} sq_progress;

struct squall_sequence {
  squall_context *context; // NULL while the sequence is not handed out
  squall_token *tokens;    // [context size]
  int32_t *positions;      // [context size]
  sq_progress now, before_batch;
};

struct squall_context {
  squall_planner model;
  squall_value *candidates; // by output; NULL if none were asked for
  squall_plan *plan;

  squall_sequence *sequences;
  int32_t sequence_count;
  int32_t used_tokens;
  sq_page_pool *pools; // one for each of the model's groups
  size_t pool_count;

  // The inputs of the step that is being filled.
  int32_t *tokens, *positions, *places, *outputs;
  float *token_rows; // room for those of the widest table in host memory
  size_t step_tokens, step_outputs;

  // The last batch's results. The logits of its last step are on the device, and earlier ones are here.
  squall_token *best;
  size_t output_count, best_capacity, first_on_device;
  float *earlier_logits, *earlier_candidates;

  sq_arena arena; // holds this struct too
};

// Plans a model as a context with these options does. The planner's settings are kept in `overrides`.
squall_status *sq_plan_context(const squall_model *model, const squall_context_options *options, sq_arena *overrides,
                               squall_planner *planner);

static inline size_t sq_candidate_count(const squall_context *c) { return (size_t)squall_columns(c->candidates) / 2; }

static inline int32_t sq_sequence_number(const squall_sequence *sequence) {
  return (int32_t)(sequence - sequence->context->sequences);
}

// Adds a token that is not yet computed. The caller has checked that the context has room.
void sq_sequence_append(squall_sequence *sequence, squall_token token, int32_t position);
// Takes a place in the cache for the first token that has none, and returns that token's index.
int32_t sq_sequence_take_place(squall_sequence *sequence);
// Keeps `to.length` tokens, and at most `to.cached` of them in the cache.
void sq_sequence_cut(squall_sequence *sequence, sq_progress to);

#endif
