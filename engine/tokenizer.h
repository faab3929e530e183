// What a public tokenizer handle holds.
#ifndef SQ_ENGINE_TOKENIZER_H
#define SQ_ENGINE_TOKENIZER_H

#include "engine/model.h"
#include "models/tokenizer/tokenizer.h"

#include <squall/text.h>

struct squall_tokenizer {
  const squall_model *model;
  sq_tokenizer *tokenizer;
  struct sq_trie *_Atomic trie; // for grammars, once one has needed it
};

#endif
