// The sequences that no answer is using. They keep what they have computed, for later prompts that start alike.
#ifndef SQ_SERVER_PREFIXES_H
#define SQ_SERVER_PREFIXES_H

#include "base/text.h"

#include <squall/context.h>

// It is ready once it has a context.
typedef struct {
  squall_context *context;
  sq_text kept; // squall_sequence *, the least recently used first
} sq_prefixes;

// Gives a sequence that holds the longest start of the tokens that the context has computed.
squall_status *sq_prefixes_take(sq_prefixes *prefixes, const squall_token *tokens, size_t count,
                                squall_sequence **sequence);
void sq_prefixes_keep(sq_prefixes *prefixes, squall_sequence *sequence);
// Makes some room in the cache, at the cost of the least recently used. False if nothing is kept.
bool sq_prefixes_evict(sq_prefixes *prefixes);
// Frees them all.
void sq_prefixes_clear(sq_prefixes *prefixes);

#endif
