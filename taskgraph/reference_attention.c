// The references for the cache store and for attention.
#include "base/numbers.h"
#include "taskgraph/reference_call.h"

#include <math.h>

// The key of `head` for token `index` of the current row's sequence. Its value ends its entry.
// NULL if there is no such place.
static uint16_t *cached(const call *c, size_t operand, const squall_cache_options *cache, int64_t index, int64_t head) {
  const int32_t sequence = *(const int32_t *)input(c, 2);
  const sq_buffer *table = c->task->inputs[3]->buffer;
  if (sequence < 0 || sequence >= table->rows || index < 0 || index / SQUALL_PAGE_TOKENS >= table->columns) return NULL;
  const int64_t page = ((const int32_t *)at(c, 3, sequence))[index / SQUALL_PAGE_TOKENS];
  if (page < 0 || page >= cache->pages) return NULL;
  uint16_t *token = at(c, operand, page * SQUALL_PAGE_TOKENS + index % SQUALL_PAGE_TOKENS);
  return token + head * sq_cached_size(cache);
}

void sq_reference_store(const call *c) {
  const squall_cache_options *cache = &c->task->output->buffer->cache;
  const float *keys = input(c, 0), *values = optional_input(c, 1);
  const int32_t index = ((const int32_t *)input(c, 2))[1];
  for (int head = 0; head < cache->heads; head++) {
    uint16_t *entry = cached(c, c->task->input_count, cache, index, head);
    for (int i = 0; entry && i < cache->key_size; i++) *entry++ = sq_float_to_half(*keys++);
    for (int i = 0; entry && values && i < cache->value_size; i++) *entry++ = sq_float_to_half(*values++);
  }
}

// Whether the token at index `own` sees the one at `other`, which its sequence holds.
static bool sees(const call *c, int64_t own, int64_t other) {
  const int64_t window = c->task->attention.window;
  if (c->task->inputs[SQ_ATTENTION_BIAS] && other >= c->task->attention.bias_tokens) return false;
  if (c->task->attention.chunked) return own / window == other / window;
  return !window || (own - other < window && other - own < window);
}

static double score(const call *c, int64_t head, int64_t own, int64_t other, const uint16_t *key) {
  const sq_task *task = c->task;
  const int size = task->inputs[1]->buffer->cache.key_size;
  const float *query = (const float *)input(c, 0) + head * size, *bias = optional_input(c, SQ_ATTENTION_BIAS),
              *slopes = optional_input(c, SQ_ATTENTION_SLOPES);
  double sum = 0;
  for (int i = 0; i < size; i++) sum += (double)query[i] * sq_half_to_float(key[i]) * task->attention.scale;
  if (task->attention.soft_cap > 0) sum = task->attention.soft_cap * tanh(sum / task->attention.soft_cap);
  if (bias) sum += bias[(head * task->attention.bias_tokens + other) % task->inputs[SQ_ATTENTION_BIAS]->columns];
  return slopes ? sum - slopes[head] * fabs((double)(own - other)) : sum;
}

static void attend(const call *c, int64_t head, int64_t key_head, float *out) {
  const squall_cache_options *cache = &c->task->inputs[1]->buffer->cache;
  const int32_t *length = optional_input(c, SQ_ATTENTION_LENGTHS);
  const float *sinks = optional_input(c, SQ_ATTENTION_SINKS);
  const int64_t own = ((const int32_t *)input(c, 2))[1];
  const int64_t end = sq_min(length ? *length : own + 1, c->task->inputs[3]->columns * SQUALL_PAGE_TOKENS);
  double largest = sinks ? sinks[head] : -1e300, total = 0, sums[SQ_MAX_HEAD_SIZE] = {0};
  for (int pass = 0; pass < 2; pass++) { // for the largest score, and then for the sums
    for (int64_t other = 0; other < end; other++) {
      const uint16_t *entry = sees(c, own, other) ? cached(c, 1, cache, other, key_head) : NULL;
      if (!entry) continue;
      const double s = score(c, head, own, other, entry), weight = exp(s - largest);
      if (pass == 0) largest = fmax(largest, s);
      if (pass == 0) continue;
      total += weight;
      const uint16_t *value = entry + sq_cached_size(cache) - cache->value_size;
      for (int i = 0; i < cache->value_size; i++) sums[i] += weight * sq_half_to_float(value[i]);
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
