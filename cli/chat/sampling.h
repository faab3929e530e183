// The sampler of a run: Squall's defaults, under the model's, under the command line's.
#ifndef SQ_CLI_CHAT_SAMPLING_H
#define SQ_CLI_CHAT_SAMPLING_H

#include "cli/session.h"

// Compiles the grammar or the schema that the command line gives, if any.
squall_status *sq_open_grammar(sq_session *session);
// Needs the model and its tokenizer. Also says how many candidates the device should find.
squall_status *sq_open_sampler(sq_session *session);

// The words as a list that ends with NULL, with \n, \t, \r and \\ read as in C.
const char *const *sq_unescaped(sq_arena *arena, sq_words words);

#endif
