// The reference for each kind of task, a row at a time, with sums in double precision.
#include "taskgraph/reference.h"

#include "base/numbers.h"
#include "taskgraph/reference_call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

// Multiplies x by one matrix of an input, and returns the end of the products. Rows that repeat are multiplied once.
static float *multiply_by(const call *c, size_t index, int64_t matrix, const float *x, float *out) {
  const sq_buffer *weight = c->task->inputs[index]->buffer;
  const int64_t rows = sq_matrix_rows(weight), period = weight->period ? weight->period : weight->rows;
  for (int64_t row = 0; row < sq_min(rows, period); row++) {
    decode_row(c, index, (matrix * rows + row) % period, c->spare);
    double sum = 0;
    for (int64_t i = 0; i < weight->columns; i++) sum += (double)x[i] * c->spare[i];
    out[row] = (float)sum;
  }
  for (int64_t row = period; row < rows; row++) out[row] = out[row - period];
  return out + rows;
}

static void matmul(const call *c) {
  float *out = output(c);
  for (size_t part = 1; part < c->task->input_count; part++) out = multiply_by(c, part, 0, input(c, 0), out);
}

static void experts(const call *c) {
  const float *x = input(c, 0), *routes = optional_input(c, SQ_EXPERTS_ROUTES),
              *bias = optional_input(c, SQ_EXPERTS_BIAS);
  const sq_buffer *stack = c->task->inputs[1]->buffer;
  const int64_t choices = sq_choice_count(c->task), rows = sq_matrix_rows(stack),
                stacks = (int64_t)sq_weight_count(c->task);
  float *out = output(c);
  for (int64_t part = 0; part < stacks; part++) {
    for (int64_t choice = 0; choice < choices; choice++, out += rows) {
      const int64_t expert =
          routes ? (int64_t)fminf(fmaxf(routes[choices + choice], 0), (float)(stack->matrices - 1)) : choice;
      multiply_by(c, 1 + (size_t)part, expert, x + choice * sq_choice_step(c->task), out);
      for (int64_t row = 0; bias && row < rows; row++) out[row] += bias[(expert * stacks + part) * rows + row];
    }
  }
}

static void mix(const call *c) {
  const float *x = input(c, 0), *weights = input(c, 1);
  float *out = output(c);
  const int64_t parts = c->task->parts, size = c->task->inputs[0]->columns / parts;
  for (int64_t i = 0; i < c->task->output->columns; i++) {
    double sum = 0;
    for (int64_t part = 0; part < parts; part++)
      sum += (double)weights[i / size * parts + part] * x[part * size + i % size];
    out[i] = (float)sum;
  }
}

static float joined(const call *c, float column) {
  for (size_t i = 0; i < SQ_MAX_JOIN && c->task->inputs[i] && column >= 0; i++) {
    if (column < (float)c->task->inputs[i]->columns) return ((const float *)input(c, i))[(size_t)column];
    column -= (float)c->task->inputs[i]->columns;
  }
  return NAN;
}

static void join(const call *c) {
  const float *order = optional_input(c, SQ_MAX_JOIN);
  float *out = output(c);
  for (int64_t i = 0; i < c->task->output->columns; i++) out[i] = joined(c, order ? order[i] : (float)i);
}

static void pairwise(const call *c) {
  const float *a = input(c, 0), *b = input(c, 1);
  float *out = output(c);
  for (int64_t i = 0; i < c->task->output->columns; i++) {
    const float other = b[i % c->task->inputs[1]->columns];
    out[i] = c->task->kind == SQ_ADD ? a[i] + other : a[i] * other;
  }
}

// NaN stays NaN.
static double clamped(double x, double limit) { return x > limit ? limit : x < -limit ? -limit : x; }

static void with_constant(const call *c) {
  const float *x = input(c, 0);
  const double k = c->task->constant;
  float *out = output(c);
  for (int64_t i = 0; i < c->task->output->columns; i++)
    out[i] = (float)(c->task->kind == SQ_SCALE   ? k * x[i]
                     : c->task->kind == SQ_CLAMP ? clamped(x[i], k)
                                                 : k * tanh(x[i] / k));
}

static void statistic(const call *c) {
  const float *x = input(c, 0);
  const int64_t count = c->task->inputs[0]->columns;
  double mean = 0, variance = 0;
  for (int64_t i = 0; i < count; i++) mean += x[i] / (double)count;
  for (int64_t i = 0; i < count; i++) variance += (x[i] - mean) * (x[i] - mean) / (double)count;
  const squall_statistic_options *o = &c->task->statistic;
  *(float *)output(c) = (float)(o->mean * mean + o->deviation * sqrt(variance) + o->rms * sqrt(variance + mean * mean));
}

static double activation(squall_activation kind, double x) {
  switch (kind) {
  case SQUALL_SILU: return x / (1 + exp(-x));
  case SQUALL_RELU_SQUARED: return x < 0 ? 0 : x * x;
  case SQUALL_RELU: return x < 0 ? 0 : x;
  case SQUALL_GELU: return x / 2 * (1 + erf(x / M_SQRT2));
  case SQUALL_GELU_TANH: return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  case SQUALL_SIGMOID: return 1 / (1 + exp(-x));
  case SQUALL_TANH: return tanh(x);
  case SQUALL_SOFTPLUS: return sq_softplus(x);
  case SQUALL_EXP: return exp(x);
  case SQUALL_RSQRT: return 1 / sqrt(fabs(x));
  case SQUALL_CLAMPED_SILU: return (x > 7 ? 7 : x) / (1 + exp(-1.702 * fmin(x, 7)));
  }
  return NAN;
}

static void activate(const call *c) {
  const float *x = input(c, 0), *up = optional_input(c, 1);
  const squall_activation kind = c->task->activation;
  float *out = output(c);
  for (int64_t i = 0; i < c->task->output->columns; i++)
    out[i] = (float)(activation(kind, x[i]) * (!up ? 1 : kind == SQUALL_CLAMPED_SILU ? clamped(up[i], 7) + 1 : up[i]));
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
    [SQ_GATHER] = gather,
    [SQ_NORM] = norm,
    [SQ_MATMUL] = matmul,
    [SQ_EXPERTS] = experts,
    [SQ_ROUTE] = sq_reference_route,
    [SQ_MIX] = mix,
    [SQ_JOIN] = join,
    [SQ_ADD] = pairwise,
    [SQ_MULTIPLY] = pairwise,
    [SQ_SCALE] = with_constant,
    [SQ_CLAMP] = with_constant,
    [SQ_SOFT_CAP] = with_constant,
    [SQ_STATISTIC] = statistic,
    [SQ_ACTIVATE] = activate,
    [SQ_ROPE] = rope,
    [SQ_STORE] = sq_reference_store,
    [SQ_ATTENTION] = sq_reference_attention,
    [SQ_CONVOLVE] = sq_reference_convolve,
    [SQ_SCAN] = sq_reference_scan,
    [SQ_LINEAR_ATTENTION] = sq_reference_linear_attention,
    [SQ_DELTA_RULE] = sq_reference_delta_rule,
    [SQ_ARGMAX] = argmax,
    [SQ_TOP_K] = top_k,
};

squall_status *sq_task_reference(const sq_task *task, void *const *data, int64_t rows) {
  call c = {task, data, 0, malloc((size_t)task->inputs[0]->columns * sizeof(float))};
  if (!c.spare) return sq_out_of_memory();
  for (; c.row < rows; c.row++) references[task->kind](&c);
  free(c.spare);
  return NULL;
}
