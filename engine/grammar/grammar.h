// What a public grammar handle holds.
#ifndef SQ_ENGINE_GRAMMAR_GRAMMAR_H
#define SQ_ENGINE_GRAMMAR_GRAMMAR_H

#include "models/grammar/rules.h"

#include <squall/grammar.h>

struct squall_grammar {
  sq_rules rules;
};

#endif
