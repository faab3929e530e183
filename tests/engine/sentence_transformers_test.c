// What a sentence-transformers folder adds to its model, against arithmetic on the states of the tokens.
#include "base/codecs.h"
#include "engine/model.h"
#include "tests/support/devices.h"
#include "tests/support/program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 32, WIDEST = 48, VOCABULARY = 100 };
enum { CLS = 1, SEP, A, B, C, E_ACUTE, UPPER_A, UPPER_E_ACUTE, OPEN, UPPER_S, UPPER_E, UPPER_P, CLOSE };

#define DATA SQ_SOURCE_DIR "/tests/planners/data/"
#define MODULE(type, path) "{'type': 'sentence_transformers.models." type "', 'path': '" path "'}"
#define MODULES(list) "modules.json", "[" MODULE("Transformer", "") "," list "]"
#define POOLING MODULE("Pooling", "pool")
#define DENSE MODULE("Dense", "dense")
#define NORMALIZE MODULE("Normalize", "absent")
#define POOLED(config) MODULES(POOLING), "pool/config.json", config
#define PROMPTS(more) "config_sentence_transformers.json", "{'prompts': {'query': 'ab', 'mark': '[SEP]'}" more "}"
#define TOKENS(...)                                                                                                    \
  ((squall_input){.tokens = (const squall_token[]){__VA_ARGS__},                                                       \
                  .size = sizeof((squall_token[]){__VA_ARGS__}) / sizeof(squall_token)})

typedef struct {
  float values[WIDEST];
  size_t size;
} vector;

static squall_device *device;
static squall_model *model;
static squall_tokenizer *tokenizer;
static squall_embedder *embedder;
static int folder; // the number of the one that is being written

static void close_model(void) {
  squall_embedder_free(embedder);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
  embedder = NULL, tokenizer = NULL, model = NULL;
}

static void set_up(void) { device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1)); }
static void tear_down(void) {
  close_model();
  squall_device_free(device);
}
TestSuite(sentence_transformers, .init = set_up, .fini = tear_down);

// ---- Folders

static void write_file(const char *name, const void *data, size_t size) {
  char path[128];
  snprintf(path, sizeof path, "%d/%s", folder, name);
  scratch_file(path, data, size);
}

// With " for each '.
static void write_json(const char *name, const char *json) {
  char *text = strdup(json);
  for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
  write_file(name, text, strlen(text));
  free(text);
}

static void copy_file(const char *from, const char *name) {
  size_t size;
  const char *data = contents_of(from, &size);
  write_file(name, data, size);
}

// The tensors LAYER.weight [rows, columns] and LAYER.bias [rows], and their values in that order.
static const float *write_linear(const char *name, const char *layer, size_t rows, size_t columns) {
  static float values[WIDEST * (WIDEST + 1)];
  for (size_t i = 0; i < SQ_COUNT(values); i++) values[i] = sinf((float)(i * i % 101)) / 4;
  const size_t middle = rows * columns * sizeof *values, end = middle + rows * sizeof *values;
  sq_text file = {0};
  sq_text_format(&file,
                 "12345678{\"%s.weight\": {\"dtype\": \"F32\", \"shape\": [%zu, %zu], \"data_offsets\": [0, %zu]},"
                 "\"%s.bias\": {\"dtype\": \"F32\", \"shape\": [%zu], \"data_offsets\": [%zu, %zu]}}",
                 layer, rows, columns, middle, layer, rows, middle, end);
  memcpy(file.data, &(uint64_t){file.size - 8}, 8);
  sq_text_append(&file, values, end);
  write_file(name, file.data, file.size);
  sq_text_free(&file);
  return values;
}

// Adds a tokenizer and `files`, which are names and JSON in turn, to the folder. Then opens it, and begins the next.
static squall_status *open_folder(const char *const *files) {
  write_json("tokenizer.json",
             "{'model': {'type': 'BPE', 'merges': [], 'vocab': {'_': 0, '[CLS]': 1, '[SEP]': 2, 'a': 3, 'b': 4, 'c': 5,"
             "  'é': 6, 'A': 7, 'É': 8, '[': 9, 'S': 10, 'E': 11, 'P': 12, ']': 13}},"
             "'added_tokens': [{'id': 2, 'content': '[SEP]', 'special': true}],"
             "'post_processor': {'type': 'BertProcessing', 'cls': ['[CLS]', 1], 'sep': ['[SEP]', 2]}}");
  for (; *files; files += 2) write_json(files[0], files[1]);
  close_model();
  SQ_TRY(squall_model_open(scratch_path("%d", folder++), NULL, &model));
  SQ_TRY(squall_tokenizer_create(model, &tokenizer));
  return squall_embedder_create(model, tokenizer, device, SQUALL_EMBEDDER_OPTIONS(.batch_size = 16), &embedder);
}

static squall_status *open_beside(const char *config, const char *weights, const char *const *files) {
  copy_file(config, "config.json");
  copy_file(weights, "model.safetensors");
  return open_folder(files);
}
#define OPEN_MODEL(name, ...)                                                                                          \
  open_beside(DATA name "/config.json", DATA name "/model.safetensors", (const char *[]){__VA_ARGS__, NULL})
#define BERT(...) OPEN_MODEL("bert", __VA_ARGS__)

// ---- Arithmetic

// The mean of the states of `count` tokens from the `first`.
static vector mean_of(squall_input input, size_t first, size_t count) {
  squall_embedder *by_token;
  squall_embeddings states = {sizeof states};
  assert_ok(squall_embedder_create(
      model, NULL, device, SQUALL_EMBEDDER_OPTIONS(.pooling = SQUALL_POOLING_NONE, .batch_size = 16), &by_token));
  assert_ok(squall_embed(by_token, &input, 1, NULL, &states));
  vector mean = {.size = states.columns};
  for (size_t row = first; row < first + count; row++)
    for (size_t c = 0; c < mean.size; c++) mean.values[c] += states.values[row * mean.size + c] / (float)count;
  squall_embedder_free(by_token);
  return mean;
}

static vector mean_of_all(squall_input input) { return mean_of(input, 0, input.size); }
static float identity(float x) { return x; }
static float relu(float x) { return fmaxf(x, 0); }

// The biases follow the weights.
static vector linear(vector x, const float *weights, size_t rows, float (*activate)(float)) {
  vector y = {.size = rows};
  for (size_t row = 0; row < rows; row++) {
    float sum = weights[rows * x.size + row];
    for (size_t c = 0; c < x.size; c++) sum += weights[row * x.size + c] * x.values[c];
    y.values[row] = activate(sum);
  }
  return y;
}

static vector normalized(vector x) {
  float length = 0;
  for (size_t c = 0; c < x.size; c++) length = hypotf(length, x.values[c]);
  for (size_t c = 0; c < x.size; c++) x.values[c] /= length;
  return x;
}

static squall_status *embed(const char *text, const squall_embed_options *options, squall_embeddings *result) {
  *result = (squall_embeddings){sizeof *result};
  return squall_embed(embedder, &(squall_input){text, .size = strlen(text)}, 1, options, result);
}

static bool gives(const char *text, const squall_embed_options *options, vector expected) {
  squall_embeddings result;
  assert_ok(embed(text, options, &result));
  return result.columns == expected.size && nmse(expected.values, result.values, expected.size) < 1e-8;
}

static float score_of(squall_input query, squall_input document) {
  squall_embeddings result = {sizeof result};
  assert_ok(squall_rerank(embedder, &query, &document, 1, NULL, &result));
  cr_assert_eq(result.columns, 1);
  return result.values[0];
}

// ---- Modules

Test(sentence_transformers, pooling_is_read_in_both_forms) {
  static const struct {
    const char *config;
    size_t first, count;
  } cases[] = {{"{}", 0, 5},
               {"{'pooling_mode_cls_token': false, 'pooling_mode_mean_tokens': true}", 0, 5},
               {"{'pooling_mode_cls_token': true, 'pooling_mode_mean_tokens': false}", 0, 1},
               {"{'pooling_mode_lasttoken': true}", 4, 1},
               {"{'pooling_mode': 'cls'}", 0, 1},
               {"{'pooling_mode': ['lasttoken']}", 4, 1}};
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    assert_ok(BERT(POOLED(cases[i].config)));
    cr_assert(gives("abc", NULL, mean_of(TOKENS(CLS, A, B, C, SEP), cases[i].first, cases[i].count)), "%s",
              cases[i].config);
  }
}

Test(sentence_transformers, dense_modules_run_in_order_before_normalize) {
  static const struct {
    const char *config;
    float (*activate)(float);
  } cases[] = {{"{}", tanhf},
               {"{'activation_function': 'torch.nn.modules.activation.ReLU'}", relu},
               {"{'activation_function': 'torch.nn.modules.linear.Identity'}", identity}};
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    const float *first = write_linear("dense/model.safetensors", "linear", 40, WIDTH);
    const float *second = write_linear("narrow/model.safetensors", "linear", 8, 40);
    assert_ok(BERT(MODULES(POOLING "," DENSE "," MODULE("Dropout", "") "," MODULE("Dense", "narrow") "," NORMALIZE),
                   "pool/config.json", "{}", "dense/config.json", cases[i].config, "narrow/config.json",
                   "{'activation_function': 'torch.nn.modules.activation.Tanh'}"));
    const vector wide = linear(mean_of_all(TOKENS(CLS, A, B, SEP)), first, 40, cases[i].activate);
    const vector narrow = linear(wide, second, 8, tanhf);
    cr_assert(gives("ab", NULL, normalized(narrow)), "%s", cases[i].config);
    cr_assert(gives("ab", SQUALL_EMBED_OPTIONS(.normalize = SQUALL_OFF), narrow), "%s", cases[i].config);
  }
}

Test(sentence_transformers, logit_score_is_the_logit_of_yes_less_that_of_no) {
  static const char *const configs[] = {"{'true_token_id': 70, 'false_token_id': 21}", "{'true_token_id': 70}"};
  for (size_t i = 0; i < SQ_COUNT(configs); i++) {
    assert_ok(OPEN_MODEL("llama", MODULES(MODULE("LogitScore", "score")), "score/config.json", configs[i]));
    const squall_input pair = TOKENS(CLS, A, B, SEP, C, SEP);
    squall_context *context;
    squall_sequence *sequence;
    float logits[VOCABULARY];
    assert_ok(squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.context_size = 32), &context));
    assert_ok(squall_sequence_create(context, &sequence));
    assert_ok(
        squall_context_run(context, SQUALL_BATCH(.count = pair.size, .tokens = pair.tokens, .sequence = sequence)));
    assert_ok(squall_context_logits(context, 0, logits));
    squall_context_free(context);
    cr_assert_float_eq(score_of(TOKENS(A, B), TOKENS(C)), logits[70] - (i ? 0 : logits[21]), 1e-3);
  }
}

Test(sentence_transformers, a_classifier_of_two_labels_scores_by_their_difference) {
  json_t *config = json_load_file(DATA "bert/config.json", 0, NULL);
  json_object_set_new(config, "architectures", json_pack("[s]", "BertForSequenceClassification"));
  char *text = json_dumps(config, 0);
  write_json("config.json", text);
  free(text);
  json_decref(config);
  copy_file(DATA "bert/model.safetensors", "body");
  const float *classifier = write_linear("head", "classifier", 2, WIDTH);
  assert_ok(
      open_folder((const char *[]){"model.safetensors.index.json",
                                   "{'weight_map': {'pooler.dense.bias': 'body', 'classifier.bias': 'head'}}", NULL}));
  squall_embedder_free(embedder);
  assert_ok(squall_embedder_create(model, NULL, device, NULL, &embedder)); // without a tokenizer, a pair has no frame

  float pooler[WIDTH + 1][WIDTH];
  sq_decode_bf16(sq_checkpoint_tensor(model->checkpoint, "pooler.dense.weight")->data, pooler[0],
                 (size_t)WIDTH * WIDTH);
  sq_decode_bf16(sq_checkpoint_tensor(model->checkpoint, "pooler.dense.bias")->data, pooler[WIDTH], WIDTH);
  const vector pooled = linear(mean_of(TOKENS(CLS, A, B, C), 0, 1), (const float *)pooler, WIDTH, tanhf);
  const vector logits = linear(pooled, classifier, 2, identity);
  cr_assert_float_eq(score_of(TOKENS(CLS, A), TOKENS(B, C)), logits.values[1] - logits.values[0], 1e-4);
}

// ---- Texts

Test(sentence_transformers, a_prompt_is_named_or_given_or_the_default) {
  assert_ok(BERT(POOLED("{}"), PROMPTS("")));
  cr_assert(gives("c", NULL, mean_of_all(TOKENS(CLS, C, SEP))));
  cr_assert(gives("c", SQUALL_EMBED_OPTIONS(.prompt_name = "query"), mean_of_all(TOKENS(CLS, A, B, C, SEP))));
  assert_ok(BERT(POOLED("{}"), PROMPTS(", 'default_prompt_name': 'query'")));
  cr_assert(gives("c", NULL, mean_of_all(TOKENS(CLS, A, B, C, SEP))));
  cr_assert(gives("c", SQUALL_EMBED_OPTIONS(.prompt = "b"), mean_of_all(TOKENS(CLS, B, C, SEP))));
  cr_assert(gives("c", SQUALL_EMBED_OPTIONS(.prompt = ""), mean_of_all(TOKENS(CLS, C, SEP))));

  squall_embeddings result;
  assert_fails(embed("c", SQUALL_EMBED_OPTIONS(.prompt_name = "passage"), &result), SQUALL_INVALID_ARGUMENT,
               "no prompt named \"passage\"; it has query, mark");
  assert_fails(embed("c", SQUALL_EMBED_OPTIONS(.prompt = "a", .prompt_name = "query"), &result),
               SQUALL_INVALID_ARGUMENT, "not both");
}

Test(sentence_transformers, only_the_models_own_prompt_spells_a_control_token) {
  assert_ok(BERT(POOLED("{}"), PROMPTS("")));
  const vector spelled = mean_of_all(TOKENS(CLS, OPEN, UPPER_S, UPPER_E, UPPER_P, CLOSE, SEP));
  cr_assert(gives("[SEP]", NULL, spelled));
  cr_assert(gives("", SQUALL_EMBED_OPTIONS(.prompt = "[SEP]"), spelled));
  cr_assert(gives("[SEP]", SQUALL_EMBED_OPTIONS(.prompt_name = "mark"),
                  mean_of_all(TOKENS(CLS, SEP, OPEN, UPPER_S, UPPER_E, UPPER_P, CLOSE, SEP))));
}

Test(sentence_transformers, pooling_can_leave_out_the_prompt) {
  assert_ok(BERT(POOLED("{'include_prompt': false}"), PROMPTS("")));
  cr_assert(gives("ca", SQUALL_EMBED_OPTIONS(.prompt_name = "query"), mean_of(TOKENS(CLS, A, B, C, A, SEP), 3, 3)));
  cr_assert(gives("ca", NULL, mean_of_all(TOKENS(CLS, C, A, SEP))));
}

Test(sentence_transformers, text_is_lowered_only_if_the_folder_says_so) {
  assert_ok(BERT(POOLED("{}"), "sentence_bert_config.json", "{'do_lower_case': true}"));
  cr_assert(gives("Éb", SQUALL_EMBED_OPTIONS(.prompt = "A"), mean_of_all(TOKENS(CLS, A, E_ACUTE, B, SEP))));
  assert_ok(BERT(POOLED("{}"), "sentence_bert_config.json", "{'do_lower_case': false}"));
  cr_assert(gives("AÉb", NULL, mean_of_all(TOKENS(CLS, UPPER_A, UPPER_E_ACUTE, B, SEP))));
}

Test(sentence_transformers, the_limit_is_max_seq_length_or_the_tokenizers_or_the_models) {
  assert_ok(BERT(POOLED("{}"), "tokenizer_config.json", "{'model_max_length': 1000000000000000019884624838656}"));
  cr_assert_eq(squall_embedder_max_tokens(embedder), 128);
  assert_ok(BERT(POOLED("{}"), "tokenizer_config.json", "{'model_max_length': 9}"));
  cr_assert_eq(squall_embedder_max_tokens(embedder), 9);
  assert_ok(BERT(POOLED("{}"), "tokenizer_config.json", "{'model_max_length': 9}", "sentence_bert_config.json",
                 "{'max_seq_length': 4}"));
  squall_embeddings result;
  assert_fails(embed("abc", NULL, &result), SQUALL_CONTEXT_FULL, "it has 5 tokens, and the limit is 4");
  cr_assert(gives("abc", SQUALL_EMBED_OPTIONS(.truncate = true), mean_of_all(TOKENS(CLS, A, B, SEP))));
}

// ---- Refusals

Test(sentence_transformers, an_unsupported_step_is_named_and_a_pooling_goes_without_it) {
  static const struct {
    const char *file, *modules, *pooling, *dense, *words;
  } cases[] = {
      {MODULES(POOLING), "{'pooling_mode_max_tokens': true}", "{}", "the pooling max_tokens"},
      {MODULES(POOLING), "{'pooling_mode': ['cls', 'mean']}", "{}", "of several modes"},
      {MODULES(POOLING), "{'pooling_mode_cls_token': true, 'pooling_mode_lasttoken': true}", "{}", "of several modes"},
      {MODULES(DENSE "," POOLING), "{}", "{}", "before pooling"},
      {MODULES(POOLING "," NORMALIZE "," DENSE), "{}", "{}", "after Normalize"},
      {MODULES(POOLING "," DENSE), "{}", "{'use_residual': true}", "with a residual"},
      {MODULES(POOLING "," DENSE), "{}", "{}", "without model.safetensors"},
      {MODULES(MODULE("LSTM", "") "," MODULE("CNN", "")), "{}", "{}", "the module LSTM"}};
  for (size_t i = 0; i < SQ_COUNT(cases); i++)
    assert_fails(BERT(cases[i].file, cases[i].modules, "pool/config.json", cases[i].pooling, "dense/config.json",
                      cases[i].dense),
                 SQUALL_UNSUPPORTED, cases[i].words);
  assert_ok(squall_embedder_create(model, tokenizer, device, SQUALL_EMBEDDER_OPTIONS(.pooling = SQUALL_POOLING_CLS),
                                   &embedder));
  cr_assert(gives("a", NULL, normalized(mean_of(TOKENS(CLS, A, SEP), 0, 1))));
}

#define WITH_DENSE(list, config) BERT(MODULES(POOLING "," list), "pool/config.json", "{}", "dense/config.json", config)
#define THRICE(module) module "," module "," module

Test(sentence_transformers, a_dense_module_that_cannot_run_is_refused) {
  write_linear("dense/model.safetensors", "other", 8, WIDTH);
  assert_fails(WITH_DENSE(DENSE, "{}"), SQUALL_BAD_FILE, "lacks the tensor linear.weight");
  write_linear("dense/model.safetensors", "linear", 8, WIDTH + 1);
  assert_fails(WITH_DENSE(DENSE, "{}"), SQUALL_BAD_FILE, "dense_2.weight");
  write_linear("dense/model.safetensors", "linear", 8, WIDTH);
  assert_fails(WITH_DENSE(DENSE, "{'activation_function': 'torch.nn.Mish'}"), SQUALL_UNSUPPORTED, "activation Mish");
  write_linear("dense/model.safetensors", "linear", WIDTH, WIDTH);
  assert_fails(WITH_DENSE(THRICE(THRICE(DENSE)), "{}"), SQUALL_UNSUPPORTED, "after eight others");
}

Test(sentence_transformers, a_module_must_be_whole_and_inside_the_folder) {
  scratch_file("config.json", "{}", 2);
  scratch_file("outside/config.json", "{}", 2);
  assert_fails(BERT(MODULES(MODULE("Pooling", ".."))), SQUALL_BAD_FILE, "directly inside the folder");
  assert_fails(BERT(MODULES(MODULE("Pooling", "../outside"))), SQUALL_BAD_FILE, "directly inside the folder");
  assert_fails(BERT(MODULES("{'path': 'pool'}")), SQUALL_BAD_FILE, "needs a type");
  assert_fails(BERT(MODULES(POOLING)), SQUALL_NOT_FOUND, "pool/config.json");
  assert_fails(BERT(MODULES(MODULE("LogitScore", "score")), "score/config.json", "{}"), SQUALL_BAD_FILE,
               "no true_token_id");
  assert_fails(
      OPEN_MODEL("llama", MODULES(MODULE("LogitScore", "score")), "score/config.json", "{'true_token_id': 100}"),
      SQUALL_BAD_FILE, "outside the vocabulary");
}
