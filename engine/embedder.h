// What an embedder holds: the model's graph for its tokens' final states, and a second graph for what follows pooling.
#ifndef SQ_ENGINE_EMBEDDER_H
#define SQ_ENGINE_EMBEDDER_H

#include "engine/planner_states.h"
#include "engine/tokenizer.h"

#include <squall/embed.h>
#include <squall/plan.h>

// An input, as it runs.
typedef struct {
  size_t first; // in the list of tokens
  int32_t count;
  int32_t second;   // the index at which the second text of a pair starts, or `count`
  int32_t unpooled; // tokens at the start that pooling leaves out
} sq_embed_input;

// A call's inputs. A zeroed one is empty.
typedef struct {
  sq_text tokens; // of squall_token
  sq_embed_input *items;
  size_t count, truncated;
} sq_embed_inputs;

struct squall_embedder {
  const squall_tokenizer *tokenizer; // or NULL
  squall_pooling pooling;
  squall_pooling reduction; // the same, or for RANK how the classifier's input is pooled
  int32_t max_tokens;
  int32_t step_tokens; // what a step is filled to. An encoder's longer input has a step to itself
  bool normalizes, lowercases, pools_prompt, says_yes_first;

  squall_planner model, head;
  squall_plan *plan, *head_plan; // the second is NULL if nothing follows pooling
  squall_value *head_input, *head_output;

  // The inputs of a step; its states, or its rows of a table in host memory; and what awaits the head.
  int32_t *tokens, *positions, *places, *lengths, *segments, *outputs;
  float *rows, *pooled;

  // The last call's results.
  float *values;
  int32_t *token_counts;

  sq_arena arena; // holds this struct too
};

// Encodes each input, or with a query each pair, and checks it. The caller frees `made`, also after a failure.
squall_status *sq_embed_inputs_make(const squall_embedder *embedder, const squall_input *query,
                                    const squall_input *inputs, size_t count, const squall_embed_options *options,
                                    sq_embed_inputs *made);
void sq_embed_inputs_free(sq_embed_inputs *inputs);

#endif
