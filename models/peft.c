// Reading a LoRA as Hugging Face's PEFT saves it: adapter_config.json, and adapter_model.safetensors.
#include "models/adapter.h"
#include "models/formats.h"
#include "models/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define CONFIG_FILE "adapter_config.json"
#define WEIGHTS_FILE "adapter_model.safetensors"

typedef struct {
  squall_adapter *adapter;
  json_t *config;
  sq_checkpoint *file;
} folder;

static bool is_set(const json_t *value) {
  return json_is_true(value) || json_array_size(value) || json_object_size(value);
}

// Some ways to start training move a part of the base weights into the pair, which then fits only what is left.
static bool keeps_base(const json_t *start) {
  static const char *const harmless[] = {"gaussian", "eva", "orthogonal"};
  for (size_t i = 0; i < SQ_COUNT(harmless); i++)
    if (sq_span_is(sq_json_span(start), harmless[i])) return true;
  return !json_is_string(start);
}

// Variants that store more than pairs are also caught by their tensors.
static squall_status *check_config(const json_t *config) {
  static const struct {
    const char *key, *what;
  } variants[] = {
      {"use_dora", "DoRA"},
      {"use_qalora", "QA-LoRA"},
      {"use_bdlora", "block-diagonal LoRA"},
      {"arrow_config", "Arrow's routing"},
      {"kasa_config", "KaSA"},
      {"lora_bias", "a bias in each pair"},
      {"layer_replication", "repeating layers"},
      {"target_parameters", "LoRA on bare parameters"},
      {"trainable_token_indices", "training single tokens"},
      {"ensure_weight_tying", "tying one pair to another"},
  };
  const sq_span type = sq_json_span(json_object_get(config, "peft_type"));
  if (!sq_span_is(type, "LORA"))
    return sq_fail(SQUALL_UNSUPPORTED, "peft_type is %.32s, and only LORA is supported",
                   type.size && sq_is_printable(type) ? type.data : "missing");
  for (size_t i = 0; i < SQ_COUNT(variants); i++)
    if (is_set(json_object_get(config, variants[i].key)))
      return sq_fail(SQUALL_UNSUPPORTED, "%s (%s) is not supported; merge the adapter into its model with PEFT",
                     variants[i].what, variants[i].key);
  if (keeps_base(json_object_get(config, "init_lora_weights"))) return NULL;
  return sq_fail(SQUALL_UNSUPPORTED, "its init_lora_weights changes the base weights; have PEFT save it as a plain "
                                     "LoRA, with path_initial_model_for_weight_conversion");
}

static squall_status *read_invocation(const folder *f) {
  const json_t *list = json_object_get(f->config, "alora_invocation_tokens");
  if (!list || json_is_null(list)) return NULL;
  if (!json_is_array(list)) return sq_fail(SQUALL_BAD_FILE, "alora_invocation_tokens must be a list of tokens");
  int64_t *tokens = SQ_NEW(&f->file->arena, int64_t, json_array_size(list));
  if (!tokens) return sq_out_of_memory();
  for (size_t i = 0; i < json_array_size(list); i++)
    tokens[i] = json_is_integer(json_array_get(list, i)) ? json_integer_value(json_array_get(list, i)) : -1;
  return sq_adapter_set_invocation(f->adapter, tokens, json_array_size(list));
}

// A key of alpha_pattern is a regular expression for the last parts of a module's name.
static squall_status *matches(const folder *f, const char *key, const char *module, bool *matched) {
  const char *whole = sq_arena_format(&f->file->arena, "(*LIMIT_MATCH=2000)(?:^|\\.)(?:%s)$", key);
  if (!whole) return sq_out_of_memory();
  int error;
  PCRE2_SIZE offset;
  pcre2_code *code = pcre2_compile((PCRE2_SPTR)whole, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
  pcre2_match_data *data = code ? pcre2_match_data_create_from_pattern(code, NULL) : NULL;
  const int result = data ? pcre2_match(code, (PCRE2_SPTR)module, PCRE2_ZERO_TERMINATED, 0, 0, data, NULL) : 0;
  pcre2_match_data_free(data);
  pcre2_code_free(code);
  *matched = result > 0;
  if (*matched || result == PCRE2_ERROR_NOMATCH) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "the key %.80s of alpha_pattern is not a usable regular expression",
                 sq_is_printable(sq_span_of(key)) ? key : "");
}

// The rank is the tensors' own, so rank_pattern has nothing to add.
static squall_status *find_scale(const folder *f, const char *module, int64_t rank, double *scale) {
  const json_t *alpha = json_object_get(f->config, "lora_alpha");
  const char *key;
  json_t *value;
  json_object_foreach(json_object_get(f->config, "alpha_pattern"), key, value) {
    bool matched = false;
    SQ_TRY(matches(f, key, module, &matched));
    if (!matched) continue;
    alpha = value;
    break;
  }
  if (!json_is_number(alpha)) return sq_fail(SQUALL_BAD_FILE, "lora_alpha is not a number for %s", module);
  const bool stabilized = json_is_true(json_object_get(f->config, "use_rslora"));
  *scale = json_number_value(alpha) / (stabilized ? sqrt((double)rank) : (double)rank);
  return NULL;
}

// A linear module gains B * A whichever way it stores its weight, so fan_in_fan_out has nothing to add either.
// An embedding gains the transpose.
static squall_status *add_pair(const folder *f, const sq_tensor *a, const sq_tensor *b, size_t suffix, bool embedding) {
  static const char wrapper[] = "base_model.model.";
  const size_t size = strlen(a->name) - suffix;
  const size_t start = size > strlen(wrapper) && strncmp(a->name, wrapper, strlen(wrapper)) == 0 ? strlen(wrapper) : 0;
  const char *module = sq_arena_copy(&f->file->arena, a->name + start, size - start);
  const char *name = module ? sq_arena_format(&f->file->arena, "%s.weight", module) : NULL;
  if (!name) return sq_out_of_memory();
  double scale = 1;
  SQ_TRY(find_scale(f, module, sq_tensor_columns(b), &scale));
  const sq_factor down = {a, true}, up = {b};
  return sq_adapter_add_pair(f->adapter, name, embedding ? down : up, embedding ? up : down, scale);
}

static squall_status *read_tensor(const folder *f, const sq_tensor *tensor) {
  static const char *const suffixes[][2] = {{".lora_A.weight", ".lora_B.weight"},
                                            {".lora_embedding_A", ".lora_embedding_B"}};
  for (size_t i = 0; i < SQ_COUNT(suffixes); i++) {
    const sq_tensor *partner;
    SQ_TRY(sq_adapter_find_partner(f->file, tensor, suffixes[i][1], suffixes[i][0], &partner));
    if (partner) return NULL;
    SQ_TRY(sq_adapter_find_partner(f->file, tensor, suffixes[i][0], suffixes[i][1], &partner));
    if (partner) return add_pair(f, tensor, partner, strlen(suffixes[i][0]), i == 1);
  }
  // PEFT saves a copy of the frozen embedding beside its pair.
  if (strstr(tensor->name, ".base_layer.weight")) return NULL;
  return sq_fail(SQUALL_UNSUPPORTED,
                 "the tensor %s is no part of a low-rank pair; merge the adapter into its model with PEFT",
                 tensor->name);
}

static squall_status *read_pairs(const folder *f) {
  SQ_TRY(read_invocation(f));
  for (size_t i = 0; i < f->file->tensor_count; i++) SQ_TRY(read_tensor(f, f->file->by_name[i]));
  return NULL;
}

static squall_status *read_folder(folder *f) {
  const char *path = f->file->path = f->adapter->info.path;
  SQ_TRY(sq_json_load_optional(path, CONFIG_FILE, &f->config));
  if (!f->config) return sq_fail(SQUALL_NOT_FOUND, "%s has no " CONFIG_FILE ", so it is not a PEFT adapter", path);
  SQ_TRY(sq_annotate(check_config(f->config), "%s/" CONFIG_FILE, path));
  const char *weights = sq_arena_format(&f->file->arena, "%s/" WEIGHTS_FILE, path);
  if (!weights) return sq_out_of_memory();
  if (access(weights, F_OK) != 0)
    return sq_fail(SQUALL_NOT_FOUND, "%s has no " WEIGHTS_FILE "; have PEFT save it with safe_serialization", path);
  SQ_TRY(sq_safetensors_read(f->file, weights));
  SQ_TRY(sq_checkpoint_index(f->file));
  return sq_annotate(read_pairs(f), "%s", path);
}

squall_status *sq_peft_read(squall_adapter *adapter) {
  folder f = {adapter, .file = calloc(1, sizeof *f.file)};
  squall_status *status = f.file ? read_folder(&f) : sq_out_of_memory();
  json_decref(f.config);
  sq_checkpoint_free(f.file);
  return status;
}
