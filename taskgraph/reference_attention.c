// The references for the cache store and for attention.
#include "base/numbers.h"
#include "taskgraph/reference_call.h"

#include <math.h>

// The key of `head` for token `index` of the current row's sequence. Its value ends its entry.
// NULL if there is no such place.
static uint8_t *cached(const call *c, size_t operand, const squall_cache_options *cache, int64_t index, int64_t head) {
  const int32_t sequence = *(const int32_t *)input(c, 2);
  const sq_buffer *table = c->task->inputs[3]->buffer;
  if (sequence < 0 || sequence >= table->rows || index < 0 || index / SQUALL_PAGE_TOKENS >= table->columns) return NULL;
  const int64_t page = ((const int32_t *)at(c, 3, sequence))[index / SQUALL_PAGE_TOKENS];
  if (page < 0 || page >= cache->pages) return NULL;
  uint8_t *token = at(c, operand, page * SQUALL_PAGE_TOKENS + index % SQUALL_PAGE_TOKENS);
  return token + (size_t)head * sq_head_bytes(cache);
}

void sq_reference_store(const call *c) {
  const squall_cache_options *cache = &c->task->output->buffer->cache;
  const float *keys = input(c, 0), *values = optional_input(c, 1);
  const int32_t index = ((const int32_t *)input(c, 2))[1];
  const size_t key_size = (size_t)cache->key_size, value_size = (size_t)cache->value_size;
  for (size_t head = 0; head < (size_t)cache->heads; head++) {
    uint8_t *entry = cached(c, c->task->input_count, cache, index, (int64_t)head);
    if (!entry) continue;
    sq_type(sq_key_type(cache))->encode(keys + head * key_size, entry, key_size);
    if (values)
      sq_type(sq_value_type(cache))->encode(values + head * value_size, entry + sq_key_bytes(cache), value_size);
  }
}

// Whether the token at index `own` sees the one at `other`, which its sequence holds.
static bool sees(const call *c, int64_t own, int64_t other) {
  const int64_t window = c->task->attention.window;
  const bool by_index = c->task->inputs[SQ_ATTENTION_BIAS] && !c->task->attention.by_distance;
  if (by_index && other >= c->task->attention.bias_tokens) return false;
  if (c->task->attention.chunked) return own / window == other / window;
  return !window || (own - other < window && other - own < window);
}

static double score(const call *c, int64_t head, int64_t own, int64_t other, const float *key) {
  const sq_task *task = c->task;
  const int size = task->inputs[1]->buffer->cache.key_size;
  const float *query = (const float *)input(c, 0) + head * size, *bias = optional_input(c, SQ_ATTENTION_BIAS),
              *slopes = optional_input(c, SQ_ATTENTION_SLOPES);
  double sum = 0;
  for (int i = 0; i < size; i++) sum += (double)query[i] * key[i] * task->attention.scale;
  if (task->attention.soft_cap > 0) sum = task->attention.soft_cap * tanh(sum / task->attention.soft_cap);
  const int64_t span = task->attention.bias_tokens;
  const int64_t column = task->attention.by_distance ? sq_max(0, sq_min(other - own + span / 2, span - 1)) : other;
  if (bias) sum += bias[(head * span + column) % task->inputs[SQ_ATTENTION_BIAS]->columns];
  return slopes ? sum - slopes[head] * fabs((double)(own - other)) : sum;
}

static void attend(const call *c, int64_t head, int64_t key_head, float *out) {
  const squall_cache_options *cache = &c->task->inputs[1]->buffer->cache;
  const int32_t *length = optional_input(c, SQ_ATTENTION_LENGTHS);
  const float *sinks = optional_input(c, SQ_ATTENTION_SINKS);
  const int64_t own = ((const int32_t *)input(c, 2))[1];
  const bool starts = squall_columns(c->task->inputs[SQ_ATTENTION_LENGTHS]) == 2;
  const int64_t end = sq_min(length ? length[starts] : own + 1, c->task->inputs[3]->columns * SQUALL_PAGE_TOKENS);
  double largest = sinks ? sinks[head] : -1e300, total = 0, sums[SQ_MAX_HEAD_SIZE] = {0};
  const size_t value_start = sq_head_bytes(cache) - sq_type_bytes(sq_value_type(cache), cache->value_size);
  float decoded[SQ_MAX_HEAD_SIZE];
  for (int pass = 0; pass < 2; pass++) { // for the largest score, and then for the sums
    for (int64_t other = length && starts ? sq_max(*length, 0) : 0; other < end; other++) {
      const uint8_t *entry = sees(c, own, other) ? cached(c, 1, cache, other, key_head) : NULL;
      if (!entry) continue;
      sq_type(sq_key_type(cache))->decode(entry, decoded, (size_t)cache->key_size);
      const double s = score(c, head, own, other, decoded), weight = exp(s - largest);
      if (pass == 0) largest = fmax(largest, s);
      if (pass == 0) continue;
      total += weight;
      sq_type(sq_value_type(cache))->decode(entry + value_start, decoded, (size_t)cache->value_size);
      for (int i = 0; i < cache->value_size; i++) sums[i] += weight * decoded[i];
    }
  }
  if (sinks) total += exp(sinks[head] - largest);
  for (int i = 0; i < cache->value_size; i++) out[i] = total == 0 ? 0 : (float)(sums[i] / total);
}

void sq_reference_attention(const call *c) {
  const squall_cache_options *cache = &c->task->inputs[1]->buffer->cache;
  const int64_t heads = c->task->inputs[0]->columns / cache->key_size;
  for (int64_t head = 0; head < heads; head++)
    attend(c, head, head * cache->heads / heads, (float *)output(c) + head * cache->value_size);
}
