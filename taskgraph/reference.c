// The reference for each kind of task, a row at a time, with sums in double precision.
#include "taskgraph/reference.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const sq_task *task;
  void *const *data;
  int64_t row;
  float *spare; // as many floats as the widest input has columns
} call;

static void *at(const call *c, size_t operand, int64_t row) {
  const squall_value *value = operand < c->task->input_count ? c->task->inputs[operand] : c->task->output;
  const sq_buffer *buffer = value->buffer;
  return (char *)c->data[operand] + sq_buffer_bytes(buffer, row) + sq_type_bytes(buffer->type, value->first);
}

// The current row of an input, or its only one.
static const void *input(const call *c, size_t index) {
  const squall_value *value = c->task->inputs[index];
  return at(c, index, sq_buffer_is_one_row(value->buffer) ? 0 : c->row);
}

static const void *optional_input(const call *c, size_t index) {
  return c->task->inputs[index] ? input(c, index) : NULL;
}

static void *output(const call *c) { return at(c, c->task->input_count, c->row); }

static void decode_row(const call *c, size_t index, int64_t row, float *values) {
  const squall_value *value = c->task->inputs[index];
  sq_type(value->buffer->type)->decode(at(c, index, row), values, (size_t)value->columns);
}

static void gather(const call *c) {
  const int32_t index = *(const int32_t *)input(c, 1);
  float *out = output(c);
  if (index >= 0 && index < c->task->inputs[0]->buffer->rows)
    decode_row(c, 0, index, out);
  else
    for (int64_t i = 0; i < c->task->output->columns; i++) out[i] = NAN;
}

static void norm(const call *c) {
  const float *x = input(c, 0), *weight = input(c, 1), *bias = optional_input(c, 2);
  float *out = output(c);
  const int64_t size = c->task->norm.group;
  for (int64_t first = 0; first < c->task->output->columns; first += size) {
    double mean = 0, variance = 0;
    for (int64_t i = first; c->task->norm.centered && i < first + size; i++) mean += x[i] / (double)size;
    for (int64_t i = first; i < first + size; i++) variance += (x[i] - mean) * (x[i] - mean) / (double)size;
    const double scale = 1 / sqrt(variance + c->task->norm.epsilon);
    for (int64_t i = first; i < first + size; i++)
      out[i] = (float)((x[i] - mean) * scale * weight[i] + (bias ? bias[i] : 0));
  }
}

static void matmul(const call *c) {
  const float *x = input(c, 0);
  float *out = output(c);
  for (size_t part = 1; part < c->task->input_count; part++) {
    const sq_buffer *weight = c->task->inputs[part]->buffer;
    for (int64_t row = 0; row < weight->rows; row++) {
      decode_row(c, part, row, c->spare);
      double sum = 0;
      for (int64_t i = 0; i < weight->columns; i++) sum += (double)x[i] * c->spare[i];
      *out++ = (float)sum;
    }
  }
}

static void add(const call *c) {
  const float *a = input(c, 0), *b = input(c, 1);
  float *out = output(c);
  for (int64_t i = 0; i < c->task->output->columns; i++) out[i] = a[i] + b[i];
}

static double activation(squall_activation kind, double x) {
  switch (kind) {
  case SQUALL_SILU: return x / (1 + exp(-x));
  case SQUALL_RELU_SQUARED: return x < 0 ? 0 : x * x;
  }
  return NAN;
}

static void activate(const call *c) {
  const float *x = input(c, 0), *up = optional_input(c, 1);
  float *out = output(c);
  for (int64_t i = 0; i < c->task->output->columns; i++)
    out[i] = (float)(activation(c->task->activation, x[i]) * (up ? up[i] : 1));
}

static void rope(const call *c) {
  const float *x = input(c, 0), *frequencies = input(c, 2);
  const float position = (float)*(const int32_t *)input(c, 1);
  float *out = output(c);
  const int64_t columns = c->task->output->columns, pairs = c->task->inputs[2]->columns;
  const bool adjacent = c->task->rope.pairing == SQUALL_ROPE_ADJACENT;
  memcpy(out, x, (size_t)columns * sizeof *out);
  for (int64_t head = 0; head < columns; head += c->task->rope.head_size) {
    for (int64_t pair = 0; pair < pairs; pair++) {
      const double angle = position * frequencies[pair]; // rounded to a float, as the models were trained
      const int64_t i = head + (adjacent ? 2 * pair : pair), j = i + (adjacent ? 1 : pairs);
      out[i] = (float)((x[i] * cos(angle) - x[j] * sin(angle)) * c->task->rope.magnitude);
      out[j] = (float)((x[i] * sin(angle) + x[j] * cos(angle)) * c->task->rope.magnitude);
    }
  }
}

// The key of `head` for token `index` of the current row's sequence; its value follows. NULL if there is no such place.
static uint16_t *cached(const call *c, size_t operand, const squall_cache_options *cache, int64_t index, int64_t head) {
  const int32_t sequence = *(const int32_t *)input(c, 2);
  const sq_buffer *table = c->task->inputs[3]->buffer;
  if (sequence < 0 || sequence >= table->rows || index < 0 || index / SQUALL_PAGE_TOKENS >= table->columns) return NULL;
  const int64_t page = ((const int32_t *)at(c, 3, sequence))[index / SQUALL_PAGE_TOKENS];
  if (page < 0 || page >= cache->pages) return NULL;
  uint16_t *token = at(c, operand, page * SQUALL_PAGE_TOKENS + index % SQUALL_PAGE_TOKENS);
  return token + head * (cache->key_size + cache->value_size);
}

static void store(const call *c) {
  const squall_cache_options *cache = &c->task->output->buffer->cache;
  const float *keys = input(c, 0), *values = input(c, 1);
  const int32_t index = ((const int32_t *)input(c, 2))[1];
  for (int head = 0; head < cache->heads; head++) {
    uint16_t *entry = cached(c, c->task->input_count, cache, index, head);
    for (int i = 0; entry && i < cache->key_size; i++) *entry++ = sq_float_to_half(*keys++);
    for (int i = 0; entry && i < cache->value_size; i++) *entry++ = sq_float_to_half(*values++);
  }
}

static double score(const call *c, const float *query, const uint16_t *key, int size) {
  double sum = 0;
  for (int i = 0; i < size; i++) sum += (double)query[i] * sq_half_to_float(key[i]);
  return sum * c->task->attention.scale;
}

static void attend(const call *c, const float *query, int64_t key_head, float *out) {
  const squall_cache_options *cache = &c->task->inputs[1]->buffer->cache;
  const int64_t last = ((const int32_t *)input(c, 2))[1], window = c->task->attention.window;
  const int64_t first = window ? sq_max(0, last + 1 - window) : 0;
  const uint16_t *entry;
  double largest = -INFINITY, total = 0, sums[SQ_MAX_HEAD_SIZE] = {0};
  for (int64_t index = first; index <= last && (entry = cached(c, 1, cache, index, key_head)); index++)
    largest = fmax(largest, score(c, query, entry, cache->key_size));
  for (int64_t index = first; index <= last && (entry = cached(c, 1, cache, index, key_head)); index++) {
    const double weight = exp(score(c, query, entry, cache->key_size) - largest);
    total += weight;
    for (int i = 0; i < cache->value_size; i++) sums[i] += weight * sq_half_to_float(entry[cache->key_size + i]);
  }
  for (int i = 0; i < cache->value_size; i++) out[i] = (float)(sums[i] / total);
}

static void attention(const call *c) {
  const squall_cache_options *cache = &c->task->inputs[1]->buffer->cache;
  const float *queries = input(c, 0);
  float *out = output(c);
  const int64_t heads = c->task->inputs[0]->columns / cache->key_size;
  for (int64_t head = 0; head < heads; head++)
    attend(c, queries + head * cache->key_size, head * cache->heads / heads, out + head * cache->value_size);
}

static void argmax(const call *c) {
  const float *x = input(c, 0);
  int32_t best = 0;
  for (int32_t i = 0; i < c->task->inputs[0]->columns && best >= 0; i++) {
    if (!isfinite(x[i]))
      best = -1;
    else if (x[i] > x[best])
      best = i;
  }
  *(int32_t *)output(c) = best;
}

// By insertion. A place that nothing fills keeps -infinity and the column 2^24.
static void top_k(const call *c) {
  const float *x = input(c, 0);
  const int64_t count = c->task->output->columns / 2;
  float *values = output(c), *columns = values + count;
  int64_t filled = 0;
  for (int64_t i = 0; i < count; i++) values[i] = -INFINITY, columns[i] = 0x1p24F;
  for (int64_t i = 0; i < c->task->inputs[0]->columns; i++) {
    if (isnan(x[i]) || (filled == count && x[i] <= values[count - 1])) continue;
    int64_t place = filled < count ? filled++ : count - 1;
    for (; place > 0 && values[place - 1] < x[i]; place--)
      values[place] = values[place - 1], columns[place] = columns[place - 1];
    values[place] = x[i];
    columns[place] = (float)i;
  }
}

static void (*const references[SQ_TASK_KINDS])(const call *) = {
    [SQ_GATHER] = gather,     [SQ_NORM] = norm,   [SQ_MATMUL] = matmul, [SQ_ADD] = add,
    [SQ_ACTIVATE] = activate, [SQ_ROPE] = rope,   [SQ_STORE] = store,   [SQ_ATTENTION] = attention,
    [SQ_ARGMAX] = argmax,     [SQ_TOP_K] = top_k,
};

squall_status *sq_task_reference(const sq_task *task, void *const *data, int64_t rows) {
  call c = {task, data, 0, malloc((size_t)task->inputs[0]->columns * sizeof(float))};
  if (!c.spare) return sq_out_of_memory();
  for (; c.row < rows; c.row++) references[task->kind](&c);
  free(c.spare);
  return NULL;
}
