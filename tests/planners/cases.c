// Making and running the model of a case.
#include "tests/planners/cases.h"

#include <dirent.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define HERE SQ_SOURCE_DIR "/tests/planners"

static const double float_tolerance = 1e-4, quantized_tolerance = 2e-3;

static bool is_chosen(const json_t *fields) {
  const char *names = getenv("SQUALL_TEST_CASES"), *name = json_string_value(json_object_get(fields, "name"));
  for (const char *at = names; at && *at; at += strcspn(at, ","), at += *at == ',')
    if (sq_span_is((sq_span){at, strcspn(at, ",")}, name)) return true;
  return !names;
}

json_t *load_cases(const char *list) {
  const char *only = getenv("SQUALL_TEST_FAMILY");
  glob_t files;
  cr_assert_eq(glob(HERE "/cases/*.json", 0, NULL, &files), 0);
  json_t *cases = json_array();
  for (size_t i = 0; i < files.gl_pathc; i++) {
    const char *name = strrchr(files.gl_pathv[i], '/') + 1;
    if (only && strncmp(name, only, strlen(only)) != 0) continue;
    json_t *family;
    assert_ok(sq_json_load(HERE "/cases", name, &family));
    size_t index;
    json_t *fields;
    json_array_foreach(json_object_get(family, list), index, fields) {
      if (is_chosen(fields)) json_array_append(cases, fields);
    }
    json_decref(family);
  }
  globfree(&files);
  cr_assert_gt(json_array_size(cases), 0);
  return cases;
}

static const char *text_of(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static float real_of(const json_t *object, const char *key) {
  return (float)json_number_value(json_object_get(object, key));
}

static const char *write_gguf(const model_case *c) {
  const char *path = scratch_path("%s.gguf", c->name), *settings[] = {text_of(c->fields, "settings"), NULL};
  assert_ok(squall_synth(text_of(c->fields, "synth"), path,
                         SQUALL_SYNTH_OPTIONS(.type = text_of(c->fields, "type"), .settings = settings)));
  return path;
}

static void write_config(model_case *c, const char *stored_folder) {
  json_t *config, *key;
  size_t index;
  assert_ok(sq_json_load(stored_folder, "config.json", &config));
  json_array_foreach(json_object_get(c->fields, "without"), index, key) {
    cr_assert_eq(json_object_del(config, json_string_value(key)), 0);
  }
  json_t *changes = json_object_get(c->fields, "config");
  cr_assert(!changes || json_object_update(config, changes) == 0);
  char *text = json_dumps(config, 0);
  cr_assert(text);
  scratch_file(sq_arena_format(&c->arena, "%s/config.json", c->name), text, strlen(text));
  free(text);
  json_decref(config);
}

// The case's own configuration, beside links to weights that several cases share.
static const char *write_folder(model_case *c) {
  const char *stored = sq_arena_format(&c->arena, HERE "/data/%s", text_of(c->fields, "folder"));
  write_config(c, stored);
  DIR *folder = opendir(stored);
  cr_assert(folder, "%s is missing", stored);
  for (const struct dirent *entry; (entry = readdir(folder));) {
    if (!strstr(entry->d_name, ".safetensors")) continue;
    const char *target = sq_arena_format(&c->arena, "%s/%s", stored, entry->d_name);
    unlink(scratch_path("%s/%s", c->name, entry->d_name)); // of an earlier case with this name
    cr_assert_eq(symlink(target, scratch_path("%s/%s", c->name, entry->d_name)), 0);
  }
  closedir(folder);
  return scratch_path("%s", c->name);
}

// squall_synth falls back to another type where rows are not whole blocks, which would leave a type untested.
static void check_types(const model_case *c) {
  const json_t *holds = json_object_get(c->fields, "holds");
  size_t found = 0;
  squall_tensor_info tensor = {sizeof tensor};
  for (size_t i = 0; squall_model_tensor(c->model, i, &tensor); i++) {
    const char *type = text_of(holds, tensor.name);
    found += type && strcmp(type, tensor.type_name) == 0;
  }
  cr_assert_eq(found, json_object_size(holds), "%s lacks a type that it should hold", c->name);
}

static const sq_tensor *stored_tensor(const model_case *c, const char *name) {
  const sq_tensor *tensor = sq_checkpoint_tensor(c->stored, name);
  cr_assert(tensor, "%s has no stored %s", c->name, name);
  return tensor;
}

static void read_stored(model_case *c) {
  int64_t row_step = 0;
  assert_ok(sq_checkpoint_open(sq_arena_format(&c->arena, HERE "/data/logits/%s.gguf", c->name), &c->stored));
  assert_ok(sq_metadata_integer(&c->stored->metadata, "row_step", &row_step));
  const sq_tensor *tokens = stored_tensor(c, "tokens"), *logits = stored_tensor(c, "logits");
  c->tokens = tokens->data;
  c->token_count = (size_t)tokens->shape[0];
  c->rows = (size_t)logits->shape[0];
  c->vocabulary = (size_t)logits->shape[1];

  c->outputs = SQ_NEW(&c->arena, bool, c->token_count);
  c->expected = SQ_NEW(&c->arena, float, c->rows * c->vocabulary);
  cr_assert(c->outputs && c->expected);
  for (size_t row = 0; row < c->rows; row++) c->outputs[c->token_count - 1 - row * (size_t)row_step] = true;
  sq_type(logits->type)->decode(logits->data, c->expected, c->rows * c->vocabulary);
}

model_case open_case(const json_t *fields) {
  model_case c = {fields, text_of(fields, "name")};
  const char *type = text_of(fields, "type");
  c.tolerance = type && sq_type_is_quantized(sq_type_named(type)->type) ? quantized_tolerance : float_tolerance;
  c.tolerance = fmax(c.tolerance, 8 * (double)real_of(fields, "spread"));
  assert_ok(squall_model_open(text_of(fields, "folder") ? write_folder(&c) : write_gguf(&c), NULL, &c.model));
  check_types(&c);
  read_stored(&c);
  return c;
}

void close_case(model_case *c) {
  squall_model_free(c->model);
  sq_checkpoint_free(c->stored);
  sq_arena_free(&c->arena);
}

static squall_rope_scaling scaling_named(const char *name) {
  static const char *const names[] = {[SQUALL_ROPE_SCALING_NONE] = "none",
                                      [SQUALL_ROPE_SCALING_LINEAR] = "linear",
                                      [SQUALL_ROPE_SCALING_YARN] = "yarn"};
  for (squall_rope_scaling scaling = SQUALL_ROPE_SCALING_NONE; name && scaling <= SQUALL_ROPE_SCALING_YARN; scaling++)
    if (strcmp(name, names[scaling]) == 0) return scaling;
  return SQUALL_ROPE_SCALING_DEFAULT;
}

// The overrides are named as llama.cpp's flags.
static squall_context *create_context(const model_case *c, squall_device *device, int32_t batch_size) {
  const json_t *overrides = json_object_get(c->fields, "overrides");
  const float extrapolation = real_of(overrides, "yarn-ext-factor");
  const squall_context_options options = {
      .struct_size = sizeof options,
      .context_size = (int32_t)c->token_count,
      .batch_size = batch_size,
      .rope_scaling = scaling_named(text_of(overrides, "rope-scaling")),
      .rope_base = real_of(overrides, "rope-freq-base"),
      .rope_scale = real_of(overrides, "rope-scale"),
      .yarn_original_context = (int32_t)real_of(overrides, "yarn-orig-ctx"),
      .yarn_attention_factor = real_of(overrides, "yarn-attn-factor"),
      .yarn_beta_fast = real_of(overrides, "yarn-beta-fast"),
      .yarn_beta_slow = real_of(overrides, "yarn-beta-slow"),
      .yarn_extrapolation = json_object_get(overrides, "yarn-ext-factor") ? &extrapolation : NULL,
  };
  squall_context *context;
  assert_ok(squall_context_create(c->model, device, &options, &context));
  cr_assert_eq((size_t)squall_context_vocabulary_size(context), c->vocabulary);
  return context;
}

// An encoder's input has a step to itself whatever the batch, so a neighbour shares it where it fits.
static double states_error(const model_case *c, squall_device *device, int32_t batch_size) {
  squall_embedder *embedder;
  assert_ok(squall_embedder_create(
      c->model, NULL, device, SQUALL_EMBEDDER_OPTIONS(.pooling = SQUALL_POOLING_NONE, .batch_size = 2 * batch_size),
      &embedder));
  const squall_input inputs[] = {{.tokens = c->tokens, .size = c->token_count}, {.tokens = c->tokens + 3, .size = 9}};
  squall_embeddings states = {sizeof states};
  assert_ok(squall_embed(embedder, inputs, 2, SQUALL_EMBED_OPTIONS(.normalize = SQUALL_OFF), &states));
  cr_assert_eq(states.columns, c->vocabulary);
  float *actual = calloc(c->rows * c->vocabulary, sizeof *actual);
  cr_assert(actual);
  for (size_t token = 0, row = 0; token < c->token_count; token++)
    if (c->outputs[token])
      memcpy(actual + row++ * c->vocabulary, states.values + token * c->vocabulary, c->vocabulary * sizeof *actual);
  const double error = nmse(c->expected, actual, c->rows * c->vocabulary);
  free(actual);
  squall_embedder_free(embedder);
  return error;
}

double case_error(const model_case *c, squall_device *device, int32_t batch_size) {
  if (json_is_true(json_object_get(c->fields, "states"))) return states_error(c, device, batch_size);
  squall_context *context = create_context(c, device, batch_size);
  squall_sequence *sequence;
  assert_ok(squall_sequence_create(context, &sequence));
  assert_ok(squall_context_run(context, SQUALL_BATCH(.count = c->token_count, .tokens = c->tokens, .sequence = sequence,
                                                     .outputs = c->outputs)));

  float *actual = calloc(c->rows * c->vocabulary, sizeof *actual);
  cr_assert(actual);
  for (size_t row = 0; row < c->rows; row++)
    assert_ok(squall_context_logits(context, row, actual + row * c->vocabulary));
  const double error = nmse(c->expected, actual, c->rows * c->vocabulary);
  free(actual);
  squall_context_free(context);
  return error;
}
