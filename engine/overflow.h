// Going on past the end of a context, by dropping the oldest tokens after the first `keep`.
#ifndef SQ_ENGINE_OVERFLOW_H
#define SQ_ENGINE_OVERFLOW_H

#include "engine/context.h"

// Drops half of what may be dropped. Does nothing if that is no token, or if forks leave no room to do it.
squall_status *sq_make_room(squall_sequence *sequence, int32_t keep);

// Gives the prompt without the tokens that must go: `*shortened`, which the caller frees, or NULL if it fits whole. The
// sequence drops the same ones, so that it can still be reused.
squall_status *sq_shorten_prompt(squall_sequence *sequence, int32_t keep, const squall_token *prompt, size_t count,
                                 squall_token **shortened, sq_token_range *dropped);

#endif
