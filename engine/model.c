// The public view of a model's files: opening them, and listing their metadata and tensors.
#include "engine/model.h"

#include "base/api.h"
#include "base/plain.h"
#include "base/utf8.h"
#include "engine/convert.h"
#include "models/tokenizer/tokenizer.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static squall_status *open_files(squall_model *model, const char *path, const squall_model_options *options) {
  SQ_TRY(sq_checkpoint_open(path, &model->original));
  model->checkpoint = model->original;
  SQ_TRY(sq_tokenizer_override_pre(model->original, options->pre_tokenizer));
  if (!options->quantize) return NULL;
  squall_convert_options quantize;
  sq_checkpoint *converted;
  SQ_STRUCT_READ(&quantize, options->quantize);
  SQ_TRY(sq_open_converted(model, &quantize, &converted));
  model->checkpoint = converted;
  return NULL;
}

squall_status *squall_model_open(const char *path, const squall_model_options *options, squall_model **model) {
  if (model) *model = NULL;
  if (!path || !model)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_model_open needs a path and a place for the model");
  squall_model_options chosen;
  SQ_STRUCT_READ(&chosen, options);
  squall_model *made = malloc(sizeof *made);
  if (!made) return sq_out_of_memory();
  *made = (squall_model){.warner = {chosen.warn, chosen.warn_user}, .plugins = chosen.plugins};
  squall_status *status = open_files(made, path, &chosen);
  if (status)
    squall_model_free(made);
  else
    *model = made;
  return status;
}

void squall_model_free(squall_model *model) {
  if (!model) return;
  if (model->checkpoint != model->original) sq_checkpoint_free(model->checkpoint);
  sq_checkpoint_free(model->original);
  free(model);
}

const char *squall_model_key(const squall_model *model, size_t index) {
  const sq_metadata *metadata = &model->checkpoint->metadata;
  return index < metadata->count ? metadata->entries[index].key : NULL;
}

// Jansson writes a decimal point whatever the locale. JSON has no infinity or NaN, so those become null.
static void append_real(sq_text *json, double value) {
  json_t *real = isfinite(value) ? json_real(value) : json_null();
  char *text = json_dumps(real, JSON_ENCODE_ANY | JSON_REAL_PRECISION(sq_digits_needed(value, (float)value == value)));
  if (text) sq_text_append(json, text, strlen(text));
  json->failed |= !text;
  free(text);
  json_decref(real);
}

static void append_value(sq_text *json, const sq_meta *entry) {
  if (entry->is_array) sq_text_append(json, "[", 1);
  for (size_t i = 0; i < entry->count; i++) {
    if (i) sq_text_append(json, ", ", 2);
    switch (entry->kind) {
    case SQ_META_INTEGER: sq_text_format(json, "%" PRId64, entry->integers[i]); break;
    case SQ_META_BOOL: sq_text_format(json, "%s", entry->integers[i] ? "true" : "false"); break;
    case SQ_META_REAL: append_real(json, entry->reals[i]); break;
    case SQ_META_STRING: sq_append_quoted(json, entry->strings[i]); break;
    }
  }
  if (entry->is_array) sq_text_append(json, "]", 1);
}

squall_status *squall_model_value(const squall_model *model, const char *key, char **json) {
  if (json) *json = NULL;
  if (!model || !key || !json)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_model_value needs a model, a key and a place for the value");
  const sq_meta *entry = sq_metadata_find(&model->checkpoint->metadata, key);
  if (!entry) return sq_fail(SQUALL_NOT_FOUND, "%s has no key %s", model->checkpoint->path, key);
  sq_text text = {0};
  append_value(&text, entry);
  squall_status *status = sq_text_status(&text);
  if (status) sq_text_free(&text);
  *json = text.data;
  return status;
}

bool squall_model_tensor(const squall_model *model, size_t index, squall_tensor_info *info) {
  if (index >= model->checkpoint->tensor_count) return false;
  const sq_tensor *tensor = &model->checkpoint->tensors[index];
  squall_tensor_info filled = {.name = tensor->name,
                               .type_name = sq_type(tensor->type)->name,
                               .rank = tensor->rank,
                               .bytes = tensor->bytes,
                               .type = tensor->type,
                               .data = tensor->data};
  memcpy(filled.shape, tensor->shape, sizeof filled.shape);
  SQ_STRUCT_WRITE(info, &filled);
  return true;
}

bool squall_model_find_tensor(const squall_model *model, const char *name, squall_tensor_info *info) {
  const sq_tensor *tensor = name ? sq_checkpoint_tensor(model->checkpoint, name) : NULL;
  return tensor && squall_model_tensor(model, (size_t)(tensor - model->checkpoint->tensors), info);
}
