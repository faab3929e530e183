// What the names in GGUF's tokenizer.ggml.pre stand for, since the file holds no patterns.
#ifndef SQ_MODELS_TOKENIZER_GGUF_PRE_H
#define SQ_MODELS_TOKENIZER_GGUF_PRE_H

#include "base/text.h"

typedef struct {
  const char *names;       // with a space between each two
  const char *patterns[6]; // each cuts the words of the one before, and isolates its matches
  bool ignore_merges;
  bool add_bos, add_separator; // where the file does not say
  bool signs_spaces;           // it spells as SentencePiece does, not in GPT-2's alphabet
} sq_gguf_pre;

// NULL if the name is unknown.
const sq_gguf_pre *sq_gguf_pre_find(sq_span name);
// NULL past the last index.
const sq_gguf_pre *sq_gguf_pre_at(size_t index);

#endif
