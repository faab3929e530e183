// Opening tokenizers, and seeing what they make of a text, for the tests of this folder.
#ifndef SQ_TESTS_MODELS_TOKENIZER_FIXTURE_H
#define SQ_TESTS_MODELS_TOKENIZER_FIXTURE_H

#include "engine/tokenizer.h"
#include "tests/support/check.h"

#define STORED SQ_SOURCE_DIR "/tests/models/tokenizer/data/"

// Everything that these return lives until close_tokenizers, which each suite calls when a test ends.
void close_tokenizers(void);

squall_status *try_tokenizer(const char *path, squall_tokenizer **tokenizer);
squall_tokenizer *open_tokenizer(const char *path);
// What the models opened so far have warned of.
const char *tokenizer_warnings(void);

// Ids are written as "1 2 3".
const char *encoded(const squall_tokenizer *tokenizer, sq_span text, sq_encode_options options);
const char *decoded(const squall_tokenizer *tokenizer, const char *ids, squall_detokenizer_options options);

#define assert_encodes(tokenizer, text, ids, ...)                                                                      \
  cr_assert_str_eq(encoded(tokenizer, sq_span_of(text), (sq_encode_options){__VA_ARGS__}), ids)
#define assert_decodes(tokenizer, ids, text, ...)                                                                      \
  cr_assert_str_eq(decoded(tokenizer, ids, *SQUALL_DETOKENIZER_OPTIONS(__VA_ARGS__)), text)

#endif
