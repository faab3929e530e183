// Reading a Hugging Face folder: config.json as flat metadata, and the weights, whole or in shards.
#include "models/formats.h"
#include "models/json.h"
#include "models/sentence_transformers.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONFIG_FILE "config.json"
#define WEIGHTS_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"

// Each flat key repeats the names above it, so a small file could otherwise take a great deal of memory.
enum { MAX_FLAT_CONFIG_BYTES = 64 << 20 };

// Whether a name in the folder matches a shell pattern.
static bool holds(const sq_checkpoint *checkpoint, const char *pattern) {
  DIR *folder = opendir(checkpoint->path);
  if (!folder) return false;
  const struct dirent *entry = readdir(folder);
  while (entry && fnmatch(pattern, entry->d_name, 0) != 0) entry = readdir(folder);
  const bool found = entry != NULL;
  closedir(folder);
  return found;
}

// A scalar counts as an array of one.
static const json_t *item_at(const json_t *value, size_t index) {
  return json_is_array(value) ? json_array_get(value, index) : value;
}

// Finds the one kind that holds every item, if there is one.
static bool find_kind(const json_t *value, sq_meta *entry) {
  size_t strings = 0, bools = 0, integers = 0, numbers = 0;
  for (size_t i = 0; i < entry->count; i++) {
    const json_t *item = item_at(value, i);
    strings += json_is_string(item);
    bools += json_is_boolean(item);
    integers += json_is_integer(item);
    numbers += json_is_number(item);
  }
  entry->kind = integers == entry->count ? SQ_META_INTEGER
                : numbers                ? SQ_META_REAL
                : bools                  ? SQ_META_BOOL
                                         : SQ_META_STRING;
  return numbers == entry->count || bools == entry->count || strings == entry->count;
}

static squall_status *copy_items(sq_arena *arena, const json_t *value, sq_meta *entry) {
  void *items = sq_arena_alloc(arena, entry->count, entry->kind == SQ_META_STRING ? sizeof(sq_span) : sizeof(int64_t));
  if (!items) return sq_out_of_memory();
  for (size_t i = 0; i < entry->count; i++) {
    const json_t *item = item_at(value, i);
    if (entry->kind == SQ_META_STRING) {
      sq_span text = sq_json_span(item);
      text.data = sq_arena_copy(arena, text.data, text.size);
      if (!text.data) return sq_out_of_memory();
      ((sq_span *)items)[i] = text;
    } else if (entry->kind == SQ_META_REAL) {
      ((double *)items)[i] = json_number_value(item);
    } else {
      ((int64_t *)items)[i] = json_is_true(item) ? 1 : json_integer_value(item);
    }
  }
  entry->integers = items; // and so the other members of the union
  return NULL;
}

// Adds `value` under `key`, which is NULL if memory ran out. Objects, and arrays of unlike things, become a key for
// each member. The limit on the length of a key bounds the recursion.
static squall_status *flatten(sq_checkpoint *checkpoint, const char *key, json_t *value) {
  sq_arena *arena = &checkpoint->arena;
  if (!key) return sq_out_of_memory();
  SQ_TRY(sq_check_name(sq_span_of(key), "key"));
  if (arena->total > MAX_FLAT_CONFIG_BYTES)
    return sq_fail(SQUALL_BAD_FILE, "with its keys spelled out, it is beyond the limit of %d MiB",
                   MAX_FLAT_CONFIG_BYTES >> 20);
  sq_meta entry = {
      .key = key, .is_array = json_is_array(value), .count = json_is_array(value) ? json_array_size(value) : 1};
  if (find_kind(value, &entry)) {
    SQ_TRY(copy_items(arena, value, &entry));
    return sq_metadata_append(&checkpoint->metadata, arena, entry);
  }
  const char *name;
  size_t index;
  json_t *member;
  json_object_foreach(value, name, member) {
    SQ_TRY(flatten(checkpoint, sq_arena_format(arena, "%s.%s", key, name), member));
  }
  json_array_foreach(value, index, member) {
    SQ_TRY(flatten(checkpoint, sq_arena_format(arena, "%s.%zu", key, index), member));
  }
  return NULL;
}

static squall_status *refuse_quantized(const json_t *config) {
  const json_t *quantization = json_object_get(config, "quantization_config");
  if (!quantization || json_is_null(quantization)) return NULL;
  const sq_span method = sq_json_span(json_object_get(quantization, "quant_method"));
  if (sq_span_is(method, "mxfp4")) return NULL;
  return sq_fail(SQUALL_UNSUPPORTED,
                 "the weights are quantised with %.32s (see quantization_config), which Squall cannot read; "
                 "get the original model, or a GGUF version of it",
                 method.size && sq_is_printable(method) ? method.data : "a method");
}

static squall_status *add_config(sq_checkpoint *checkpoint, json_t *config) {
  SQ_TRY(refuse_quantized(config));
  const char *name;
  json_t *value;
  json_object_foreach(config, name, value) {
    SQ_TRY(flatten(checkpoint, sq_arena_copy(&checkpoint->arena, name, strlen(name)), value));
  }
  return sq_metadata_index(&checkpoint->metadata, &checkpoint->arena);
}

// Fails if the folder holds weights in a form that is not read.
static squall_status *refuse_other_weights(const sq_checkpoint *checkpoint) {
  if (holds(checkpoint, "adapter_config.json"))
    return sq_fail(SQUALL_UNSUPPORTED, "%s is a LoRA; name its base model, and give this with --lora",
                   checkpoint->path);
  if (holds(checkpoint, "*.gguf"))
    return sq_fail(SQUALL_NOT_FOUND, "%s has no " WEIGHTS_FILE "; name one of its GGUF files", checkpoint->path);
  if (holds(checkpoint, "consolidated*.safetensors"))
    return sq_fail(SQUALL_UNSUPPORTED,
                   "%s has only Mistral's own layout of weights; get a Hugging Face or GGUF version of the model",
                   checkpoint->path);
  if (holds(checkpoint, "pytorch_model*.bin") || holds(checkpoint, "*.pth") || holds(checkpoint, "*.pt"))
    return sq_fail(SQUALL_UNSUPPORTED,
                   "%s has only PyTorch weights; convert them to " WEIGHTS_FILE ", or get a GGUF version of the model",
                   checkpoint->path);
  return NULL;
}

static squall_status *read_config(sq_checkpoint *checkpoint) {
  json_t *config;
  SQ_TRY(sq_json_load_optional(checkpoint->path, CONFIG_FILE, &config));
  if (!config) {
    if (!holds(checkpoint, "model*.safetensors")) SQ_TRY(refuse_other_weights(checkpoint));
    return sq_fail(SQUALL_NOT_FOUND, "%s has no " CONFIG_FILE ", so it is not a Hugging Face model", checkpoint->path);
  }
  squall_status *status = add_config(checkpoint, config);
  json_decref(config);
  return sq_annotate(status, "%s/" CONFIG_FILE, checkpoint->path);
}

static squall_status *read_weights_file(sq_checkpoint *checkpoint, const char *name) {
  const char *path = sq_arena_format(&checkpoint->arena, "%s/%s", checkpoint->path, name);
  return path ? sq_safetensors_read(checkpoint, path) : sq_out_of_memory();
}

static squall_status *read_shard(sq_checkpoint *checkpoint, const char *name) {
  squall_status *status = read_weights_file(checkpoint, name);
  if (squall_status_code(status) != SQUALL_NOT_FOUND) return status;
  return sq_annotate(status, "a shard that " INDEX_FILE " names is missing; download it into the folder");
}

// Fills `shards` with the file of each tensor. Only names are checked: in the hub's cache they are links that lead out.
static squall_status *list_shards(json_t *weight_map, const char **shards) {
  if (json_object_size(weight_map) == 0) return sq_fail(SQUALL_BAD_FILE, "its weight_map is missing or empty");
  const char *name;
  json_t *value;
  json_object_foreach(weight_map, name, value) {
    SQ_TRY(sq_check_name(sq_span_of(name), "tensor name"));
    const sq_span shard = sq_json_span(value);
    SQ_TRY(sq_check_name(shard, "shard name"));
    if (strchr(shard.data, '/') || sq_span_is(shard, ".."))
      return sq_fail(SQUALL_BAD_FILE, "the shard %s is not directly inside the folder", shard.data);
    *shards++ = shard.data;
  }
  return NULL;
}

static int compare_strings(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static squall_status *add_shards(sq_checkpoint *checkpoint, json_t *weight_map) {
  const size_t count = json_object_size(weight_map);
  SQ_TRY(sq_annotate(sq_checkpoint_expect_tensors(checkpoint, count), "%s", checkpoint->path));
  const char **shards = SQ_NEW(&checkpoint->arena, const char *, count);
  if (!shards) return sq_out_of_memory();
  SQ_TRY(sq_annotate(list_shards(weight_map, shards), "%s/" INDEX_FILE, checkpoint->path));
  qsort(shards, count, sizeof *shards, compare_strings);
  for (size_t i = 0; i < count; i++)
    if (i == 0 || strcmp(shards[i - 1], shards[i]) != 0) SQ_TRY(read_shard(checkpoint, shards[i]));
  SQ_TRY(sq_checkpoint_index(checkpoint));

  const char *name;
  json_t *shard;
  json_object_foreach(weight_map, name, shard) {
    if (!sq_checkpoint_tensor(checkpoint, name))
      return sq_fail(SQUALL_BAD_FILE, "%s/%s lacks tensor %s, which " INDEX_FILE " puts there", checkpoint->path,
                     json_string_value(shard), name);
  }
  return NULL;
}

static squall_status *read_shards(sq_checkpoint *checkpoint) {
  if (!holds(checkpoint, INDEX_FILE))
    return sq_fail(SQUALL_NOT_FOUND, "%s has shards, but no " INDEX_FILE "; download it into the folder",
                   checkpoint->path);
  json_t *index;
  SQ_TRY(sq_json_load(checkpoint->path, INDEX_FILE, &index));
  squall_status *status = add_shards(checkpoint, json_object_get(index, "weight_map"));
  json_decref(index);
  return status;
}

squall_status *sq_folder_read(sq_checkpoint *checkpoint) {
  if (access(checkpoint->path, R_OK) != 0) return sq_fail_errno("cannot list %s", checkpoint->path);
  SQ_TRY(read_config(checkpoint));
  const bool whole = holds(checkpoint, WEIGHTS_FILE);
  if (whole || holds(checkpoint, INDEX_FILE) || holds(checkpoint, "model-*-of-*.safetensors")) {
    SQ_TRY(whole ? read_weights_file(checkpoint, WEIGHTS_FILE) : read_shards(checkpoint));
    SQ_TRY(sq_read_sentence_transformers(checkpoint));
    return sq_checkpoint_index(checkpoint);
  }
  SQ_TRY(refuse_other_weights(checkpoint));
  return holds(checkpoint, "tokenizer.*") ? NULL : sq_checkpoint_require_weights(checkpoint);
}
