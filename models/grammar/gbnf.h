// GBNF, the notation for grammars that llama.cpp defines.
#ifndef SQ_MODELS_GRAMMAR_GBNF_H
#define SQ_MODELS_GRAMMAR_GBNF_H

#include "models/grammar/rules.h"

// The text is valid UTF-8. The caller frees the arena of `rules` in any case.
squall_status *sq_gbnf_compile(sq_span text, sq_rules *rules);

#endif
