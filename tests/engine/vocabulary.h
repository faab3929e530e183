// A tiny model's tokenizer, of bytes and of some tokens that a test chooses.
#ifndef SQ_TESTS_ENGINE_VOCABULARY_H
#define SQ_TESTS_ENGINE_VOCABULARY_H

#include "engine/model.h"
#include "tests/support/tiny.h"

#define BYTE_TOKEN(byte) (3 + (uint8_t)(byte))

typedef struct {
  squall_model *model;
  squall_tokenizer *tokenizer;
} vocabulary;

// `tokens` ends with NULL. Those that start with "<|" or "[" are control tokens. Either may be NULL.
vocabulary vocabulary_open(const char *const *tokens, const char *chat_template);
void vocabulary_free(vocabulary *v);
void vocabulary_set(vocabulary *v, sq_meta entry);

typedef struct {
  squall_token items[512];
  size_t count;
} token_list;

// With control tokens, and without a start token.
token_list tokens_of(const vocabulary *v, const char *text);

#endif
