// Opening an adapter, and reading llama.cpp's GGUF forms of LoRA and of control vectors.
#include "models/adapter.h"

#include "base/api.h"
#include "models/formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { MAX_LOW_RANK = 1 << 14, MAX_LAYER = 1 << 20 };

static void add_to_hash(squall_adapter *adapter, const void *data, size_t size) {
  adapter->info.hash = XXH3_64bits_withSeed(data, size, adapter->info.hash);
}

static int64_t value_count(const sq_tensor *tensor) { return sq_tensor_rows(tensor) * sq_tensor_columns(tensor); }

static squall_status *decode(const sq_tensor *tensor, double scale, float *values) {
  const sq_type_info *type = sq_type(tensor->type);
  if (!type->decode)
    return sq_fail(SQUALL_UNSUPPORTED, "the tensor %s has the type %s, which is not supported", tensor->name,
                   type->name);
  const int64_t count = value_count(tensor);
  type->decode(tensor->data, values, (size_t)count);
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(values[i] = (float)(values[i] * scale)))
      return sq_fail(SQUALL_BAD_FILE, "the tensor %s holds a number that is not finite", tensor->name);
  return NULL;
}

static int64_t factor_matrices(sq_factor factor) { return factor.tensor->rank == 3 ? factor.tensor->shape[0] : 1; }

static int64_t factor_size(sq_factor factor) {
  return value_count(factor.tensor) / factor_matrices(factor) / sq_factor_rank(factor);
}

// As [matrices, size, rank].
static squall_status *read_factor(squall_adapter *adapter, sq_factor factor, double scale, const float **result) {
  const int64_t count = value_count(factor.tensor), size = factor_size(factor), rank = sq_factor_rank(factor);
  float *values = SQ_NEW(&adapter->changes.arena, float, (size_t)count);
  float *stored = values && factor.rank_first ? malloc((size_t)count * sizeof *stored) : values;
  if (!stored) return sq_out_of_memory();
  squall_status *status = decode(factor.tensor, scale, stored);
  if (factor.rank_first) {
    for (int64_t start = 0; start < count && !status; start += size * rank)
      for (int64_t k = 0; k < rank; k++)
        for (int64_t i = 0; i < size; i++) values[start + i * rank + k] = stored[start + k * size + i];
    free(stored);
  }
  add_to_hash(adapter, values, (size_t)count * sizeof *values);
  *result = values;
  return status;
}

static bool is_factor(sq_factor factor) {
  const sq_tensor *tensor = factor.tensor;
  return (tensor->rank == 2 || tensor->rank == 3) && value_count(tensor) && sq_factor_rank(factor) <= MAX_LOW_RANK;
}

squall_status *sq_adapter_add_pair(squall_adapter *adapter, const char *name, sq_factor left, sq_factor right,
                                   double scale) {
  if (!is_factor(left) || !is_factor(right) || sq_factor_rank(left) != sq_factor_rank(right) ||
      (factor_matrices(right) != 1 && factor_matrices(right) != factor_matrices(left)))
    return sq_fail(SQUALL_BAD_FILE, "the tensors %s and %s are not matrices of one rank, from 1 to %d",
                   left.tensor->name, right.tensor->name, MAX_LOW_RANK);
  sq_checkpoint *changes = &adapter->changes;
  sq_arena *arena = &changes->arena;
  sq_tensor change = {sq_arena_format(arena, "%s", name), SQUALL_F32, left.tensor->rank, {factor_matrices(left)}};
  change.shape[change.rank - 2] = factor_size(left);
  change.shape[change.rank - 1] = factor_size(right);
  sq_low_rank pair = {sq_arena_format(arena, "%s", left.tensor->name), sq_factor_rank(left),
                      .shares_right = factor_matrices(right) == 1, .precise = left.tensor->type == SQUALL_F32};
  changes->tensors = sq_arena_grow(arena, changes->tensors, changes->tensor_count, sizeof change);
  adapter->pairs = sq_arena_grow(arena, adapter->pairs, changes->tensor_count, sizeof pair);
  if (!change.name || !pair.source || !changes->tensors || !adapter->pairs) return sq_out_of_memory();

  add_to_hash(adapter, name, strlen(name));
  SQ_TRY(sq_tensor_measure(&change));
  SQ_TRY(read_factor(adapter, left, scale, &pair.left));
  SQ_TRY(read_factor(adapter, right, 1, &pair.right));
  adapter->pairs[changes->tensor_count] = pair;
  changes->tensors[changes->tensor_count++] = change;
  return NULL;
}

squall_status *sq_adapter_set_invocation(squall_adapter *adapter, const int64_t *tokens, size_t count) {
  if (!count) return NULL;
  squall_token *kept = SQ_NEW(&adapter->changes.arena, squall_token, count);
  if (!kept) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    if (tokens[i] < 0 || tokens[i] > INT32_MAX)
      return sq_fail(SQUALL_BAD_FILE, "item %zu of its invocation tokens is not a token", i);
    kept[i] = (squall_token)tokens[i];
  }
  add_to_hash(adapter, kept, count * sizeof *kept);
  adapter->info.invocation = kept;
  adapter->info.invocation_count = count;
  return NULL;
}

squall_status *sq_adapter_find_partner(sq_checkpoint *file, const sq_tensor *tensor, const char *suffix,
                                       const char *other, const sq_tensor **partner) {
  const int stem = (int)strlen(tensor->name) - (int)strlen(suffix);
  *partner = NULL;
  if (stem < 1 || strcmp(tensor->name + stem, suffix) != 0) return NULL;
  const char *name = sq_arena_format(&file->arena, "%.*s%s", stem, tensor->name, other);
  if (!name) return sq_out_of_memory();
  *partner = sq_checkpoint_tensor(file, name);
  return *partner ? NULL : sq_fail(SQUALL_BAD_FILE, "it has the tensor %s, but not %s", tensor->name, name);
}

// A pair is NAME.lora_a [rank, inputs] and NAME.lora_b [outputs, rank]. The embedding's first is [tokens, rank].
static squall_status *read_gguf_tensor(squall_adapter *adapter, sq_checkpoint *file, const sq_tensor *tensor,
                                       double alpha) {
  const sq_tensor *a, *b;
  SQ_TRY(sq_adapter_find_partner(file, tensor, ".lora_b", ".lora_a", &a));
  if (a) return NULL;
  SQ_TRY(sq_adapter_find_partner(file, tensor, ".lora_a", ".lora_b", &b));
  if (!b) return sq_fail(SQUALL_UNSUPPORTED, "the tensor %s is no part of a low-rank pair", tensor->name);
  const char *name = sq_arena_copy(&file->arena, tensor->name, strlen(tensor->name) - strlen(".lora_a"));
  if (!name) return sq_out_of_memory();
  const double scale = alpha != 0 ? alpha / (double)sq_tensor_columns(b) : 1;
  if (strstr(name, "token_embd.weight"))
    return sq_adapter_add_pair(adapter, name, (sq_factor){tensor}, (sq_factor){b}, scale);
  return sq_adapter_add_pair(adapter, name, (sq_factor){b}, (sq_factor){tensor, true}, scale);
}

static squall_status *read_gguf_lora(squall_adapter *adapter, sq_checkpoint *file, sq_span architecture) {
  static const char invocation_key[] = "adapter.alora.invocation_tokens";
  sq_span type = {0};
  double alpha = 0;
  const sq_meta *invocation = NULL;
  SQ_TRY(sq_metadata_string(&file->metadata, "adapter.type", &type));
  if (!sq_span_is(type, "lora"))
    return sq_fail(SQUALL_BAD_FILE, "it is neither a LoRA, whose adapter.type is lora, nor a control vector");
  SQ_TRY(sq_check_name(architecture, "architecture"));
  if (!(adapter->architecture = sq_arena_copy(&adapter->changes.arena, architecture.data, architecture.size)))
    return sq_out_of_memory();
  SQ_TRY(sq_metadata_real(&file->metadata, "adapter.lora.alpha", &alpha));
  SQ_TRY(sq_metadata_array(&file->metadata, invocation_key, SQ_META_INTEGER, &invocation));
  if (invocation) SQ_TRY(sq_adapter_set_invocation(adapter, invocation->integers, invocation->count));
  for (size_t i = 0; i < file->tensor_count; i++) SQ_TRY(read_gguf_tensor(adapter, file, file->by_name[i], alpha));
  return NULL;
}

// direction.N is added to the result of layer N, which counts from 0. The format has none for that first layer.
static squall_status *read_direction(squall_adapter *adapter, const sq_tensor *tensor,
                                     const squall_adapter_options *options) {
  static const char prefix[] = "direction.";
  char *end = NULL;
  const long layer =
      strncmp(tensor->name, prefix, strlen(prefix)) == 0 ? strtol(tensor->name + strlen(prefix), &end, 10) : 0;
  if (layer < 1 || layer > MAX_LAYER || *end || sq_tensor_rows(tensor) != 1 || !value_count(tensor))
    return sq_fail(SQUALL_BAD_FILE, "the tensor %s is not a vector named direction.N, for a layer from 1",
                   tensor->name);
  if (layer < options->first_layer || (options->last_layer && layer > options->last_layer)) return NULL;
  sq_arena *arena = &adapter->changes.arena;
  float *values = SQ_NEW(arena, float, (size_t)value_count(tensor));
  const sq_direction direction = {sq_arena_format(arena, "%s", tensor->name), (int32_t)layer, value_count(tensor),
                                  values};
  adapter->directions = sq_arena_grow(arena, adapter->directions, adapter->direction_count, sizeof direction);
  if (!values || !direction.name || !adapter->directions) return sq_out_of_memory();
  SQ_TRY(decode(tensor, 1, values));
  add_to_hash(adapter, &direction.layer, sizeof direction.layer);
  add_to_hash(adapter, values, (size_t)direction.size * sizeof *values);
  adapter->directions[adapter->direction_count++] = direction;
  return NULL;
}

static squall_status *read_gguf(squall_adapter *adapter, sq_checkpoint *file, const squall_adapter_options *options) {
  sq_span architecture = {0};
  SQ_TRY(sq_metadata_string(&file->metadata, "general.architecture", &architecture));
  if (!sq_span_is(architecture, "controlvector")) return read_gguf_lora(adapter, file, architecture);
  adapter->info.kind = SQUALL_ADAPTER_CONTROL_VECTOR;
  for (size_t i = 0; i < file->tensor_count; i++) SQ_TRY(read_direction(adapter, file->by_name[i], options));
  if (adapter->direction_count) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "it has no direction%s", file->tensor_count ? " in the range of layers" : "");
}

static squall_status *read_files(squall_adapter *adapter, const char *path, const squall_adapter_options *options) {
  struct stat facts;
  if (stat(path, &facts) != 0) return sq_fail_errno("cannot open %s", path);
  if (!(adapter->info.path = adapter->changes.path = sq_arena_format(&adapter->changes.arena, "%s", path)))
    return sq_out_of_memory();
  if (S_ISDIR(facts.st_mode)) {
    adapter->changes.format = SQ_FORMAT_HUGGING_FACE;
    SQ_TRY(sq_peft_read(adapter));
  } else {
    sq_checkpoint *file;
    SQ_TRY(sq_checkpoint_open(path, &file));
    squall_status *status = read_gguf(adapter, file, options);
    sq_checkpoint_free(file);
    SQ_TRY(sq_annotate(status, "%s", path));
  }
  if (adapter->info.kind != SQUALL_ADAPTER_LORA) return NULL;
  if (options->first_layer || options->last_layer)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is a LoRA, and only a control vector takes a range of layers", path);
  if (!adapter->changes.tensor_count) return sq_fail(SQUALL_BAD_FILE, "%s has no low-rank pairs", path);
  return sq_checkpoint_index(&adapter->changes);
}

squall_status *squall_adapter_open(const char *path, const squall_adapter_options *options, squall_adapter **adapter) {
  if (adapter) *adapter = NULL;
  if (!path || !adapter)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_adapter_open needs a path and a place for the adapter");
  squall_adapter_options chosen;
  SQ_STRUCT_READ(&chosen, options);
  squall_adapter *made = calloc(1, sizeof *made);
  if (!made) return sq_out_of_memory();
  squall_status *status = read_files(made, path, &chosen);
  if (status)
    squall_adapter_free(made);
  else
    *adapter = made;
  return status;
}

void squall_adapter_free(squall_adapter *adapter) {
  if (!adapter) return;
  sq_arena_free(&adapter->changes.arena);
  free(adapter);
}

void squall_adapter_describe(const squall_adapter *adapter, squall_adapter_info *info) {
  SQ_STRUCT_WRITE(info, &adapter->info);
}
