// The references of convolution and the selective scan. Each row takes its sequence's state one token further.
#include "base/numbers.h"
#include "taskgraph/reference_call.h"

#include <math.h>
#include <string.h>

float *sq_reference_state(const call *c) {
  const squall_value *state = c->task->inputs[SQ_STATE];
  const int32_t *place = input(c, SQ_STATE_PLACES);
  float *row = at(c, SQ_STATE, sq_min(sq_max(place[0], 0), state->buffer->rows - 1));
  const bool continues = c->row > 0 && place[-2] == place[0];
  if (place[1] == 0 && !continues) memset(row, 0, (size_t)state->columns * sizeof *row);
  return row;
}

void sq_reference_convolve(const call *c) {
  const float *x = input(c, 0), *weight = input(c, SQ_CONVOLVE_WEIGHT), *bias = optional_input(c, SQ_CONVOLVE_BIAS);
  float *earlier = sq_reference_state(c), *out = output(c);
  const int64_t columns = c->task->output->columns, kept = c->task->inputs[SQ_STATE]->columns;
  for (int64_t column = 0; column < columns; column++) {
    double sum = (double)weight[kept + column] * x[column] + (bias ? bias[column] : 0);
    for (int64_t i = column; i < kept; i += columns) {
      sum += (double)weight[i] * earlier[i];
      earlier[i] = i + columns < kept ? earlier[i + columns] : x[column];
    }
    out[column] = (float)sum;
  }
}

void sq_reference_scan(const call *c) {
  const sq_scan_shape shape = sq_scan_shape_of(c->task);
  const float *x = input(c, 0), *steps = input(c, SQ_SCAN_STEPS), *step_bias = optional_input(c, SQ_SCAN_STEP_BIAS),
              *rates = input(c, SQ_SCAN_RATES), *writes = input(c, SQ_SCAN_B), *reads = input(c, SQ_SCAN_C),
              *skip = optional_input(c, SQ_SCAN_SKIP);
  float *state = sq_reference_state(c), *out = output(c);
  const int64_t columns = c->task->output->columns;
  for (int64_t column = 0; column < columns; column++) {
    const int64_t head = column / shape.head_size, group = column / shape.group_columns * shape.state_size;
    const int64_t lane = column % shape.span % SQ_SCAN_STATE_TILE,
                  width = sq_min(SQ_SCAN_STATE_TILE, shape.span - (column % shape.span - lane));
    float *own = state + (column - lane) * shape.state_size + lane;
    const double step = sq_softplus((double)steps[head] + (step_bias ? step_bias[head] : 0));
    double sum = skip ? (double)skip[head] * x[column] : 0;
    for (int64_t n = 0; n < shape.state_size; n++, own += width) {
      const double decay = exp(step * rates[shape.by_column ? n * columns + column : head]);
      *own = (float)(decay * *own + step * x[column] * writes[group + n]);
      sum += (double)*own * reads[group + n];
    }
    out[column] = (float)sum;
  }
}
