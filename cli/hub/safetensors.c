// Which files of a repository a model in safetensors needs.
#include "base/limits.h"
#include "cli/hub/files.h"
#include "cli/input.h"

#include <fnmatch.h>
#include <jansson.h>
#include <string.h>

#define WEIGHTS "model.safetensors"

static const char *const companions[] = {"config.json",
                                         "generation_config.json",
                                         "tokenizer_config.json",
                                         "chat_template.jinja",
                                         "special_tokens_map.json",
                                         "chat_template.json",
                                         "added_tokens.json",
                                         "modules.json",
                                         "sentence_bert_config.json",
                                         "config_sentence_transformers.json"};
// The steps that sentence-transformers takes after the model, such as 1_Pooling.
static const char *const module_files[] = {"[0-9]_*/config.json", "[0-9]_Dense/" WEIGHTS};

const sq_hub_file *sq_find_file(sq_hub_files files, const char *path) {
  for (size_t i = 0; i < files.count; i++)
    if (strcmp(files.items[i].path, path) == 0) return &files.items[i];
  return NULL;
}

bool sq_has_safetensors(sq_hub_files files) {
  return sq_find_file(files, "config.json") && (sq_find_file(files, WEIGHTS) || sq_find_file(files, SQ_WEIGHT_INDEX));
}

// Whether the file exists.
static bool choose(sq_arena *arena, sq_hub_files files, const char *path, sq_hub_files *chosen) {
  const sq_hub_file *file = sq_find_file(files, path);
  if (file && !sq_find_file(*chosen, path)) SQ_APPEND(arena, chosen, *file);
  return file;
}

static squall_status *choose_shards(sq_arena *arena, sq_hub_files files, json_t *weight_map, sq_hub_files *chosen) {
  if (!json_object_size(weight_map)) return sq_fail(SQUALL_BAD_FILE, SQ_WEIGHT_INDEX " names no tensors");
  const char *tensor;
  json_t *shard;
  json_object_foreach(weight_map, tensor, shard) {
    const char *path = json_string_value(shard);
    if (!path) return sq_fail(SQUALL_BAD_FILE, SQ_WEIGHT_INDEX " names no file for %s", tensor);
    if (!choose(arena, files, path, chosen))
      return sq_fail(SQUALL_NOT_FOUND, SQ_WEIGHT_INDEX " names %s, which the repository lacks", path);
  }
  return NULL;
}

squall_status *sq_choose_safetensors(sq_arena *arena, sq_hub_files files, const char *index, sq_hub_files *chosen) {
  *chosen = (sq_hub_files){0};
  for (size_t i = 0; i < SQ_COUNT(companions); i++) choose(arena, files, companions[i], chosen);
  for (const sq_hub_file *file = files.items; file < files.items + files.count; file++)
    for (size_t i = 0; i < SQ_COUNT(module_files); i++)
      if (fnmatch(module_files[i], file->path, FNM_PATHNAME) == 0) choose(arena, files, file->path, chosen);
  if (!choose(arena, files, "tokenizer.json", chosen) && !choose(arena, files, "tokenizer.model", chosen))
    return sq_fail(SQUALL_NOT_FOUND, "the repository has no tokenizer.json");
  if (choose(arena, files, WEIGHTS, chosen)) return NULL;

  choose(arena, files, SQ_WEIGHT_INDEX, chosen);
  sq_span text;
  SQ_TRY(sq_read_text_file(arena, index, &text));
  SQ_TRY(sq_annotate(sq_check_json_size(text), SQ_WEIGHT_INDEX));
  json_error_t error;
  json_t *document = json_loadb(text.data, text.size, 0, &error);
  if (!document) return sq_fail(SQUALL_BAD_FILE, SQ_WEIGHT_INDEX " is not JSON: %s", error.text);
  squall_status *status = choose_shards(arena, files, json_object_get(document, "weight_map"), chosen);
  json_decref(document);
  return status;
}
