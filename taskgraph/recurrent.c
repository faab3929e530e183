// Adding the tasks that carry a sequence's state from token to token: convolution and the selective scan.
#include "taskgraph/draft.h"

squall_value *squall_convolve(squall_graph *graph, const char *name, squall_value *x,
                              const squall_convolve_options *options) {
  squall_convolve_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph, {.kind = SQ_CONVOLVE, INPUTS(x, o.state, o.places, o.weight, o.bias)}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && is_vector(&d, "weight", o.weight) &&
                  divides(&d, o.weight, "taps", x->columns) &&
                  REQUIRE(&d, o.weight->columns > x->columns, "it needs at least two taps") &&
                  is_optional_vector(&d, "bias", o.bias, x->columns) && has_state(&d) &&
                  has_columns(&d, o.state, o.weight->columns - x->columns);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

static bool is_for_each_row(draft *d, const char *what, const squall_value *value) {
  return is_float(d, what, value) && has_rows_of(d, value, d->task.inputs[0]);
}

static bool has_groups(draft *d, const squall_scan_options *o) {
  const int64_t size = o->state->columns / d->task.inputs[0]->columns;
  return is_for_each_row(d, "b", o->b) && is_for_each_row(d, "c", o->c) && has_columns(d, o->c, o->b->columns) &&
         divides(d, o->b, "groups", size) &&
         REQUIRE(d, o->steps->columns % (o->b->columns / size) == 0,
                 "%" PRId64 " heads cannot share %" PRId64 " groups", o->steps->columns, o->b->columns / size);
}

squall_value *squall_scan(squall_graph *graph, const char *name, squall_value *x, const squall_scan_options *options) {
  squall_scan_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph, {.kind = SQ_SCAN, INPUTS(x, o.state, o.places, o.steps, o.step_bias, o.rates, o.b, o.c, o.skip)}};
  if (!begin(&d, name) || !is_float(&d, "input", x) || !has_state(&d) || !divides(&d, o.state, "rows", x->columns) ||
      !is_for_each_row(&d, "list of steps", o.steps))
    return NULL;
  const int64_t heads = o.steps->columns;
  const bool ok =
      REQUIRE(&d, x->columns % heads == 0, "%" PRId64 " columns cannot be %" PRId64 " heads", x->columns, heads) &&
      is_optional_vector(&d, "steps' bias", o.step_bias, heads) && is_optional_vector(&d, "skip", o.skip, heads) &&
      is_vector(&d, "list of rates", o.rates) &&
      ((heads == x->columns && o.rates->columns == o.state->columns) || has_columns(&d, o.rates, heads)) &&
      has_groups(&d, &o);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}
