// What a context and its sequences hold.
#ifndef SQ_ENGINE_CONTEXT_H
#define SQ_ENGINE_CONTEXT_H

#include "engine/planner.h"

#include <squall/context.h>
#include <squall/plan.h>

struct squall_sequence {
  squall_context *context; // NULL while the sequence is not handed out
  int32_t length;
  int32_t length_before; // the batch that is running
  int32_t *pages;        // its row of the page table
};

struct squall_context {
  squall_planner model;
  squall_value *candidates; // by output; NULL if none were asked for
  squall_plan *plan;

  squall_sequence *sequences;
  int32_t sequence_count;
  int32_t used_tokens;
  int32_t *free_pages, free_page_count; // a stack

  // The inputs of the step that is being filled.
  int32_t *tokens, *positions, *places, *outputs;

  // The last batch's results. The logits of its last step are on the device, and earlier ones are here.
  squall_token *best;
  size_t output_count, best_capacity, first_on_device;
  float *earlier_logits, *earlier_candidates;

  sq_arena arena; // holds this struct too
};

enum { SQ_DEFAULT_BATCH = 512 };

// Plans a model as a context with these options does. The planner's settings are kept in `overrides`.
squall_status *sq_plan_context(const squall_model *model, const squall_context_options *options, sq_arena *overrides,
                               squall_planner *planner);

static inline size_t sq_candidate_count(const squall_context *c) { return (size_t)squall_columns(c->candidates) / 2; }

// Takes a place in the cache for a sequence's next token. The caller has checked that the context has room.
squall_status *sq_sequence_grow(squall_sequence *sequence);

#endif
