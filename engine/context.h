// What a context and its sequences hold.
#ifndef SQ_ENGINE_CONTEXT_H
#define SQ_ENGINE_CONTEXT_H

#include "engine/caches.h"
#include "engine/recurrent.h"

#include <squall/context.h>
#include <squall/plan.h>

typedef struct {
  int32_t length;
  int32_t cached; // of those tokens. The rest are computed when the sequence next grows
} sq_progress;

typedef struct {
  int32_t first, count;
} sq_token_range;

struct squall_sequence {
  squall_context *context; // NULL while the sequence is not handed out
  squall_token *tokens;    // these three are [context size]
  int32_t *positions;
  uint64_t *variants; // see engine/variant.h
  sq_progress now;

  int32_t floor;          // below this index a token would miss part of a window, though its pages may be there
  int32_t edited_from;    // from this index the cache is not what the tokens alone would give; INT32_MAX for nowhere
  sq_token_range dropped; // by context shifts, from the text that it continues
  sq_recurrence recurrence;

  // While a batch runs.
  sq_progress before_batch;
  size_t first_in_batch, last_in_batch;
  int32_t growth;
};

struct squall_context {
  squall_planner model;
  squall_value *candidates; // by output; NULL if none were asked for
  squall_plan *plan;
  int32_t stages; // the devices that it may span, which work on as many steps at once

  squall_sequence *sequences;
  int32_t sequence_count;
  sq_page_pool *pools; // one for each of the model's groups
  size_t pool_count;
  sq_page_pool *full_pool; // that of the layers that keep every token, or NULL. The others always have room
  sq_cache *caches;
  size_t cache_count;
  void *page;          // room for one of any cache
  uint64_t model_hash; // once saved state has needed it

  struct sq_adapter_choices *choices; // see engine/variant.h; NULL without adapters

  // The inputs of the step that is being filled.
  int32_t *tokens, *positions, *places, *outputs, *lengths;
  float *token_rows; // room for those of the widest table in host memory
  float *embeddings, *table_shares;
  int32_t *axis_offsets; // see engine/axes.h
  size_t step_tokens, step_outputs;

  // The last batch's results. The logits of its last step are on the device, and earlier ones are here.
  // They are in the order that they ran, which is by sequence.
  squall_token *best;
  size_t *result_of_output;
  size_t output_count, first_on_device;
  size_t *next_in_batch, *output_of_token; // by token of the batch: the next of its sequence, and the outputs before it
  size_t batch_capacity, output_total;
  float *earlier_logits, *earlier_candidates;

  sq_arena arena; // holds this struct too
};

// A model with the rope, cache types and adapters of these options. Its settings are kept in `overrides`.
squall_status *sq_context_source(const squall_model *model, const squall_context_options *options, sq_arena *overrides,
                                 sq_model_source *source);
// Plans a model as a context with these options does. The planner's settings are kept in `overrides`.
squall_status *sq_plan_context(const squall_model *model, const squall_context_options *options, sq_arena *overrides,
                               squall_planner *planner);

static inline size_t sq_candidate_count(const squall_context *c) { return (size_t)squall_columns(c->candidates) / 2; }

static inline int32_t sq_sequence_number(const squall_sequence *sequence) {
  return (int32_t)(sequence - sequence->context->sequences);
}

// Adds a token that is not yet computed. The caller has checked that the context has room.
void sq_sequence_append(squall_sequence *sequence, squall_token token, int32_t position);
// Takes a place in the cache for the first token that has none.
squall_status *sq_sequence_take_place(squall_sequence *sequence);
// Keeps `to.length` tokens, and at most `to.cached` of them in the cache.
void sq_sequence_cut(squall_sequence *sequence, sq_progress to);
// The lowest index at which a token would find all that it sees.
int32_t sq_sequence_floor(const squall_sequence *sequence);
// The most of its first `length` tokens that it can go on from without computing them again.
int32_t sq_sequence_resumable(const squall_sequence *sequence, int32_t length);
// Fails if one of these tokens was given as an embedding.
squall_status *sq_check_recomputable(const squall_sequence *sequence, int32_t first, int32_t end);
// As squall_sequence_reuse, but takes at most `limit` tokens. The others may still invoke an activated LoRA.
squall_status *sq_sequence_reuse(squall_sequence *sequence, const squall_token *tokens, size_t count, size_t limit,
                                 int32_t *reused);
// How many more tokens it can take while no other sequence grows.
int32_t sq_sequence_room(const squall_sequence *sequence);
// Removes a range, and moves the positions of the tokens after it.
squall_status *sq_sequence_edit(squall_sequence *sequence, sq_token_range removed, int32_t distance);

#endif
