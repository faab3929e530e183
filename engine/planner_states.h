// Planning a model for embeddings: the final states of its tokens, and the head that follows their pooling.
#ifndef SQ_ENGINE_PLANNER_STATES_H
#define SQ_ENGINE_PLANNER_STATES_H

#include "engine/planner.h"
#include "models/sentence_transformers.h"

// Whether a token sees only those before it.
bool sq_is_causal(squall_planner *planner);
// Whether the model's file has nothing to make logits with.
bool sq_lacks_logits(squall_planner *planner);
bool sq_has_classifier(squall_planner *planner);
// Whether the classifier's two labels are "yes" and "no", in that order.
bool sq_classifier_says_yes_first(squall_planner *planner);

// Both take pooled states. Without dense modules, the second returns them as they are.
squall_value *sq_plan_classifier(squall_planner *planner, squall_value *pooled);
squall_value *sq_plan_dense_modules(squall_planner *p, squall_value *x);
// Asks for the tensors of both where a file is to be written. Otherwise it skips them: they have a graph of their own.
void sq_account_for_heads(squall_planner *planner);

// Writes the keys about embeddings that are no answer to a planner's question.
void sq_put_embedding_keys(squall_planner *planner, sq_metadata_builder *builder);

#endif
