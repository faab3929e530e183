// GBNF, the notation for grammars that llama.cpp defines.
#ifndef SQ_MODELS_GRAMMAR_GBNF_H
#define SQ_MODELS_GRAMMAR_GBNF_H

#include "models/grammar/rules.h"

// A rule that the text may use without defining it.
typedef struct {
  const char *name;
  const sq_rules *rules;
} sq_gbnf_part;

// The text is valid UTF-8. The caller frees the arena of `rules` in any case.
squall_status *sq_gbnf_compile(sq_span text, const sq_gbnf_part *parts, size_t part_count, sq_rules *rules);

#endif
