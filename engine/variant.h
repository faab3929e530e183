// A token's variant names the adapters that it was computed under: 0 for none. Only equal variants share a cache.
#ifndef SQ_ENGINE_VARIANT_H
#define SQ_ENGINE_VARIANT_H

#include "engine/context.h"

// Sets the variants of the sequence's tokens from `first` on, which a batch has just appended.
void sq_assign_variants(squall_sequence *sequence, int32_t first);

// How many of the first `length` of `variants` are those that the sequence would give to these `count` tokens.
int32_t sq_common_variants(const squall_sequence *sequence, const squall_token *tokens, size_t count,
                           const uint64_t *variants, int32_t length);

// Gives a fork the adapters of its source, or with NULL gives a new sequence the context's.
void sq_inherit_adapters(squall_sequence *sequence, const squall_sequence *source);

#endif
