// A token's variant names the adapters that it was computed under: 0 for none. Only equal variants share a cache.
// It is a hash of the adapters' contents and scales, in any order, so it holds across processes and machines.
#ifndef SQ_ENGINE_VARIANT_H
#define SQ_ENGINE_VARIANT_H

#include "engine/context.h"

// Keeps each sequence's choice of the planned model's adapters. `scales` are a new sequence's, and may be NULL.
squall_status *sq_adapter_choices_create(squall_context *context, const float *scales);

// Gives a fork the adapters of its source, or with NULL gives a new sequence the context's.
void sq_inherit_adapters(squall_sequence *sequence, const squall_sequence *source);

// One hash of the adapters that the sequence has on, and their scales; 0 for none.
uint64_t sq_adapters_hash(const squall_sequence *sequence);
// The same for people, such as "style.gguf at 0.5, tone at 1", or "no adapters". It is cut to fit.
void sq_describe_adapters(const squall_sequence *sequence, char *text, size_t size);

// How many of the first `length` of `variants` are those that the sequence would give to these `count` tokens.
int32_t sq_common_variants(const squall_sequence *sequence, const squall_token *tokens, size_t count,
                           const uint64_t *variants, int32_t length);

// A batch calls these three in turn.
// Finds where each adapter starts once the sequence has its part of the batch, which is grouped and fits the context.
// Tokens that were computed otherwise leave the cache.
squall_status *sq_settle_variants(squall_sequence *sequence, const squall_batch *batch);
// Sets the variants of the tokens that are not in the cache.
void sq_assign_variants(squall_sequence *sequence);
// Uploads the adapters' scales for the tokens of the step.
squall_status *sq_write_adapter_scales(squall_context *context, size_t tokens);

#endif
