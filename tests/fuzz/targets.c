// The targets that read files and texts.
#include "tests/fuzz/targets.h"

#include "base/npy.h"

#include <squall/squall.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { MEMORY = 64 << 20, VOCABULARY = 300 };
#define DATA SQ_SOURCE_DIR "/tests/"

bool fuzz_ok(squall_status *status) {
  squall_status_free(status);
  return !status;
}

static sq_span next_file(sq_span *rest) {
  const char *end = rest->size ? memmem(rest->data, rest->size, FUZZ_SEPARATOR, strlen(FUZZ_SEPARATOR)) : NULL;
  const sq_span file = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
  const size_t taken = end ? file.size + strlen(FUZZ_SEPARATOR) : rest->size;
  *rest = (sq_span){rest->data + taken, rest->size - taken};
  return file;
}

// An empty file is left out.
static const char *write_file(const char *path, sq_span contents) {
  remove(path);
  FILE *file = contents.size ? fopen(path, "wb") : NULL;
  if (contents.size && (!file || fwrite(contents.data, 1, contents.size, file) != contents.size || fclose(file)))
    abort();
  return path;
}

static void link_file(const char *path, const char *target) {
  remove(path);
  if (symlink(target, path) != 0) abort();
}

static const char *write_folder(const char *folder, sq_span input, const char *first, const char *second) {
  char path[128];
  mkdir(folder, 0700);
  snprintf(path, sizeof path, "%s/%s", folder, first);
  write_file(path, next_file(&input));
  snprintf(path, sizeof path, "%s/%s", folder, second);
  write_file(path, input);
  return folder;
}

static squall_device *cpu(void) {
  static squall_device *device;
  if (!device && !fuzz_ok(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1), &device))) abort();
  return device;
}

static squall_model *known_model(const char *path, squall_model **model) {
  if (!*model && !fuzz_ok(squall_model_open(path, NULL, model))) abort();
  return *model;
}

static void run_tokens(squall_context *context, squall_sequence *sequence) {
  static const squall_token tokens[] = {3, 1, 2, 5};
  if (fuzz_ok(squall_context_run(context, SQUALL_BATCH(.count = 3, .tokens = tokens, .sequence = sequence))))
    fuzz_ok(squall_context_run(context, SQUALL_BATCH(.count = 1, .tokens = tokens + 3, .sequence = sequence)));
}

static void run_model(const squall_model *model, squall_adapter *adapter) {
  squall_context *context;
  squall_sequence *sequence;
  squall_embedder *embedder;
  if (fuzz_ok(squall_context_create(model, cpu(),
                                    SQUALL_CONTEXT_OPTIONS(.context_size = 32, .memory_limit = MEMORY,
                                                           .adapters = &adapter, .adapter_count = adapter != NULL),
                                    &context))) {
    if (fuzz_ok(squall_sequence_create(context, &sequence))) run_tokens(context, sequence);
    squall_context_free(context);
  } else if (!adapter &&
             fuzz_ok(squall_embedder_create(
                 model, NULL, cpu(), SQUALL_EMBEDDER_OPTIONS(.max_tokens = 8, .batch_size = 8, .memory_limit = MEMORY),
                 &embedder))) {
    squall_embeddings result = {sizeof result};
    fuzz_ok(squall_embed(embedder, &(squall_input){.tokens = (const squall_token[]){3, 1, 2}, .size = 3}, 1, NULL,
                         &result));
    squall_embedder_free(embedder);
  }
}

static void use_tokenizer(const squall_model *model) {
  static const char text[] = "Héllo,  wörld's 1234\r\n<s>[CLS] 東京 \xF0\x9F\x99\x82 \xFF<|im_start|>";
  squall_tokenizer *tokenizer;
  squall_detokenizer *detokenizer;
  squall_token *tokens = NULL;
  size_t count = 0, size;
  const char *piece;
  if (!fuzz_ok(squall_tokenizer_create(model, &tokenizer))) return;
  if (fuzz_ok(squall_tokenize(tokenizer, text, sizeof text - 1, SQUALL_TOKENIZE_OPTIONS(.parse_special = true), &tokens,
                              &count)) &&
      fuzz_ok(squall_detokenizer_create(tokenizer, NULL, &detokenizer))) {
    for (size_t i = 0; i < count; i++) fuzz_ok(squall_detokenizer_push(detokenizer, tokens[i], &piece, &size));
    squall_detokenizer_free(detokenizer);
  }
  squall_free(tokens);
  squall_tokenizer_free(tokenizer);
}

static void use_model(const char *path, bool runs) {
  squall_model *model;
  if (!fuzz_ok(squall_model_open(path, NULL, &model))) return;
  use_tokenizer(model);
  if (runs) run_model(model, NULL);
  squall_model_free(model);
}

static void gguf(sq_span input) { use_model(write_file("model.gguf", input), true); }
static void folder(sq_span input) {
  use_model(write_folder("folder", input, "config.json", "model.safetensors"), true);
}

static void embed_text(const squall_model *model) {
  static const char text[] = "Ab É[SEP]";
  squall_tokenizer *tokenizer;
  squall_embedder *embedder;
  if (!fuzz_ok(squall_tokenizer_create(model, &tokenizer))) return;
  if (fuzz_ok(squall_embedder_create(model, tokenizer, cpu(),
                                     SQUALL_EMBEDDER_OPTIONS(.batch_size = 8, .memory_limit = MEMORY), &embedder))) {
    squall_embeddings result = {sizeof result};
    fuzz_ok(squall_embed(embedder, &(squall_input){text, .size = sizeof text - 1}, 1,
                         SQUALL_EMBED_OPTIONS(.truncate = true), &result));
    squall_embedder_free(embedder);
  }
  squall_tokenizer_free(tokenizer);
}

// The files of sentence-transformers, beside a tiny BERT.
static void modules(sq_span input) {
  static const char *const paths[] = {"modules/modules.json",
                                      "modules/sentence_bert_config.json",
                                      "modules/config_sentence_transformers.json",
                                      "modules/tokenizer_config.json",
                                      "modules/1/config.json",
                                      "modules/2/config.json",
                                      "modules/2/model.safetensors"};
  static const char vocabulary[] =
      "{\"model\": {\"type\": \"BPE\", \"merges\": [], \"unk_token\": \"?\", "
      "\"vocab\": {\"?\": 0, \"[CLS]\": 1, \"[SEP]\": 2, \"a\": 3, \"b\": 4}}, "
      "\"post_processor\": {\"type\": \"BertProcessing\", \"cls\": [\"[CLS]\", 1], \"sep\": [\"[SEP]\", 2]}}";
  mkdir("modules", 0700);
  mkdir("modules/1", 0700);
  mkdir("modules/2", 0700);
  link_file("modules/config.json", DATA "planners/data/bert/config.json");
  link_file("modules/model.safetensors", DATA "planners/data/bert/model.safetensors");
  write_file("modules/tokenizer.json", sq_span_of(vocabulary));
  for (size_t i = 0; i < SQ_COUNT(paths); i++) write_file(paths[i], next_file(&input));
  squall_model *model;
  if (!fuzz_ok(squall_model_open("modules", NULL, &model))) return;
  embed_text(model);
  squall_model_free(model);
}

static void tokenizer(sq_span input) {
  write_folder("tokenizer", input, "tokenizer.json", "tokenizer_config.json");
  write_file("tokenizer/config.json", sq_span_of("{\"model_type\": \"llama\"}"));
  use_model("tokenizer", false);
}

static void jinja(sq_span input) {
  static const char request[] =
      "{\"messages\": [{\"role\": \"system\", \"content\": \"Be brief.\"}, {\"role\": \"user\", \"content\": \"Hi\"}], "
      "\"text\": \" H\\u00e9, <b>\", \"words\": \"one two,  three\", \"numbers\": [3, 1, 2], \"nothing\": null, "
      "\"person\": {\"name\": \"Z\", \"age\": 7, \"items\": [1.0, true]}}";
  char *source = strndup(input.data, input.size), *text = NULL;
  squall_template *compiled;
  size_t size;
  if (source && fuzz_ok(squall_template_create(NULL, source, &compiled))) {
    fuzz_ok(squall_template_render(compiled, request, &text, &size));
    squall_template_free(compiled);
  }
  squall_free(text);
  free(source);
}

static void draw_with(squall_grammar *grammar) {
  static squall_model *model;
  static squall_tokenizer *bytes;
  if (!bytes && !(fuzz_ok(squall_synth("qwen2", "bytes.gguf", NULL)) &&
                  fuzz_ok(squall_tokenizer_create(known_model("bytes.gguf", &model), &bytes))))
    abort();
  static const float logits[VOCABULARY];
  squall_sampler *sampler;
  squall_token token;
  if (fuzz_ok(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.tokenizer = bytes, .grammar = grammar, .temperature = 1),
                                    &sampler))) {
    for (int i = 0; i < 24 && fuzz_ok(squall_sampler_draw(sampler, logits, VOCABULARY, &token));) i++;
    squall_sampler_free(sampler);
  }
  squall_grammar_free(grammar);
}

static void gbnf(sq_span input) {
  squall_grammar *grammar;
  if (fuzz_ok(squall_grammar_from_gbnf(input.data, input.size, &grammar))) draw_with(grammar);
}

static void schema(sq_span input) {
  squall_grammar *grammar;
  if (fuzz_ok(squall_grammar_from_schema(input.data, input.size, &grammar))) draw_with(grammar);
}

// A file may rightly ask for gigabytes of data and hours of work, so only a small graph runs.
static void graph(sq_span input) {
  squall_graph_file *file;
  if (!fuzz_ok(squall_graph_file_read(write_file("graph.json", input), NULL, &file))) return;
  for (squall_graph_format format = SQUALL_GRAPH_TEXT; format <= SQUALL_GRAPH_JSON; format++) {
    char *text = NULL;
    fuzz_ok(squall_graph_write(squall_graph_file_graph(file),
                               SQUALL_STRUCT(squall_graph_write_options, .format = format), &text));
    squall_free(text);
  }
  squall_plan *plan;
  if (fuzz_ok(squall_plan_create(squall_graph_file_graph(file), cpu(), SQUALL_PLAN_OPTIONS(.memory_limit = 1 << 20),
                                 &plan))) {
    fuzz_ok(squall_plan_run(plan));
    squall_plan_free(plan);
  }
  squall_graph_file_free(file);
}

static void npy(sq_span input) {
  sq_npy array;
  if (!fuzz_ok(sq_npy_open(write_file("array.npy", input), &array))) return;
  for (size_t i = 0; i < array.count; i++) sq_npy_at(&array, i);
  sq_npy_close(&array);
}

// The checksum is made right, since anyone can do that.
static void state(sq_span input) {
  static squall_model *model;
  char *bytes = input.size >= 8 ? malloc(input.size) : NULL;
  if (!bytes) return;
  const uint64_t checksum = XXH3_64bits(input.data, input.size - 8);
  memcpy(mempcpy(bytes, input.data, input.size - 8), &checksum, 8);
  squall_state *saved;
  squall_context *context;
  squall_sequence *sequences[2];
  if (fuzz_ok(squall_state_open_memory(bytes, input.size, &saved))) {
    if (!fuzz_ok(squall_context_create(
            known_model(DATA "engine/data/state_model", &model), cpu(),
            SQUALL_CONTEXT_OPTIONS(.context_size = 128, .batch_size = 16, .max_sequences = 2), &context)))
      abort();
    for (int i = 0; i < 2; i++) fuzz_ok(squall_sequence_create(context, &sequences[i]));
    const bool restored = fuzz_ok(squall_state_restore(saved, sequences, 2));
    for (int i = 0; restored && i < 2; i++) {
      run_tokens(context, sequences[i]);
      fuzz_ok(squall_sequence_remove(sequences[i], 3, 5));
      fuzz_ok(squall_sequence_rewind(sequences[i], squall_sequence_length(sequences[i]) / 2));
      run_tokens(context, sequences[i]);
    }
    squall_context_free(context);
    squall_state_free(saved);
  }
  free(bytes);
}

static void adapter(sq_span input) {
  static squall_model *model;
  const bool is_gguf = input.size >= 4 && memcmp(input.data, "GGUF", 4) == 0;
  squall_adapter *opened;
  if (!fuzz_ok(squall_adapter_open(
          is_gguf ? write_file("adapter.gguf", input)
                  : write_folder("adapter", input, "adapter_config.json", "adapter_model.safetensors"),
          NULL, &opened)))
    return;
  run_model(known_model(DATA "planners/data/llama", &model), opened);
  squall_adapter_free(opened);
}

const fuzz_target fuzz_targets[] = {{"gguf", gguf},
                                    {"folder", folder},
                                    {"modules", modules},
                                    {"tokenizer", tokenizer},
                                    {"jinja", jinja},
                                    {"gbnf", gbnf},
                                    {"schema", schema},
                                    {"graph", graph},
                                    {"npy", npy},
                                    {"state", state},
                                    {"adapter", adapter},
                                    {"server", fuzz_server},
                                    {0}};
