// What the references of all tasks share: one row of one task, and finding its operands.
#ifndef SQ_TASKGRAPH_REFERENCE_CALL_H
#define SQ_TASKGRAPH_REFERENCE_CALL_H

#include "taskgraph/graph.h"

#include <math.h>

typedef struct sq_reference_call {
  const sq_task *task;
  void *const *data;
  int64_t row;
  float *spare; // as many floats as the widest input has columns
} call;

static inline void *at(const call *c, size_t operand, int64_t row) {
  const squall_value *value = operand < c->task->input_count ? c->task->inputs[operand] : c->task->output;
  const sq_buffer *buffer = value->buffer;
  return (char *)c->data[operand] + sq_buffer_bytes(buffer, row) + sq_type_bytes(buffer->type, value->first);
}

// The current row of an input, or its only one.
static inline const void *input(const call *c, size_t index) {
  const squall_value *value = c->task->inputs[index];
  return at(c, index, sq_buffer_is_one_row(value->buffer) ? 0 : c->row);
}

static inline const void *optional_input(const call *c, size_t index) {
  return c->task->inputs[index] ? input(c, index) : NULL;
}

static inline void *output(const call *c) { return at(c, c->task->input_count, c->row); }

static inline double sq_softplus(double x) { return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x)); }

// The state of the row's sequence in a recurrent task, which it has cleared if the sequence starts here.
float *sq_reference_state(const call *c);

void sq_reference_convolve(const call *c);
void sq_reference_scan(const call *c);
void sq_reference_linear_attention(const call *c);
void sq_reference_delta_rule(const call *c);
void sq_reference_store(const call *c);
void sq_reference_attention(const call *c);
void sq_reference_route(const call *c);

#endif
