// Squall against other implementations: the cases that scripts/check_tokenizers.py stores, and llama.cpp's vectors.
#include "models/json.h"
#include "tests/models/tokenizer/fixture.h"

#include <stdlib.h>
#include <unistd.h>

TestSuite(tokenizer_reference, .fini = close_tokenizers);

static void check_stored_case(const squall_tokenizer *tokenizer, const json_t *stored) {
  const sq_span text = sq_json_span(json_object_get(stored, "text"));
  const bool special = json_is_true(json_object_get(stored, "special"));
  const json_t *wanted = json_object_get(stored, "ids");
  const squall_tokenize_options *options = SQUALL_TOKENIZE_OPTIONS(.no_bos = !special, .parse_special = special);
  squall_token *tokens;
  size_t count;
  assert_ok(squall_tokenize(tokenizer, text.data, text.size, options, &tokens, &count));
  cr_assert_eq(count, json_array_size(wanted), "\"%s\"", text.data);
  for (size_t i = 0; i < count; i++)
    cr_assert_eq(tokens[i], json_integer_value(json_array_get(wanted, i)), "token %zu of \"%s\"", i, text.data);
  squall_free(tokens);

  const char *ids = encoded(tokenizer, text, (sq_encode_options){special ? SQ_FRAME_BOTH : SQ_FRAME_NONE, special});
  const char *again = json_string_value(json_object_get(stored, "decoded"));
  if (again) assert_decodes(tokenizer, ids, again, .show_special = special);
}

static void check_stored(const char *path, const char *cases_file) {
  const squall_tokenizer *tokenizer = open_tokenizer(path);
  json_t *file;
  assert_ok(sq_json_load(STORED, cases_file, &file));
  const json_t *cases = json_object_get(file, "cases");
  cr_assert_gt(json_array_size(cases), 0);
  for (size_t i = 0; i < json_array_size(cases); i++) check_stored_case(tokenizer, json_array_get(cases, i));
  json_decref(file);
}
#define CHECK_STORED(name) check_stored(STORED name, name ".cases.json")

Test(tokenizer_reference, qwen2_equals_tokenizers) { CHECK_STORED("qwen2"); }
Test(tokenizer_reference, llama3_equals_tokenizers) { CHECK_STORED("llama3"); }
Test(tokenizer_reference, llama2_equals_tokenizers) { CHECK_STORED("llama2"); }
Test(tokenizer_reference, mistral_equals_tokenizers) { CHECK_STORED("mistral"); }
Test(tokenizer_reference, added_rules_equal_tokenizers) { CHECK_STORED("added-rules"); }
Test(tokenizer_reference, bert_equals_tokenizers) { CHECK_STORED("bert"); }
Test(tokenizer_reference, scores_equal_sentencepiece) { CHECK_STORED("sentencepiece.gguf"); }
Test(tokenizer_reference, unigram_equals_tokenizers) { CHECK_STORED("unigram"); }
Test(tokenizer_reference, t5_equals_sentencepiece) { CHECK_STORED("t5.gguf"); }
Test(tokenizer_reference, rwkv_equals_llama_cpp) { CHECK_STORED("rwkv.gguf"); }
Test(tokenizer_reference, plamo2_equals_llama_cpp) { CHECK_STORED("plamo2.gguf"); }

static void check_vectors(const char *name, bool round_trips) {
  static const char separator[] = "\n__ggml_vocab_test__\n";
  const char *folder = getenv("SQUALL_TEST_DATA");
  if (!folder) cr_skip_test("SQUALL_TEST_DATA does not name the folder of llama.cpp's tokenizer vectors");
  sq_arena arena = {0};
  const char *path = sq_arena_format(&arena, "%s/ggml-vocab-%s.gguf", folder, name);
  if (access(path, R_OK) != 0) cr_skip_test("%s is absent", path);
  const squall_tokenizer *tokenizer = open_tokenizer(path);
  sq_text texts = {0}, lines = {0};
  assert_ok(sq_file_read(sq_arena_format(&arena, "%s.inp", path), &texts));
  assert_ok(sq_file_read(sq_arena_format(&arena, "%s.out", path), &lines));

  size_t count = 0;
  char *rest = lines.data;
  for (char *text = texts.data, *end; (end = strstr(text, separator)); text = end + strlen(separator), count++) {
    *end = '\0';
    const char *ids = strsep(&rest, "\n");
    assert_encodes(tokenizer, text, ids + strspn(ids, " "), SQ_FRAME_NONE);
    if (round_trips) assert_decodes(tokenizer, ids, text);
  }
  cr_assert_gt(count, 40);
  sq_text_free(&texts);
  sq_text_free(&lines);
  sq_arena_free(&arena);
}

Test(tokenizer_reference, gpt2_vectors) { check_vectors("gpt-2", true); }
Test(tokenizer_reference, falcon_vectors) { check_vectors("falcon", true); }
Test(tokenizer_reference, deepseek_vectors) { check_vectors("deepseek-llm", true); }
Test(tokenizer_reference, llama_vectors) { check_vectors("llama-spm", true); }
Test(tokenizer_reference, bert_vectors) { check_vectors("bert-bge", false); }
Test(tokenizer_reference, llama_bpe_vectors) { check_vectors("llama-bpe", true); }
Test(tokenizer_reference, qwen2_vectors) { check_vectors("qwen2", true); }
Test(tokenizer_reference, command_r_vectors) { check_vectors("command-r", true); }
Test(tokenizer_reference, deepseek_coder_vectors) { check_vectors("deepseek-coder", true); }
Test(tokenizer_reference, gemma_4_vectors) { check_vectors("gemma-4", true); }
Test(tokenizer_reference, mpt_vectors) { check_vectors("mpt", true); }
Test(tokenizer_reference, phi_3_vectors) { check_vectors("phi-3", true); }
Test(tokenizer_reference, refact_vectors) { check_vectors("refact", true); }
Test(tokenizer_reference, starcoder_vectors) { check_vectors("starcoder", true); }
