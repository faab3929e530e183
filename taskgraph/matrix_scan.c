// Adding the recurrent tasks whose state is a matrix for each head: linear attention and the delta rule.
#include "taskgraph/draft.h"

static bool has_rows(draft *d, const char *what, const squall_value *value, int64_t columns) {
  return is_float(d, what, value) && has_rows_of(d, value, d->task.inputs[0]) && has_columns(d, value, columns);
}

static bool has_matrices(draft *d) {
  const squall_value *values = d->task.inputs[0], *state = d->task.inputs[SQ_STATE];
  const squall_value *keys = d->task.inputs[SQ_MATRIX_KEYS];
  if (!is_float(d, "list of values", values) || !has_state(d) || !divides(d, state, "rows", values->columns))
    return false;
  const int64_t key_size = state->columns / values->columns;
  return REQUIRE(d, key_size <= SQ_MAX_MATRIX_KEY, "its state calls for keys of %" PRId64 ", and the limit is %d",
                 key_size, SQ_MAX_MATRIX_KEY) &&
         has_rows(d, "list of keys", keys, squall_columns(keys)) && divides(d, keys, "heads", key_size) &&
         has_rows(d, "list of queries", d->task.inputs[SQ_MATRIX_QUERIES], keys->columns);
}

static bool has_heads(draft *d) {
  const sq_matrix_shape s = sq_matrix_shape_of(&d->task);
  const int64_t columns = d->task.inputs[0]->columns;
  return REQUIRE(d, columns % s.heads == 0, "%" PRId64 " columns cannot be %" PRId64 " heads", columns, s.heads) &&
         REQUIRE(d, s.heads % s.key_heads == 0, "%" PRId64 " heads cannot share %" PRId64 " keys", s.heads,
                 s.key_heads);
}

squall_value *squall_linear_attention(squall_graph *graph, const char *name, squall_value *queries, squall_value *keys,
                                      squall_value *values, const squall_linear_attention_options *options) {
  squall_linear_attention_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph,
             {.kind = SQ_LINEAR_ATTENTION,
              INPUTS(values, o.state, o.places, queries, keys, o.decays, o.probes, o.erasures, o.bonus),
              .matrix.reads_first = o.reads_first}};
  const bool ok = begin(&d, name) && has_matrices(&d) && has_heads(&d) &&
                  has_rows(&d, "list of decays", o.decays, keys->columns) &&
                  is_optional_vector(&d, "bonus", o.bonus, keys->columns) &&
                  ((!o.probes && !o.erasures) || (has_rows(&d, "list of probes", o.probes, keys->columns) &&
                                                  has_rows(&d, "list of erasures", o.erasures, keys->columns) &&
                                                  REQUIRE(&d, !o.reads_first, "it cannot both probe and read first")));
  return ok ? finish(&d, values, SQUALL_F32, values->columns * (o.bonus ? 2 : 1)) : NULL;
}

squall_value *squall_delta_rule(squall_graph *graph, const char *name, squall_value *queries, squall_value *keys,
                                squall_value *values, const squall_delta_rule_options *options) {
  squall_delta_rule_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph,
             {.kind = SQ_DELTA_RULE,
              INPUTS(values, o.state, o.places, queries, keys, o.steps, o.step_bias, o.rates, o.strengths),
              .matrix.tiled = o.tiled}};
  const int64_t heads = squall_columns(o.steps);
  const bool ok = begin(&d, name) && has_matrices(&d) && has_rows(&d, "list of steps", o.steps, heads) &&
                  has_heads(&d) && is_optional_vector(&d, "steps' bias", o.step_bias, heads) &&
                  is_vector(&d, "list of rates", o.rates) && has_columns(&d, o.rates, heads) &&
                  has_rows(&d, "list of strengths", o.strengths, heads);
  return ok ? finish(&d, values, SQUALL_F32, values->columns) : NULL;
}
