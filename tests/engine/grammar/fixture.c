// The vocabulary is SentencePiece's kind, which drops the space that starts a text.
#include "tests/engine/grammar/fixture.h"

#include "models/gguf_writer.h"

static squall_model *model;
static squall_tokenizer *tokenizer;
static squall_grammar *grammar;
static sq_matcher *current;
static sq_arena texts;

void open_vocabulary(void) {
  enum { NORMAL = 1, UNKNOWN, CONTROL, ADDED, BYTE = 6 };
  static const struct {
    const char *spelling;
    int type;
  } words[] = {{"<unk>", UNKNOWN},  {"<s>", CONTROL},      {"</s>", CONTROL}, {"<think>", ADDED},
               {"</think>", ADDED}, {"<|tool|>", CONTROL}, {"▁yes", NORMAL},  {"▁", NORMAL},
               {"ab", NORMAL},      {"abc", NORMAL},       {"é", NORMAL},     {"\",", NORMAL}};
  sq_span spellings[GRAMMAR_VOCABULARY];
  int64_t types[GRAMMAR_VOCABULARY];
  for (int id = 0; id < GRAMMAR_VOCABULARY; id++) {
    spellings[id] = sq_span_of(id < 256 ? sq_arena_format(&texts, "<0x%02X>", id) : words[id - 256].spelling);
    types[id] = id < 256 ? BYTE : words[id - 256].type;
  }
  const sq_span llama = sq_span_of("llama");
  sq_meta entries[] = {
      {"general.architecture", SQ_META_STRING, .count = 1, .strings = &llama},
      {"tokenizer.ggml.model", SQ_META_STRING, .count = 1, .strings = &llama},
      {"tokenizer.ggml.unknown_token_id", SQ_META_INTEGER, .count = 1, .integers = &(int64_t){UNKNOWN_TOKEN}},
      {"tokenizer.ggml.bos_token_id", SQ_META_INTEGER, .count = 1, .integers = &(int64_t){START_TOKEN}},
      {"tokenizer.ggml.eos_token_id", SQ_META_INTEGER, .count = 1, .integers = &(int64_t){END_TOKEN}},
      {"tokenizer.ggml.token_type", SQ_META_INTEGER, true, GRAMMAR_VOCABULARY, .integers = types},
      {"tokenizer.ggml.scores", SQ_META_REAL, true, GRAMMAR_VOCABULARY, .reals = (double[GRAMMAR_VOCABULARY]){0}},
      {"tokenizer.ggml.tokens", SQ_META_STRING, true, GRAMMAR_VOCABULARY, .strings = spellings},
  };
  const char *path = scratch_path("vocabulary.gguf");
  assert_ok(sq_gguf_write(path, &(sq_metadata){entries, SQ_COUNT(entries)}, NULL, 0, &(sq_gguf_filler){NULL}));
  assert_ok(squall_model_open(path, NULL, &model));
  assert_ok(squall_tokenizer_create(model, &tokenizer));
}

static void drop_grammar(void) {
  sq_matcher_free(current);
  current = NULL;
  squall_grammar_free(grammar);
}

void close_vocabulary(void) {
  drop_grammar();
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
  sq_arena_free(&texts);
}

squall_status *try_matcher(const char *text, sq_matcher **matcher) {
  drop_grammar();
  SQ_TRY((*text == '{' ? squall_grammar_from_schema : squall_grammar_from_gbnf)(text, strlen(text), &grammar));
  SQ_TRY(sq_matcher_create(grammar, tokenizer, &current));
  *matcher = current;
  return NULL;
}

sq_matcher *matcher_for(squall_grammar *compiled) {
  drop_grammar();
  grammar = compiled;
  assert_ok(sq_matcher_create(grammar, tokenizer, &current));
  return current;
}

sq_matcher *matcher_of(const char *text) {
  sq_matcher *matcher = NULL;
  squall_status *status = try_matcher(text, &matcher);
  cr_assert(!status, "%.200s: %s", text, squall_status_message(status));
  return matcher;
}

bool matches(sq_matcher *matcher, const char *text) {
  sq_matcher_reset(matcher, true);
  for (; *text; text++) {
    if (!sq_matcher_allows(matcher, (uint8_t)*text)) return false;
    squall_status *status = sq_matcher_accept(matcher, (uint8_t)*text);
    if (status) assert_ok(status);
  }
  return sq_matcher_allows(matcher, END_TOKEN);
}

void assert_language(const char *text, const char *inside, const char *outside) {
  sq_matcher *matcher = matcher_of(text);
  for (int wanted = 0; wanted < 2; wanted++) {
    char *list = sq_arena_format(&texts, "%s", wanted ? inside : outside);
    for (const char *sample; (sample = strsep(&list, ";"));)
      cr_assert(matches(matcher, sample) == wanted, "%s should %s '%s'", text, wanted ? "match" : "not match", sample);
  }
}

const char *nested(const char *before, size_t count, const char *middle, const char *after) {
  char *text = SQ_NEW(&texts, char, count *(strlen(before) + strlen(after)) + strlen(middle) + 1), *end = text;
  for (size_t i = 0; i <= 2 * count; i++) end = stpcpy(end, i < count ? before : i == count ? middle : after);
  return text;
}

const char *joined(const char *first, const char *second) { return sq_arena_format(&texts, "%s%s", first, second); }
