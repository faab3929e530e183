// The built-in tasks: each function checks the shapes and types of its operands, and adds a task.
#include "taskgraph/draft.h"

#include <math.h>

squall_value *squall_gather(squall_graph *graph, const char *name, squall_value *table, squall_value *indices) {
  draft d = {graph, {.kind = SQ_GATHER, INPUTS(table, indices)}};
  const bool ok = begin(&d, name) && is_readable(&d, "table", table) &&
                  (table->buffer->role == SQUALL_WEIGHT ? is_matrix(&d, table) : is_float(&d, "table", table)) &&
                  is_indices(&d, "list of indices", indices, 1);
  return ok ? finish(&d, indices, SQUALL_F32, table->columns) : NULL;
}

squall_value *squall_norm(squall_graph *graph, const char *name, squall_value *x, const squall_norm_options *options) {
  squall_norm_options o;
  SQ_STRUCT_READ(&o, options);
  const int64_t group = o.group ? o.group : squall_columns(x);
  draft d = {graph, {.kind = SQ_NORM, INPUTS(x, o.weight, o.bias), .norm = {group, o.epsilon, o.centered}}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && divides(&d, x, "groups", group) &&
                  is_vector(&d, "weight", o.weight) && has_columns(&d, o.weight, x->columns) &&
                  is_optional_vector(&d, "bias", o.bias, x->columns) &&
                  REQUIRE(&d, isfinite(o.epsilon) && o.epsilon >= 0, "its epsilon is %g", o.epsilon);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

squall_value *squall_matmul_stacked(squall_graph *graph, const char *name, squall_value *x,
                                    squall_value *const *weights, size_t count) {
  squall_value *inputs[1 + SQ_MAX_STACK] = {x};
  draft d = {graph, {.kind = SQ_MATMUL, .inputs = inputs, .input_count = 1 + count}};
  if (!begin(&d, name) || !is_float(&d, "input", x) ||
      !REQUIRE(&d, count >= 1 && count <= SQ_MAX_STACK, "it takes 1 to %d weights, not %zu", SQ_MAX_STACK, count))
    return NULL;
  int64_t columns = 0;
  for (size_t i = 0; i < count; i++) {
    if (!is_matrix(&d, weights[i]) || !has_columns(&d, weights[i], x->columns)) return NULL;
    inputs[1 + i] = weights[i];
    columns += weights[i]->buffer->rows;
  }
  return finish(&d, x, SQUALL_F32, columns);
}

squall_value *squall_matmul(squall_graph *graph, const char *name, squall_value *x, squall_value *weight) {
  return squall_matmul_stacked(graph, name, x, &weight, 1);
}

squall_value *squall_mix(squall_graph *graph, const char *name, squall_value *x, squall_value *weights, int64_t parts) {
  draft d = {graph, {.kind = SQ_MIX, INPUTS(x, weights), .parts = parts}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && is_float(&d, "weights", weights) &&
                  divides(&d, x, "sets of parts", parts) && divides(&d, weights, "sets of parts", parts) &&
                  serves_rows_of(&d, weights, x);
  return ok ? finish(&d, x, SQUALL_F32, weights->columns / parts * (x->columns / parts)) : NULL;
}

squall_value *squall_join(squall_graph *graph, const char *name, squall_value *const *values, size_t count,
                          squall_value *order) {
  squall_value *inputs[SQ_MAX_JOIN + 1] = {[SQ_MAX_JOIN] = order};
  draft d = {graph, {.kind = SQ_JOIN, .inputs = inputs, .input_count = SQ_COUNT(inputs)}};
  if (!begin(&d, name) || (order && !is_vector(&d, "order", order)) ||
      !REQUIRE(&d, count >= 1 && count <= SQ_MAX_JOIN, "it takes 1 to %d values, not %zu", SQ_MAX_JOIN, count))
    return NULL;
  int64_t columns = 0;
  for (size_t i = 0; i < count; i++) {
    if (!is_float(&d, "input", values[i]) || !has_rows_of(&d, values[i], values[0])) return NULL;
    inputs[i] = values[i];
    columns += values[i]->columns;
  }
  if (!REQUIRE(&d, columns < 1 << 24, "its %" PRId64 " columns are too many for floats to number", columns))
    return NULL;
  return finish(&d, values[0], SQUALL_F32, order ? order->columns : columns);
}

static squall_value *add_pairwise(squall_graph *graph, const char *name, sq_task_kind kind, squall_value *a,
                                  squall_value *b) {
  draft d = {graph, {.kind = kind, INPUTS(a, b)}};
  const bool ok = begin(&d, name) && is_float(&d, "first operand", a) && is_float(&d, "second operand", b) &&
                  (b->columns == 1 || has_columns(&d, b, a->columns)) && serves_rows_of(&d, b, a);
  return ok ? finish(&d, a, SQUALL_F32, a->columns) : NULL;
}

squall_value *squall_add(squall_graph *graph, const char *name, squall_value *a, squall_value *b) {
  return add_pairwise(graph, name, SQ_ADD, a, b);
}

squall_value *squall_multiply(squall_graph *graph, const char *name, squall_value *a, squall_value *b) {
  return add_pairwise(graph, name, SQ_MULTIPLY, a, b);
}

static squall_value *add_with_constant(squall_graph *graph, const char *name, sq_task_kind kind, squall_value *x,
                                       float constant) {
  draft d = {graph, {.kind = kind, INPUTS(x), .constant = constant}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) &&
                  REQUIRE(&d, isfinite(constant) && (kind == SQ_SCALE || constant > 0), "its %s is %g",
                          kind == SQ_SCALE ? "factor" : "limit", constant);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

squall_value *squall_scale(squall_graph *graph, const char *name, squall_value *x, float factor) {
  return add_with_constant(graph, name, SQ_SCALE, x, factor);
}

squall_value *squall_clamp(squall_graph *graph, const char *name, squall_value *x, float limit) {
  return add_with_constant(graph, name, SQ_CLAMP, x, limit);
}

squall_value *squall_soft_cap(squall_graph *graph, const char *name, squall_value *x, float limit) {
  return add_with_constant(graph, name, SQ_SOFT_CAP, x, limit);
}

squall_value *squall_statistic(squall_graph *graph, const char *name, squall_value *x,
                               const squall_statistic_options *options) {
  draft d = {graph, {.kind = SQ_STATISTIC, INPUTS(x)}};
  squall_statistic_options *o = &d.task.statistic;
  SQ_STRUCT_READ(o, options);
  const bool ok = begin(&d, name) && is_float(&d, "input", x) &&
                  REQUIRE(&d, isfinite(o->mean + o->deviation + o->rms), "its weights are %g, %g and %g", o->mean,
                          o->deviation, o->rms);
  return ok ? finish(&d, x, SQUALL_F32, 1) : NULL;
}

static bool is_activation(draft *d) {
  return REQUIRE(d, (unsigned)d->task.activation <= SQUALL_RSQRT, "there is no activation %d", d->task.activation);
}

squall_value *squall_activate(squall_graph *graph, const char *name, squall_value *x, squall_activation activation) {
  draft d = {graph, {.kind = SQ_ACTIVATE, INPUTS(x, NULL), .activation = activation}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && is_activation(&d);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

squall_value *squall_glu(squall_graph *graph, const char *name, squall_value *gate, squall_value *up,
                         squall_activation activation) {
  draft d = {graph, {.kind = SQ_ACTIVATE, INPUTS(gate, up), .activation = activation}};
  const bool ok = begin(&d, name) && is_float(&d, "gate", gate) && is_float(&d, "second operand", up) &&
                  has_columns(&d, up, gate->columns) && has_rows_of(&d, up, gate) && is_activation(&d);
  return ok ? finish(&d, gate, SQUALL_F32, gate->columns) : NULL;
}

squall_value *squall_rope(squall_graph *graph, const char *name, squall_value *x, const squall_rope_options *options) {
  squall_rope_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph,
             {.kind = SQ_ROPE,
              INPUTS(x, o.positions, o.frequencies),
              .rope = {o.head_size, o.pairing, o.magnitude != 0 ? o.magnitude : 1}}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && divides(&d, x, "heads", o.head_size) &&
                  REQUIRE(&d, o.head_size <= SQ_MAX_HEAD_SIZE, "heads of %" PRId64 " pass the limit of %d", o.head_size,
                          SQ_MAX_HEAD_SIZE) &&
                  is_indices(&d, "list of positions", o.positions, 1) && has_rows_of(&d, o.positions, x) &&
                  is_vector(&d, "list of frequencies", o.frequencies) &&
                  REQUIRE(&d, 2 * o.frequencies->columns <= o.head_size,
                          "%" PRId64 " pairs do not fit a head of %" PRId64, o.frequencies->columns, o.head_size) &&
                  REQUIRE(&d, (unsigned)o.pairing <= SQUALL_ROPE_ADJACENT, "there is no pairing %d", o.pairing) &&
                  REQUIRE(&d, isfinite(o.magnitude), "its magnitude is %g", o.magnitude);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

squall_value *squall_argmax(squall_graph *graph, const char *name, squall_value *x) {
  draft d = {graph, {.kind = SQ_ARGMAX, INPUTS(x)}};
  return begin(&d, name) && is_float(&d, "input", x) ? finish(&d, x, SQUALL_I32, 1) : NULL;
}

squall_value *squall_top_k(squall_graph *graph, const char *name, squall_value *x, int64_t count) {
  draft d = {graph, {.kind = SQ_TOP_K, INPUTS(x)}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) &&
                  REQUIRE(&d, count >= 1 && count <= SQ_MAX_TOP_K && count <= x->columns && x->columns < 1 << 24,
                          "it cannot take the %" PRId64 " largest of %" PRId64 " columns", count, x->columns);
  return ok ? finish(&d, x, SQUALL_F32, 2 * count) : NULL;
}
