// Edits a tiny model's metadata before its tokenizer is made.
#include "tests/engine/vocabulary.h"

enum { FIRST_FILLER = 260, CONTROL = 3, USER_DEFINED = 4 };

void vocabulary_set(vocabulary *v, sq_meta entry) {
  assert_ok(sq_metadata_set(&v->model->checkpoint->metadata, &v->model->checkpoint->arena, entry));
}

vocabulary vocabulary_open(const char *const *tokens, const char *chat_template) {
  vocabulary v;
  assert_ok(squall_model_open(tiny_file("qwen2", "f32", NULL), NULL, &v.model));
  const sq_metadata *metadata = &v.model->checkpoint->metadata;
  sq_span *texts = (sq_span *)sq_metadata_find(metadata, "tokenizer.ggml.tokens")->strings;
  int64_t *types = (int64_t *)sq_metadata_find(metadata, "tokenizer.ggml.token_type")->integers;
  for (size_t i = 0; tokens && tokens[i]; i++) {
    texts[FIRST_FILLER + i] = sq_span_of(tokens[i]);
    types[FIRST_FILLER + i] = tokens[i][0] == '[' || strncmp(tokens[i], "<|", 2) == 0 ? CONTROL : USER_DEFINED;
  }
  if (chat_template)
    *(sq_span *)sq_metadata_find(metadata, "tokenizer.chat_template")->strings = sq_span_of(chat_template);
  static const int64_t no = 0;
  vocabulary_set(&v, (sq_meta){"tokenizer.ggml.add_space_prefix", SQ_META_BOOL, .count = 1, .integers = &no});
  assert_ok(squall_tokenizer_create(v.model, &v.tokenizer));
  return v;
}

void vocabulary_free(vocabulary *v) {
  squall_tokenizer_free(v->tokenizer);
  squall_model_free(v->model);
}

token_list tokens_of(const vocabulary *v, const char *text) {
  token_list list;
  squall_token *tokens;
  assert_ok(squall_tokenize(v->tokenizer, text, strlen(text),
                            SQUALL_TOKENIZE_OPTIONS(.no_bos = true, .parse_special = true), &tokens, &list.count));
  cr_assert_leq(list.count, SQ_COUNT(list.items));
  memcpy(list.items, tokens, list.count * sizeof *tokens);
  squall_free(tokens);
  return list;
}
