// The references of linear attention and the delta rule. Each row takes its sequence's matrices one token further.
#include "base/numbers.h"
#include "taskgraph/reference_call.h"

// One column of a head's matrix.
typedef struct {
  float *first;
  int64_t step, size;
} matrix_column;

static matrix_column column_at(float *state, sq_matrix_shape shape, int64_t column) {
  const int64_t in_head = column % shape.value_size, lane = in_head % SQ_MATRIX_STATE_TILE;
  return (matrix_column){state + (column - lane) * shape.key_size + lane,
                         sq_min(SQ_MATRIX_STATE_TILE, shape.value_size - (in_head - lane)), shape.key_size};
}

static double read_column(matrix_column m, const float *by) {
  double sum = 0;
  for (int64_t n = 0; n < m.size; n++) sum += (double)by[n] * m.first[n * m.step];
  return sum;
}

void sq_reference_linear_attention(const call *c) {
  const sq_matrix_shape shape = sq_matrix_shape_of(c->task);
  const float *values = input(c, 0), *queries = input(c, SQ_MATRIX_QUERIES), *keys = input(c, SQ_MATRIX_KEYS),
              *decays = input(c, SQ_LINEAR_DECAYS), *probes = optional_input(c, SQ_LINEAR_PROBES),
              *erasures = optional_input(c, SQ_LINEAR_ERASURES), *bonus = optional_input(c, SQ_LINEAR_BONUS);
  float *state = sq_reference_state(c), *out = output(c);
  const int64_t columns = c->task->inputs[0]->columns;
  for (int64_t column = 0; column < columns; column++) {
    const matrix_column m = column_at(state, shape, column);
    const int64_t first = column / shape.value_size * shape.key_size;
    const double before = read_column(m, queries + first), found = probes ? read_column(m, probes + first) : 0;
    double own = 0;
    for (int64_t n = first; n < first + shape.key_size; n++) {
      float *held = &m.first[(n - first) * m.step];
      *held =
          (float)((double)decays[n] * *held + (double)keys[n] * values[column] - (probes ? erasures[n] * found : 0));
      own += bonus ? (double)queries[n] * bonus[n] * keys[n] : 0;
    }
    out[column] = (float)(c->task->matrix.reads_first ? before : read_column(m, queries + first));
    if (bonus) out[columns + column] = (float)(own * values[column]);
  }
}

static double inverse_length(const float *x, int64_t size) {
  double squares = 1e-6;
  for (int64_t n = 0; n < size; n++) squares += (double)x[n] * x[n];
  return 1 / sqrt(squares);
}

void sq_reference_delta_rule(const call *c) {
  const sq_matrix_shape shape = sq_matrix_shape_of(c->task);
  const float *values = input(c, 0), *queries = input(c, SQ_MATRIX_QUERIES), *keys = input(c, SQ_MATRIX_KEYS),
              *steps = input(c, SQ_DELTA_STEPS), *step_bias = optional_input(c, SQ_DELTA_STEP_BIAS),
              *rates = input(c, SQ_DELTA_RATES), *strengths = input(c, SQ_DELTA_STRENGTHS);
  float *state = sq_reference_state(c), *out = output(c);
  for (int64_t head = 0; head < shape.heads; head++) {
    const int64_t key_head = c->task->matrix.tiled ? head % shape.key_heads : head / (shape.heads / shape.key_heads);
    const float *query = queries + key_head * shape.key_size, *key = keys + key_head * shape.key_size;
    const double query_scale = inverse_length(query, shape.key_size) / sqrt((double)shape.key_size);
    const double key_scale = inverse_length(key, shape.key_size), strength = 1 / (1 + exp(-(double)strengths[head]));
    const double decay = exp(rates[head] * sq_softplus((double)steps[head] + (step_bias ? step_bias[head] : 0)));
    for (int64_t column = head * shape.value_size; column < (head + 1) * shape.value_size; column++) {
      const matrix_column m = column_at(state, shape, column);
      const double change = strength * (values[column] - decay * key_scale * read_column(m, key));
      for (int64_t n = 0; n < m.size; n++)
        m.first[n * m.step] = (float)(decay * m.first[n * m.step] + key_scale * key[n] * change);
      out[column] = (float)(query_scale * read_column(m, query));
    }
  }
}
