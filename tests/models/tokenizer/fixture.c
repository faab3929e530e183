// The tokenizer tests' helpers. Each test is a process of its own, so they can keep what they make in statics.
#include "tests/models/tokenizer/fixture.h"

#include <stdlib.h>

static struct {
  squall_model *model;
  squall_tokenizer *tokenizer;
} opened[64];
static size_t opened_count;
static sq_arena texts;
static sq_text warnings;

void close_tokenizers(void) {
  while (opened_count) {
    squall_tokenizer_free(opened[--opened_count].tokenizer);
    squall_model_free(opened[opened_count].model);
  }
  sq_arena_free(&texts);
  sq_text_free(&warnings);
}

static void note_warning(void *user, const char *message) { sq_text_format(user, "%s\n", message); }

const char *tokenizer_warnings(void) { return warnings.size ? warnings.data : ""; }

squall_status *try_tokenizer(const char *path, squall_tokenizer **tokenizer) {
  cr_assert(opened_count < SQ_COUNT(opened));
  squall_model *model;
  assert_ok(squall_model_open(path, SQUALL_MODEL_OPTIONS(.warn = note_warning, .warn_user = &warnings), &model));
  squall_status *status = squall_tokenizer_create(model, tokenizer);
  opened[opened_count].model = model;
  opened[opened_count++].tokenizer = *tokenizer;
  return status;
}

squall_tokenizer *open_tokenizer(const char *path) {
  squall_tokenizer *tokenizer;
  assert_ok(try_tokenizer(path, &tokenizer));
  return tokenizer;
}

static const char *keep(sq_text *text) {
  const char *copy = sq_arena_copy(&texts, text->data, text->size);
  sq_text_free(text);
  return copy;
}

const char *encoded(const squall_tokenizer *tokenizer, sq_span text, sq_encode_options options) {
  squall_token *tokens;
  size_t count;
  assert_ok(sq_tokenizer_encode(tokenizer->tokenizer, text, &options, &tokens, &count));
  sq_text ids = {0};
  for (size_t i = 0; i < count; i++) sq_text_format(&ids, i ? " %d" : "%d", tokens[i]);
  free(tokens);
  return keep(&ids);
}

const char *decoded(const squall_tokenizer *tokenizer, const char *ids, squall_detokenizer_options options) {
  squall_detokenizer *stream;
  assert_ok(squall_detokenizer_create(tokenizer, &options, &stream));
  sq_text all = {0};
  sq_span piece;
  for (char *rest; *ids; ids = rest) {
    assert_ok(squall_detokenizer_push(stream, (squall_token)strtol(ids, &rest, 10), &piece.data, &piece.size));
    sq_text_append(&all, piece.data, piece.size);
  }
  assert_ok(squall_detokenizer_finish(stream, &piece.data, &piece.size));
  sq_text_append(&all, piece.data, piece.size);
  squall_detokenizer_free(stream);
  return keep(&all);
}
