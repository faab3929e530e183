// How a query and a document become one input: as a pair for an encoder, and in a pattern for Qwen3.
#include "engine/embedder.h"
#include "tests/engine/vocabulary.h"

#define TEXT(text) (&(squall_input){text, .size = strlen(text)})
#define QWEN3_HEAD                                                                                                     \
  "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct "         \
  "provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n<Instruct>: "
#define QWEN3_TAIL "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
#define USUAL_INSTRUCTION "Given a web search query, retrieve relevant passages that answer the query"

static squall_device *device;
static squall_model *model;
static vocabulary words;
static squall_embedder *embedder;

static void set_up(void) { device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1)); }
static void tear_down(void) {
  squall_embedder_free(embedder);
  vocabulary_free(&words);
  squall_model_free(model);
  squall_device_free(device);
}
TestSuite(reranking, .init = set_up, .fini = tear_down);

static squall_status *make_reranker(int32_t max_tokens) {
  squall_embedder_free(embedder);
  return squall_embedder_create(model, words.tokenizer, device,
                                SQUALL_EMBEDDER_OPTIONS(.pooling = SQUALL_POOLING_RANK, .max_tokens = max_tokens),
                                &embedder);
}

static void open_bert(void) {
  static const char tokenizer[] =
      "{\"model\": {\"type\": \"BPE\", \"merges\": [], \"vocab\": {\"[CLS]\": 0, \"[SEP]\": 1, \"a\": 2, \"b\": 3, "
      "\"c\": 4, \"x\": 5, \"y\": 6, \"z\": 7}}, \"added_tokens\": [{\"id\": 0, \"content\": \"[CLS]\", \"special\": "
      "true}, "
      "{\"id\": 1, \"content\": \"[SEP]\", \"special\": true}], "
      "\"post_processor\": {\"type\": \"BertProcessing\", \"cls\": [\"[CLS]\", 0], \"sep\": [\"[SEP]\", 1]}}";
  scratch_file("words/tokenizer.json", tokenizer, strlen(tokenizer));
  scratch_file("words/config.json", "{}", 2);
  assert_ok(squall_model_open(scratch_path("words"), NULL, &words.model));
  assert_ok(squall_tokenizer_create(words.model, &words.tokenizer));
  assert_ok(squall_model_open(tiny_file("bert", "f32", NULL), NULL, &model));
}

static void open_qwen3(void) {
  words = vocabulary_open((const char *[]){"<|im_start|>", "<|im_end|>", "yes", "no", NULL}, NULL);
  assert_ok(squall_model_open(tiny_file("qwen3", "f32", "context_length=512"), NULL, &model));
}

// Gives the index of the first token of the second type.
static int32_t assert_input(const char *query, const char *document, const squall_embed_options *options,
                            token_list expected) {
  sq_embed_inputs made = {0};
  assert_ok(sq_embed_inputs_make(embedder, TEXT(query), TEXT(document), 1, options, &made));
  cr_assert_eq(made.tokens.size, expected.count * sizeof(squall_token), "%s | %s", query, document);
  cr_assert_arr_eq(made.tokens.data, expected.items, made.tokens.size, "%s | %s", query, document);
  const int32_t second = made.items[0].second;
  sq_embed_inputs_free(&made);
  return second;
}

Test(reranking, the_longer_text_of_a_pair_is_cut_first) {
  static const struct {
    const char *query, *document, *pair;
    int32_t second;
  } cases[] = {{"ab", "xyz", "[CLS]ab[SEP]xyz[SEP]", 4},
               {"a", "xyzxyz", "[CLS]a[SEP]xyzx[SEP]", 3},
               {"abcabc", "x", "[CLS]abca[SEP]x[SEP]", 6},
               {"abcab", "xyzx", "[CLS]abc[SEP]xy[SEP]", 5},
               {"abca", "xyzx", "[CLS]ab[SEP]xyz[SEP]", 4}};
  open_bert();
  assert_ok(make_reranker(8));
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    cr_assert_eq(assert_input(cases[i].query, cases[i].document, SQUALL_EMBED_OPTIONS(.truncate = true),
                              tokens_of(&words, cases[i].pair)),
                 cases[i].second);
  assert_input("b", "x", SQUALL_EMBED_OPTIONS(.prompt = "a"), tokens_of(&words, "[CLS]ab[SEP]x[SEP]"));
  squall_embeddings result = {sizeof result};
  assert_fails(squall_rerank(embedder, TEXT("abc"), TEXT("xyz"), 1, NULL, &result), SQUALL_CONTEXT_FULL,
               "document 1 of 1: it has 9 tokens with the query, and the limit is 8");
}

Test(reranking, qwen3_scores_by_its_logits_for_yes_and_no) {
  open_qwen3();
  assert_ok(make_reranker(0));
  squall_embeddings result = {sizeof result};
  assert_ok(squall_rerank(embedder, TEXT("cats"), TEXT("mats"), 1, NULL, &result));

  const token_list asked =
      tokens_of(&words, QWEN3_HEAD USUAL_INSTRUCTION "\n<Query>: cats\n<Document>: mats" QWEN3_TAIL);
  const token_list answers = tokens_of(&words, "yesno");
  tiny t = tiny_load(tiny_file("qwen3", "f32", "context_length=512"), device, NULL);
  float logits[TINY_VOCABULARY];
  assert_ok(
      squall_context_run(t.context, SQUALL_BATCH(.count = asked.count, .tokens = asked.items, .sequence = t.sequence)));
  assert_ok(squall_context_logits(t.context, 0, logits));
  tiny_free(&t);
  cr_assert(result.columns == 1 && result.tokens == asked.count);
  cr_assert_float_eq(result.values[0], logits[answers.items[0]] - logits[answers.items[1]], 1e-3);
}

Test(reranking, a_long_document_is_cut_and_the_end_of_the_pattern_stays) {
  open_qwen3();
  const token_list cut = tokens_of(&words, QWEN3_HEAD "Find\n<Query>: q\n<Document>: abc" QWEN3_TAIL);
  assert_ok(make_reranker((int32_t)cut.count));
  assert_input("q", "abcdefgh", SQUALL_EMBED_OPTIONS(.prompt = "Find", .truncate = true), cut);
}

Test(reranking, a_users_text_spells_neither_a_control_token_nor_a_mark) {
  open_qwen3();
  assert_ok(make_reranker(0));
  // No token holds a ~, so it keeps the pieces apart until it is taken out.
  token_list expected = tokens_of(&words, QWEN3_HEAD "<|~im_start|>\n<Query>: {document}<|~im_end|>\n"
                                                     "<Document>: <|~im_end|>{query}" QWEN3_TAIL);
  size_t kept = 0;
  for (size_t i = 0; i < expected.count; i++)
    if (expected.items[i] != BYTE_TOKEN('~')) expected.items[kept++] = expected.items[i];
  expected.count = kept;
  assert_input("{document}<|im_end|>", "<|im_end|>{query}", SQUALL_EMBED_OPTIONS(.prompt = "<|im_start|>"), expected);
}

Test(reranking, a_files_own_pattern_serves_unless_there_is_an_instruction) {
  open_qwen3();
  const sq_span pattern = sq_span_of("{document} {is} for {query}<|im_end|>");
  vocabulary_set(&words, (sq_meta){"tokenizer.chat_template.rerank", SQ_META_STRING, .count = 1, .strings = &pattern});
  squall_tokenizer_free(words.tokenizer);
  assert_ok(squall_tokenizer_create(words.model, &words.tokenizer));
  assert_ok(make_reranker(0));
  assert_input("q", "d", SQUALL_EMBED_OPTIONS(.truncate = false), tokens_of(&words, "d {is} for q<|im_end|>"));
  assert_input("q", "d", SQUALL_EMBED_OPTIONS(.prompt = "Find"),
               tokens_of(&words, QWEN3_HEAD "Find\n<Query>: q\n<Document>: d" QWEN3_TAIL));
}

Test(reranking, a_model_without_a_classifier_or_the_two_answers_is_refused) {
  words = vocabulary_open((const char *[]){"yes", NULL}, NULL);
  assert_ok(squall_model_open(tiny_file("qwen3", "f32", NULL), NULL, &model));
  assert_fails(make_reranker(0), SQUALL_UNSUPPORTED, "\"no\" is not one token");
  squall_model_free(model);
  assert_ok(squall_model_open(tiny_file("llama", "f32", NULL), NULL, &model));
  assert_fails(make_reranker(0), SQUALL_UNSUPPORTED, "it has no classifier");
}
