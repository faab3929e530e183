// Tokenizers from GGUF metadata: prompt rules, streaming, and damaged vocabularies.
#include "models/gguf_writer.h"
#include "models/tokenizer/gguf_pre.h"
#include "models/tokenizer/pattern.h"
#include "tests/models/tokenizer/fixture.h"

#include <math.h>

TestSuite(tokenizer_gguf, .fini = close_tokenizers);

#define SPAN(text)                                                                                                     \
  { text, sizeof(text) - 1 }
#define LIST(key, kind, member, type, ...)                                                                             \
  {                                                                                                                    \
    key, kind, true, SQ_COUNT(((type[]){__VA_ARGS__})), .member = (type[]) { __VA_ARGS__ }                             \
  }
#define TOKENS(...) LIST("tokenizer.ggml.tokens", SQ_META_STRING, strings, sq_span, __VA_ARGS__)
#define MERGES(...) LIST("tokenizer.ggml.merges", SQ_META_STRING, strings, sq_span, __VA_ARGS__)
#define TYPES(...) LIST("tokenizer.ggml.token_type", SQ_META_INTEGER, integers, int64_t, __VA_ARGS__)
#define SCORES(...) LIST("tokenizer.ggml.scores", SQ_META_REAL, reals, double, __VA_ARGS__)
#define MAP(...) LIST("tokenizer.ggml.precompiled_charsmap", SQ_META_INTEGER, integers, int64_t, __VA_ARGS__)
#define TEXT(key, text)                                                                                                \
  {                                                                                                                    \
    key, SQ_META_STRING, false, 1, .strings = (sq_span[]) { SPAN(text) }                                               \
  }
#define NUMBER(key, value)                                                                                             \
  {                                                                                                                    \
    "tokenizer.ggml." key, SQ_META_INTEGER, false, 1, .integers = (int64_t[]) { value }                                \
  }
#define FLAG(key, value)                                                                                               \
  {                                                                                                                    \
    "tokenizer.ggml." key, SQ_META_BOOL, false, 1, .integers = (int64_t[]) { value }                                   \
  }

// Writes a file of these entries, in which a later one replaces an earlier one with its key.
static const char *write_vocabulary(const sq_meta *entries) {
  static int serial;
  sq_arena arena = {0};
  sq_metadata metadata = {0};
  for (; entries->key; entries++) assert_ok(sq_metadata_set(&metadata, &arena, *entries));
  const char *path = scratch_path("%d.gguf", serial++);
  assert_ok(sq_gguf_write(path, &metadata, NULL, 0, &(sq_gguf_filler){NULL}));
  sq_arena_free(&arena);
  return path;
}
#define FILE_OF(...) write_vocabulary((sq_meta[]){__VA_ARGS__, {0}})

// 0 <unk>, 1 <s>, 2 </s>, 3 ▁, 4 a, 5 b, 6 ▁a, 7 ab, 8 <, 9 s, 10 >, 11 <s, 12 <|end|>, 13 <think>, 14 [PAD]
#define PIECES                                                                                                         \
  TEXT("tokenizer.ggml.model", "llama"),                                                                               \
      TOKENS(SPAN("<unk>"), SPAN("<s>"), SPAN("</s>"), SPAN("▁"), SPAN("a"), SPAN("b"), SPAN("▁a"), SPAN("ab"),        \
             SPAN("<"), SPAN("s"), SPAN(">"), SPAN("<s"), SPAN("<|end|>"), SPAN("<think>"), SPAN("[PAD]")),            \
      TYPES(2, 3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3, 4, 5), SCORES(0, 0, 0, 0, 0, 0, -2, -1, 0, 0, 0, -3, 0, 0, 0)
// 0 a, 1 b, 2 ab, 3 Ġ, 4 ba, 5 <|im_end|>, 6 </s>
#define PAIRS                                                                                                          \
  TEXT("tokenizer.ggml.model", "gpt2"),                                                                                \
      TOKENS(SPAN("a"), SPAN("b"), SPAN("ab"), SPAN("Ġ"), SPAN("ba"), SPAN("<|im_end|>"), SPAN("</s>")),               \
      MERGES(SPAN("a b"))
#define PRE(name) TEXT("tokenizer.ggml.pre", name)

Test(tokenizer_gguf, the_best_score_merges_first) {
  const squall_tokenizer *tokenizer = open_tokenizer(FILE_OF(PIECES));
  assert_encodes(tokenizer, "ab a?", "3 7 6 0", SQ_FRAME_NONE);
  assert_encodes(open_tokenizer(FILE_OF(PIECES, FLAG("add_space_prefix", false))), "a a", "4 6", SQ_FRAME_NONE);
}

Test(tokenizer_gguf, bos_is_neither_doubled_nor_lost) {
  const squall_tokenizer *tokenizer = open_tokenizer(FILE_OF(PIECES, FLAG("add_eos_token", true)));
  assert_encodes(tokenizer, "a", "6", SQ_FRAME_NONE);
  assert_encodes(tokenizer, "a", "1 6", SQ_FRAME_START);
  assert_encodes(tokenizer, "a", "1 6 2", SQ_FRAME_BOTH);
  assert_encodes(tokenizer, "", "1 2", SQ_FRAME_BOTH);
  assert_encodes(tokenizer, "<s>a", "1 6", SQ_FRAME_START, .parse_special = true);
  assert_encodes(open_tokenizer(FILE_OF(PIECES, FLAG("add_bos_token", false))), "a", "6", SQ_FRAME_BOTH);
}

Test(tokenizer_gguf, text_never_becomes_a_control_token) {
  const squall_tokenizer *tokenizer = open_tokenizer(FILE_OF(PIECES));
  assert_encodes(tokenizer, "<s><think>", "3 11 10 13", SQ_FRAME_NONE);
  assert_encodes(tokenizer, "<s><think>", "1 13", .parse_special = true);
  // One literal byte is enough, and the text around it merges as if there were no range.
  const sq_byte_range literal[] = {{4, 5}, {7, 8}};
  assert_encodes(tokenizer, "<s>ab<s><s>", "1 3 7 11 10 1", .parse_special = true, .literal = literal,
                 .literal_count = 2);
}

#define T5 TEXT("tokenizer.ggml.model", "t5")

Test(tokenizer_gguf, unigram_takes_the_greatest_sum_and_no_control_token) {
  const squall_tokenizer *tokenizer = open_tokenizer(FILE_OF(PIECES, T5, FLAG("remove_extra_whitespaces", true)));
  assert_encodes(tokenizer, "  ab   ?é ", "3 4 5 3 0 2", SQ_FRAME_BOTH);
  assert_encodes(tokenizer, "<s>", "3 8 9 10", SQ_FRAME_NONE);
  assert_encodes(tokenizer, "   ", "", SQ_FRAME_NONE);
}

Test(tokenizer_gguf, a_character_map_never_leads_outside_itself) {
  // The root's base is 0x60, so "a" leads to unit 1, whose leaf is past the end; and "b" leads past the end.
  assert_encodes(open_tokenizer(FILE_OF(PIECES, MAP(8, 0, 0, 0, 0, 0x80, 1, 0, 'a', 0x41, 0, 0, 'b', 0))), "ab", "3 7",
                 SQ_FRAME_NONE);
}

Test(tokenizer_gguf, rwkv_reads_escapes_and_names_a_byte_that_it_lacks) {
  const squall_tokenizer *tokenizer = open_tokenizer(FILE_OF(
      TEXT("tokenizer.ggml.model", "rwkv"), TOKENS(SPAN("\\n"), SPAN("\\n\\xc3"), SPAN("\\xa9\\\\"), SPAN("\\'"))));
  assert_encodes(tokenizer, "\n\né\\'", "0 1 2 3", SQ_FRAME_BOTH);
  assert_decodes(tokenizer, "0 1 2 3", "\n\né\\'");
  squall_token *tokens;
  size_t count;
  assert_fails(squall_tokenize(tokenizer, "z", 1, NULL, &tokens, &count), SQUALL_UNSUPPORTED, "byte 0x7A");
}

Test(tokenizer_gguf, the_name_of_a_format_is_no_template) {
  squall_template *chat_template;
  assert_fails(squall_template_create(open_tokenizer(FILE_OF(PIECES, TEXT("tokenizer.chat_template", "rwkv-world"))),
                                      NULL, &chat_template),
               SQUALL_UNSUPPORTED, "not Jinja");
}

Test(tokenizer_gguf, roles_have_their_spellings) {
  const sq_tokenizer *tokenizer = open_tokenizer(FILE_OF(PIECES))->tokenizer;
  cr_assert(sq_span_is(sq_tokenizer_spelling(tokenizer, SQ_TOKEN_EOS), "</s>"));
  cr_assert_null(sq_tokenizer_spelling(tokenizer, SQ_TOKEN_PAD).data);
}

Test(tokenizer_gguf, phi3_swallows_space_after_its_markers) {
  assert_encodes(open_tokenizer(FILE_OF(PIECES, TEXT("general.name", "Phi-3 Mini"))), "<|end|> a<s> a", "12 6 1 3 6",
                 .parse_special = true);
}

Test(tokenizer_gguf, declared_and_conventional_tokens_end_an_answer) {
  const squall_tokenizer *tokenizer =
      open_tokenizer(FILE_OF(PAIRS, NUMBER("eos_token_id", 3), NUMBER("eom_token_id", 4)));
  for (squall_token token = -1; token < 9; token++)
    cr_assert_eq(squall_token_is_end(tokenizer, token), token >= 3 && token <= 5, "token %d", token);
  tokenizer = open_tokenizer(FILE_OF(PIECES, TOKENS(SPAN("a"), SPAN("<|end|>"), SPAN("<|return|>"))));
  cr_assert(!squall_token_is_end(tokenizer, 1) && squall_token_is_end(tokenizer, 2));
}

Test(tokenizer_gguf, added_tokens_that_end_an_answer_cannot_be_typed) {
  const squall_tokenizer *tokenizer = open_tokenizer(
      FILE_OF(PIECES, TOKENS(SPAN("<unk>"), SPAN("<|tool_response>"), SPAN("<|EOT|>"), SPAN("</s>"), SPAN("[EOS]")),
              TYPES(2, 4, 4, 4, 1), NUMBER("eos_token_id", 2), FLAG("add_space_prefix", false)));
  for (squall_token token = 0; token < 5; token++)
    cr_assert_eq(squall_token_is_end(tokenizer, token), token == 1 || token == 2, "token %d", token);
  assert_encodes(tokenizer, "<|EOT|></s>", "0 0 0 0 0 0 0 3", SQ_FRAME_NONE);
}

Test(tokenizer_gguf, templates_go_by_name) {
  const sq_tokenizer *tokenizer = open_tokenizer(FILE_OF(PIECES, TEXT("tokenizer.chat_template", "one"),
                                                         TEXT("tokenizer.chat_template.rag", "two")))
                                      ->tokenizer;
  cr_assert(sq_span_is(sq_tokenizer_chat_template(tokenizer, "default"), "one"));
  cr_assert(sq_span_is(sq_tokenizer_chat_template(tokenizer, "rag"), "two"));
  cr_assert_null(sq_tokenizer_chat_template(tokenizer, "tool_use").data);
}

Test(tokenizer_gguf, the_pre_tokenizer_is_named_or_warned_of) {
  assert_encodes(open_tokenizer(FILE_OF(PAIRS, PRE("qwen2"))), "ba", "1 0", SQ_FRAME_NONE);
  assert_encodes(open_tokenizer(FILE_OF(PAIRS, PRE("llama-bpe"))), "ba", "4", SQ_FRAME_NONE);
  cr_assert_str_empty(tokenizer_warnings());
  assert_encodes(open_tokenizer(FILE_OF(PAIRS)), "ab ab", "2 3 2", SQ_FRAME_NONE);
  cr_assert(strstr(tokenizer_warnings(), "tokenizer.ggml.pre is missing"));
}

Test(tokenizer_gguf, the_pre_tokenizer_can_be_overridden) {
  const char *path = FILE_OF(PAIRS, PRE("new"));
  squall_model *model;
  squall_tokenizer *tokenizer;
  assert_ok(squall_model_open(path, SQUALL_MODEL_OPTIONS(.pre_tokenizer = "llama-bpe"), &model));
  assert_ok(squall_tokenizer_create(model, &tokenizer));
  assert_encodes(tokenizer, "ba", "4", SQ_FRAME_NONE);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
  assert_fails(squall_model_open(path, SQUALL_MODEL_OPTIONS(.pre_tokenizer = "qwen"), &model), SQUALL_INVALID_ARGUMENT,
               " qwen2 ");
  assert_fails(squall_model_open(FILE_OF(PIECES), SQUALL_MODEL_OPTIONS(.pre_tokenizer = "qwen2"), &model),
               SQUALL_INVALID_ARGUMENT, "byte-level BPE");
}

Test(tokenizer_gguf, gemma4_merges_with_space_signs) {
  const squall_tokenizer *tokenizer =
      open_tokenizer(FILE_OF(PIECES, TEXT("tokenizer.ggml.model", "gemma4"), MERGES(SPAN("▁ a"), SPAN("a b"))));
  assert_encodes(tokenizer, "ab ab", "7 6 5", SQ_FRAME_NONE);
  assert_decodes(tokenizer, "6 7", " aab");
}

Test(tokenizer_gguf, every_pre_tokenizer_compiles) {
  const sq_gguf_pre *pre;
  for (size_t row = 0; (pre = sq_gguf_pre_at(row)); row++) {
    cr_assert_eq(sq_gguf_pre_find((sq_span){pre->names, strcspn(pre->names, " ")}), pre);
    for (size_t i = 0; i < SQ_COUNT(pre->patterns) && pre->patterns[i]; i++) {
      sq_pattern pattern;
      assert_ok(sq_pattern_compile(sq_span_of(pre->patterns[i]), false, &pattern));
      sq_pattern_free(&pattern);
    }
  }
}

Test(tokenizer_gguf, decoding_hides_what_is_not_text) {
  const squall_tokenizer *tokenizer = open_tokenizer(FILE_OF(PIECES));
  assert_decodes(tokenizer, "1 6 14 15 2147483647 13 6 2", "a<think> a");
  assert_decodes(tokenizer, "6", " a", .continues = true);
  assert_decodes(tokenizer, "1 6 14 2", "<s> a</s>", .show_special = true);
}

Test(tokenizer_gguf, damaged_vocabularies_are_errors) {
  const struct {
    const char *path;
    squall_code code;
    const char *words;
  } cases[] = {
      {FILE_OF(PRE("qwen2")), SQUALL_NOT_FOUND, "has no tokenizer"},
      {FILE_OF(TEXT("tokenizer.ggml.model", "llama")), SQUALL_BAD_FILE, "tokens is missing"},
      {FILE_OF(PIECES, TEXT("tokenizer.ggml.model", "morse")), SQUALL_UNSUPPORTED, "\"morse\""},
      {FILE_OF(PIECES, TEXT("tokenizer.ggml.model", "plamo2")), SQUALL_BAD_FILE, "lacks <0x00>"},
      {FILE_OF(PIECES, MAP(4, 0, 0, 0, 0, 0, 0)), SQUALL_BAD_FILE, "character map is cut short"},
      {FILE_OF(PIECES, MAP(0, 0, 0, 0, 'a')), SQUALL_BAD_FILE, "character map is cut short"},
      {FILE_OF(PIECES, MAP(0, 0, 0, 0, 0xff, 0)), SQUALL_BAD_FILE, "replacements: invalid UTF-8"},
      {FILE_OF(PIECES, TEXT("tokenizer.ggml.model", "gpt2")), SQUALL_BAD_FILE, "merges is missing"},
      {FILE_OF(PIECES, NUMBER("tokens", 3)), SQUALL_BAD_FILE, "tokenizer.ggml.tokens"},
      {FILE_OF(PIECES, SCORES(0, 0)), SQUALL_BAD_FILE, "2 values for 15 tokens"},
      {FILE_OF(PIECES, TOKENS(SPAN("a")), SCORES(NAN)), SQUALL_BAD_FILE, "not a number"},
      {FILE_OF(PIECES, TOKENS(SPAN("a")), TYPES(7)), SQUALL_BAD_FILE, "unknown type 7"},
      {FILE_OF(PIECES, TOKENS(SPAN("<\xe2"))), SQUALL_BAD_FILE, "token 0: invalid UTF-8"},
      {FILE_OF(PIECES, NUMBER("eos_token_id", 15)), SQUALL_BAD_FILE, "eos_token_id is 15"},
      {FILE_OF(PAIRS, PRE("qwen")), SQUALL_UNSUPPORTED, "\"qwen\", an unknown pre-tokenizer"},
      {FILE_OF(PAIRS, MERGES(SPAN("ab "))), SQUALL_BAD_FILE, "not two tokens"},
      {FILE_OF(PAIRS, MERGES(SPAN("ab a"))), SQUALL_BAD_FILE, "needs \"aba\""},
  };
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    squall_tokenizer *tokenizer;
    assert_fails(try_tokenizer(cases[i].path, &tokenizer), cases[i].code, cases[i].words);
  }
}
