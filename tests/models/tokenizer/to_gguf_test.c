// Tokenizers that were written as GGUF, against the ids that `tokenizers` gives for the folders.
#include "models/gguf_writer.h"
#include "models/json.h"
#include "models/tokenizer/pipeline.h"
#include "models/tokenizer/to_gguf.h"
#include "tests/models/tokenizer/fixture.h"

#include <stdlib.h>
#include <utf8proc.h>

TestSuite(tokenizer_to_gguf, .fini = close_tokenizers);

static sq_text warnings;

static void note(void *user, const char *message) { sq_text_format(user, "%s\n", message); }

static const squall_tokenizer *written(const char *folder) {
  const sq_tokenizer *source = open_tokenizer(folder)->tokenizer;
  sq_arena arena = {0};
  sq_metadata metadata = {0};
  sq_metadata_builder builder = {&metadata, &arena};
  assert_ok(sq_tokenizer_to_gguf(source, source->vocabulary.count + 3, &(sq_warner){note, &warnings}, &builder));
  assert_ok(builder.status);
  assert_ok(sq_gguf_write(scratch_path("t.gguf"), &metadata, NULL, 0, &(sq_gguf_filler){NULL}));
  sq_arena_free(&arena);
  return open_tokenizer(scratch_path("t.gguf"));
}

static void assert_key(const squall_tokenizer *tokenizer, const char *key, const char *json) {
  char *value;
  assert_ok(squall_model_value(tokenizer->model, key, &value));
  cr_assert_str_eq(value, json);
  squall_free(value);
}

// `skip` picks the texts that depend on a rule which GGUF cannot hold.
static void check_cases(const squall_tokenizer *tokenizer, const char *cases_file, bool (*skip)(const char *text)) {
  json_t *file, *stored;
  size_t index, tried = 0;
  assert_ok(sq_json_load(STORED, cases_file, &file));
  json_array_foreach(json_object_get(file, "cases"), index, stored) {
    const sq_span text = sq_json_span(json_object_get(stored, "text"));
    if (skip && skip(text.data)) continue;
    const bool special = json_is_true(json_object_get(stored, "special"));
    const json_t *ids = json_object_get(stored, "ids");
    sq_text wanted = {0};
    for (size_t i = 0; i < json_array_size(ids); i++)
      sq_text_format(&wanted, "%s%d", i ? " " : "", (int)json_integer_value(json_array_get(ids, i)));
    const char *actual =
        encoded(tokenizer, text, (sq_encode_options){special ? SQ_FRAME_BOTH : SQ_FRAME_NONE, special});
    cr_expect_str_eq(actual, wanted.size ? wanted.data : "", "%s: \"%s\"", cases_file, text.data);
    sq_text_free(&wanted);
    tried++;
  }
  cr_assert_gt(2 * tried, index);
  cr_assert(!warnings.size, "%s", warnings.data);
  json_decref(file);
}

static bool needs_composing(const char *text) {
  char *composed = (char *)utf8proc_NFC((const uint8_t *)text);
  const bool differs = strcmp(text, composed) != 0;
  free(composed);
  return differs;
}

static bool has_normalized_token(const char *text) { return strstr(text, "<PRE>") != NULL; }

Test(tokenizer_to_gguf, qwen2_is_known_by_how_it_cuts) {
  const squall_tokenizer *tokenizer = written(STORED "qwen2");
  assert_key(tokenizer, "tokenizer.ggml.pre", "\"qwen2\"");
  check_cases(tokenizer, "qwen2.cases.json", needs_composing);
}

Test(tokenizer_to_gguf, llama3_keeps_its_whole_words_and_its_start) {
  const squall_tokenizer *tokenizer = written(STORED "llama3");
  assert_key(tokenizer, "tokenizer.ggml.pre", "\"llama-bpe\"");
  check_cases(tokenizer, "llama3.cases.json", NULL);
}

Test(tokenizer_to_gguf, sentencepiece_gets_scores_from_its_merges) {
  const squall_tokenizer *tokenizer = written(STORED "llama2");
  assert_key(tokenizer, "tokenizer.ggml.model", "\"llama\"");
  check_cases(tokenizer, "llama2.cases.json", has_normalized_token);
}

Test(tokenizer_to_gguf, wordpiece_marks_first_pieces) {
  const squall_tokenizer *tokenizer = written(STORED "bert");
  assert_key(tokenizer, "tokenizer.ggml.model", "\"bert\"");
  check_cases(tokenizer, "bert.cases.json", NULL);
}

Test(tokenizer_to_gguf, what_gguf_cannot_hold_is_said) {
  static const char json[] = "{\"model\": {\"type\": \"BPE\", \"vocab\": {\"a\": 0, \"aa\": 1}, \"merges\": [\"a a\"]},"
                             "\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"use_regex\": false}}";
  scratch_file("m/tokenizer.json", json, strlen(json));
  scratch_file("m/config.json", "{}", 2);
  written(scratch_path("m"));
  cr_assert(warnings.size && strstr(warnings.data, "no pre-tokenizer just like the model's"));

  sq_arena arena = {0};
  const sq_tokenizer *unigram = open_tokenizer(STORED "unigram")->tokenizer;
  sq_metadata_builder builder = {&(sq_metadata){0}, &arena};
  assert_fails(sq_tokenizer_to_gguf(unigram, 10, &(sq_warner){0}, &builder), SQUALL_BAD_FILE, "the model only 10");
  assert_fails(sq_tokenizer_to_gguf(unigram, 10000, &(sq_warner){0}, &builder), SQUALL_UNSUPPORTED, "written as GGUF");
  sq_arena_free(&arena);
  sq_text_free(&warnings);
}
