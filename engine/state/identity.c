// What ties saved state to a model and to a context's settings.
#include "engine/state/state.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

// Hashing all weights would take seconds. Training changes a tensor everywhere, so samples tell models apart.
enum { SAMPLES = 16, SAMPLE_BYTES = 4096 };

static uint64_t hash_tensor(const sq_tensor *tensor) {
  uint64_t hash = XXH3_64bits_withSeed(tensor->name, strlen(tensor->name), tensor->bytes);
  if (tensor->bytes <= (size_t)SAMPLES * SAMPLE_BYTES) return XXH3_64bits_withSeed(tensor->data, tensor->bytes, hash);
  const size_t stride = (tensor->bytes - SAMPLE_BYTES) / (SAMPLES - 1);
  for (size_t i = 0; i < SAMPLES; i++)
    hash = XXH3_64bits_withSeed((const char *)tensor->data + i * stride, SAMPLE_BYTES, hash);
  return hash;
}

// Numbers that bear on the mathematics. A file whose name, template or tokens were mended is still the same model.
static uint64_t hash_setting(const sq_meta *entry) {
  static const char *const others[] = {"general.", "tokenizer.", "split.", "quantize.", "_token_id"};
  if (entry->kind == SQ_META_STRING) return 0;
  for (size_t i = 0; i < SQ_COUNT(others); i++)
    if (strstr(entry->key, others[i])) return 0;
  return XXH3_64bits_withSeed(entry->integers, entry->count * sizeof *entry->integers,
                              XXH3_64bits(entry->key, strlen(entry->key)));
}

// A sum, so that the order in the files does not matter.
uint64_t sq_hash_model(const sq_model_source *source) {
  const sq_checkpoint *files = source->checkpoint;
  uint64_t hash = XXH3_64bits(source->descriptor->architecture, strlen(source->descriptor->architecture));
  for (size_t i = 0; i < files->metadata.count; i++) hash += hash_setting(&files->metadata.entries[i]);
  for (size_t i = 0; i < files->tensor_count; i++) hash += hash_tensor(&files->tensors[i]);
  sq_checkpoint_release(files);
  return hash;
}

static double sum_up_rope(const sq_task *rope) {
  const squall_value *frequencies = rope->inputs[2];
  double sum = rope->rope.magnitude;
  for (int64_t pair = 0; pair < frequencies->columns; pair++) {
    const float frequency = ((const float *)frequencies->buffer->data)[frequencies->first + pair];
    if (frequency > 0) sum += log((double)frequency);
  }
  return sum;
}

sq_state_header sq_state_header_of(squall_context *context) {
  squall_context *c = context;
  if (!c->model_hash) c->model_hash = sq_hash_model(&c->model.source);
  sq_state_header header = {.version = SQ_STATE_VERSION,
                            .model = c->model_hash,
                            .recurrent_bytes = sq_recurrent_bytes(&c->model),
                            .cache_count = (uint32_t)c->cache_count};
  memcpy(header.magic, SQ_STATE_MAGIC, sizeof header.magic);
  for (size_t i = 0; i < c->cache_count; i++)
    if (c->caches[i].rope) header.rope += sum_up_rope(c->caches[i].rope) / (double)c->cache_count;
  return header;
}

sq_cache_layout sq_cache_layout_of(const sq_cache *cache) {
  const squall_cache_options *shape = &cache->value->buffer->cache;
  return (sq_cache_layout){(uint32_t)shape->heads,
                           (uint32_t)shape->key_size,
                           shape->latent ? 0 : (uint32_t)shape->value_size,
                           sq_key_type(shape),
                           shape->latent ? sq_key_type(shape) : sq_value_type(shape),
                           cache->window};
}

squall_status *sq_check_sequence_list(squall_sequence *const *sequences, size_t count) {
  if (!count || !sequences) return sq_fail(SQUALL_INVALID_ARGUMENT, "a state needs at least one sequence");
  for (size_t i = 0; i < count; i++) {
    if (!sequences[i] || !sequences[i]->context || sequences[i]->context != sequences[0]->context)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "sequence %zu of the list is freed, or of another context", i);
    for (size_t earlier = 0; earlier < i; earlier++)
      if (sequences[earlier] == sequences[i])
        return sq_fail(SQUALL_INVALID_ARGUMENT, "sequences %zu and %zu of the list are the same", earlier, i);
  }
  return NULL;
}
