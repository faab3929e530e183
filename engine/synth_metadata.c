// Parsing settings, and making up a vocabulary.
#include "engine/synth_metadata.h"

#include <jansson.h>
#include <string.h>

static squall_status *set_scalar(sq_metadata *metadata, sq_arena *arena, const char *key, sq_meta_kind kind,
                                 const void *value, size_t size) {
  const sq_meta entry = {key, kind, .count = 1, .integers = (const int64_t *)sq_arena_copy(arena, value, size)};
  return key && entry.integers ? sq_metadata_set(metadata, arena, entry) : sq_out_of_memory();
}

static squall_status *set_integer(sq_metadata *metadata, sq_arena *arena, const char *key, int64_t value) {
  return set_scalar(metadata, arena, key, SQ_META_INTEGER, &value, sizeof value);
}

static squall_status *set_text(sq_metadata *metadata, sq_arena *arena, const char *key, const char *text) {
  const sq_span span = sq_span_of(text);
  return set_scalar(metadata, arena, key, SQ_META_STRING, &span, sizeof span);
}

static squall_status *set_list(sq_metadata *metadata, sq_arena *arena, const char *key, const json_t *list) {
  int64_t *integers = SQ_NEW(arena, int64_t, json_array_size(list));
  if (!integers) return sq_out_of_memory();
  for (size_t i = 0; i < json_array_size(list); i++) {
    if (!json_is_integer(json_array_get(list, i)))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: a list takes whole numbers", key);
    integers[i] = json_integer_value(json_array_get(list, i));
  }
  return sq_metadata_set(metadata, arena,
                         (sq_meta){key, SQ_META_INTEGER, true, json_array_size(list), .integers = integers});
}

static squall_status *set_value(sq_metadata *metadata, sq_arena *arena, const char *key, const char *text) {
  json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
  const sq_meta *old = sq_metadata_find(metadata, key);
  const double real = json_number_value(json);
  const int64_t flag = json_is_true(json);
  squall_status *status;
  if (json_is_real(json) || (json_is_integer(json) && old && old->kind == SQ_META_REAL))
    status = set_scalar(metadata, arena, key, SQ_META_REAL, &real, sizeof real);
  else if (json_is_integer(json))
    status = set_integer(metadata, arena, key, json_integer_value(json));
  else if (json_is_boolean(json))
    status = set_scalar(metadata, arena, key, SQ_META_BOOL, &flag, sizeof flag);
  else
    status = json_is_array(json) ? set_list(metadata, arena, key, json) : set_text(metadata, arena, key, text);
  json_decref(json);
  return status;
}

squall_status *sq_synth_settings(sq_model_source *source, const char *settings, sq_arena *arena) {
  char *copy = sq_arena_copy(arena, settings, strlen(settings)), *rest;
  if (!copy) return sq_out_of_memory();
  for (char *key = strtok_r(copy, " ", &rest); key; key = strtok_r(NULL, " ", &rest)) {
    char *value = strchr(key, '=');
    if (!value || value == key) return sq_fail(SQUALL_INVALID_ARGUMENT, "the setting \"%s\" is not key=value", key);
    *value++ = '\0';
    if (strcmp(key, "optional_tensors") == 0)
      source->optional_tensors = value;
    else
      SQ_TRY(set_value(&source->settings, arena, key, value));
  }
  return NULL;
}

// SentencePiece: three control tokens, the bytes, a space, and then fillers that no text merges into.
enum { UNKNOWN, BEGIN, END, FIRST_BYTE, SPACE = FIRST_BYTE + 256, LEAST_VOCABULARY };
enum { NORMAL_TOKEN = 1, UNKNOWN_TOKEN = 2, CONTROL_TOKEN = 3, BYTE_TOKEN = 6 };

static const char *token_text(sq_arena *arena, size_t id) {
  static const char *const controls[] = {"<unk>", "<s>", "</s>"};
  if (id < FIRST_BYTE) return controls[id];
  if (id < SPACE) return sq_arena_format(arena, "<0x%02zX>", id - FIRST_BYTE);
  return id == SPACE ? "\u2581" : sq_arena_format(arena, "\u2581t%zu", id);
}

static squall_status *set_vocabulary(sq_metadata *metadata, sq_arena *arena, size_t size) {
  if (size < LEAST_VOCABULARY)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "vocab_size is %zu, and the bytes and controls need %d", size,
                   LEAST_VOCABULARY);
  sq_span *texts = SQ_NEW(arena, sq_span, size);
  double *scores = SQ_NEW(arena, double, size);
  int64_t *types = SQ_NEW(arena, int64_t, size);
  if (!texts || !scores || !types) return sq_out_of_memory();
  for (size_t id = 0; id < size; id++) {
    const char *text = token_text(arena, id);
    if (!text) return sq_out_of_memory();
    texts[id] = sq_span_of(text);
    types[id] = id == UNKNOWN     ? UNKNOWN_TOKEN
                : id < FIRST_BYTE ? CONTROL_TOKEN
                : id < SPACE      ? BYTE_TOKEN
                                  : NORMAL_TOKEN;
  }
  SQ_TRY(set_text(metadata, arena, "tokenizer.ggml.model", "llama"));
  SQ_TRY(sq_metadata_set(metadata, arena,
                         (sq_meta){"tokenizer.ggml.tokens", SQ_META_STRING, true, size, .strings = texts}));
  SQ_TRY(
      sq_metadata_set(metadata, arena, (sq_meta){"tokenizer.ggml.scores", SQ_META_REAL, true, size, .reals = scores}));
  SQ_TRY(sq_metadata_set(metadata, arena,
                         (sq_meta){"tokenizer.ggml.token_type", SQ_META_INTEGER, true, size, .integers = types}));
  SQ_TRY(set_integer(metadata, arena, "tokenizer.ggml.unknown_token_id", UNKNOWN));
  SQ_TRY(set_integer(metadata, arena, "tokenizer.ggml.bos_token_id", BEGIN));
  SQ_TRY(set_integer(metadata, arena, "tokenizer.ggml.eos_token_id", END));
  return set_text(metadata, arena, "tokenizer.chat_template",
                  "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
                  "{% if add_generation_prompt %}assistant:{% endif %}");
}

// GGUF's general.file_type, which has numbers of its own.
static int64_t file_type(squall_type type) {
  static const int64_t numbers[] = {
      [SQUALL_F16] = 1,     [SQUALL_Q4_0] = 2,     [SQUALL_Q8_0] = 7,    [SQUALL_Q4_1] = 3,     [SQUALL_Q5_0] = 8,
      [SQUALL_Q5_1] = 9,    [SQUALL_Q2_K] = 10,    [SQUALL_Q3_K] = 11,   [SQUALL_Q4_K] = 14,    [SQUALL_Q5_K] = 16,
      [SQUALL_Q6_K] = 18,   [SQUALL_IQ2_XXS] = 19, [SQUALL_IQ2_XS] = 20, [SQUALL_IQ3_XXS] = 23, [SQUALL_IQ1_S] = 24,
      [SQUALL_IQ4_NL] = 25, [SQUALL_IQ3_S] = 26,   [SQUALL_IQ2_S] = 28,  [SQUALL_IQ4_XS] = 30,  [SQUALL_IQ1_M] = 31,
      [SQUALL_BF16] = 32,   [SQUALL_TQ1_0] = 36,   [SQUALL_TQ2_0] = 37,  [SQUALL_MXFP4] = 38};
  return numbers[type];
}

squall_status *sq_synth_metadata(const sq_model_source *source, const char *name, squall_type type,
                                 size_t vocabulary_size, sq_arena *arena, sq_metadata *metadata) {
  const char *architecture = source->descriptor->architecture;
  SQ_TRY(set_text(metadata, arena, "general.architecture", architecture));
  SQ_TRY(set_text(metadata, arena, "general.name", name));
  SQ_TRY(set_text(metadata, arena, "general.description", "Random weights, from squall synth"));
  SQ_TRY(set_integer(metadata, arena, "general.file_type", file_type(type)));
  for (size_t i = 0; i < source->settings.count; i++) {
    sq_meta entry = source->settings.entries[i];
    if (!(entry.key = sq_arena_format(arena, "%s.%s", architecture, entry.key))) return sq_out_of_memory();
    SQ_TRY(sq_metadata_set(metadata, arena, entry));
  }
  return set_vocabulary(metadata, arena, vocabulary_size);
}
