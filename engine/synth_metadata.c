// Parsing settings, and making up a vocabulary.
#include "engine/synth_metadata.h"

#include <jansson.h>
#include <string.h>

// Of whole numbers, of any numbers, or of flags.
static squall_status *put_list(sq_metadata_builder *builder, const char *key, const json_t *list) {
  sq_meta entry = {key, json_is_boolean(json_array_get(list, 0)) ? SQ_META_BOOL : SQ_META_INTEGER, true,
                   json_array_size(list)};
  int64_t *integers = SQ_NEW(builder->arena, int64_t, entry.count);
  double *reals = SQ_NEW(builder->arena, double, entry.count);
  if (!integers || !reals) return sq_out_of_memory();
  for (size_t i = 0; i < entry.count; i++) {
    const json_t *item = json_array_get(list, i);
    if (!(entry.kind == SQ_META_BOOL ? json_is_boolean(item) : json_is_number(item)))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "%s: a list takes numbers, or true and false", key);
    if (json_is_real(item)) entry.kind = SQ_META_REAL;
    integers[i] = json_is_true(item) + json_integer_value(item);
    reals[i] = json_number_value(item);
  }
  entry.integers = integers;
  if (entry.kind == SQ_META_REAL) entry.reals = reals;
  sq_put_entry(builder, entry);
  return builder->status;
}

static squall_status *set_value(sq_metadata *metadata, sq_arena *arena, const char *key, const char *text) {
  sq_metadata_builder builder = {metadata, arena};
  json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
  const sq_meta *old = sq_metadata_find(metadata, key);
  if (json_is_real(json) || (json_is_integer(json) && old && old->kind == SQ_META_REAL))
    sq_put_real(&builder, key, json_number_value(json));
  else if (json_is_integer(json))
    sq_put_integer(&builder, key, json_integer_value(json));
  else if (json_is_boolean(json))
    sq_put_flag(&builder, key, json_is_true(json));
  else if (json_is_array(json))
    builder.status = put_list(&builder, key, json);
  else
    sq_put_text(&builder, key, text);
  json_decref(json);
  return builder.status;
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

static squall_status *put_vocabulary(sq_metadata_builder *builder, size_t size) {
  sq_arena *arena = builder->arena;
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
  sq_put_text(builder, "tokenizer.ggml.model", "llama");
  sq_put_entry(builder, (sq_meta){"tokenizer.ggml.tokens", SQ_META_STRING, true, size, .strings = texts});
  sq_put_entry(builder, (sq_meta){"tokenizer.ggml.scores", SQ_META_REAL, true, size, .reals = scores});
  sq_put_entry(builder, (sq_meta){"tokenizer.ggml.token_type", SQ_META_INTEGER, true, size, .integers = types});
  sq_put_integer(builder, "tokenizer.ggml.unknown_token_id", UNKNOWN);
  sq_put_integer(builder, "tokenizer.ggml.bos_token_id", BEGIN);
  sq_put_integer(builder, "tokenizer.ggml.eos_token_id", END);
  sq_put_text(builder, "tokenizer.chat_template",
              "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
              "{% if add_generation_prompt %}assistant:{% endif %}");
  return builder->status;
}

void sq_synth_metadata(const sq_model_source *source, const char *name, size_t vocabulary_size,
                       sq_metadata_builder *builder) {
  const char *architecture = source->descriptor->architecture;
  sq_put_text(builder, "general.architecture", architecture);
  sq_put_text(builder, "general.name", name);
  sq_put_text(builder, "general.description", "Random weights, from squall synth");
  for (size_t i = 0; i < source->settings.count; i++) {
    sq_meta entry = source->settings.entries[i];
    entry.key = sq_gguf_key(builder->arena, architecture, entry.key);
    sq_put_entry(builder, entry);
  }
  if (!builder->status) builder->status = put_vocabulary(builder, vocabulary_size);
}
