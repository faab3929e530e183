// Adding the tasks that work on stacks of matrices: routing, and the products with experts and by head.
#include "taskgraph/draft.h"

#include <math.h>

static bool has_groups(draft *d, const squall_route_options *o, int64_t experts) {
  return REQUIRE(d, o->groups >= 1 && o->groups <= SQ_MAX_CHOICES && experts % o->groups == 0,
                 "%" PRId64 " experts cannot form %d equal groups, of which the limit is %d", experts, o->groups,
                 SQ_MAX_CHOICES) &&
         REQUIRE(d, o->kept_groups >= 1 && o->kept_groups <= o->groups, "it cannot keep %d of %d groups",
                 o->kept_groups, o->groups) &&
         REQUIRE(d, o->group_best >= 1 && o->group_best <= 2 && o->group_best <= experts / o->groups,
                 "groups of %" PRId64 " cannot go by their best %d", experts / o->groups, o->group_best);
}

squall_value *squall_route(squall_graph *graph, const char *name, squall_value *logits,
                           const squall_route_options *options) {
  squall_route_options o;
  SQ_STRUCT_READ(&o, options);
  if (o.groups == 0) o.groups = 1;
  if (o.kept_groups == 0) o.kept_groups = o.groups;
  if (o.group_best == 0) o.group_best = 1;
  if (o.scale == 0) o.scale = 1;
  draft d = {graph, {.kind = SQ_ROUTE, INPUTS(logits, o.bias, o.scales), .route = o}};
  d.task.route.bias = d.task.route.scales = NULL; // inputs
  const int64_t experts = squall_columns(logits);
  const bool ok =
      begin(&d, name) && is_float(&d, "logits", logits) &&
      REQUIRE(&d, experts <= SQ_MAX_MATRICES, "%" PRId64 " experts pass the limit of %d", experts, SQ_MAX_MATRICES) &&
      is_optional_vector(&d, "bias", o.bias, experts) && is_optional_vector(&d, "scales", o.scales, experts) &&
      has_groups(&d, &o, experts) &&
      REQUIRE(&d, o.count >= 1 && o.count <= SQ_MAX_CHOICES && o.count <= experts / o.groups * o.kept_groups,
              "it cannot choose %d of %" PRId64 " experts", o.count, experts / o.groups * o.kept_groups) &&
      REQUIRE(&d, isfinite(o.scale), "its scale is %g", o.scale) &&
      REQUIRE(&d, o.margin >= 0 && isfinite(o.margin), "its margin is %g", o.margin) &&
      REQUIRE(&d, o.margin == 0 || (!o.sigmoid && !o.bias && o.groups == 1), "a margin goes with a plain softmax only");
  return ok ? finish(&d, logits, SQUALL_F32, 2 * (int64_t)o.count) : NULL;
}

static bool is_twin(draft *d, const squall_value *second, const sq_buffer *first) {
  return is_stack(d, second) && has_columns(d, second, first->columns) &&
         REQUIRE(d, second->buffer->rows == first->rows && second->buffer->matrices == first->matrices,
                 "%s and %s must have one shape", first->name, second->buffer->name);
}

// Kernels number the products of all rows together in 32 bits, and likewise the bytes of a few rows of a matrix.
static bool has_countable_products(draft *d, const squall_value *x) {
  enum { MAX_COLUMNS = 1 << 22 };
  const int64_t rows = x->buffer->rows, choices = sq_choice_count(&d->task), columns = d->task.inputs[1]->columns;
  return REQUIRE(d, columns <= MAX_COLUMNS, "matrices of %" PRId64 " columns pass the limit of %d", columns,
                 MAX_COLUMNS) &&
         REQUIRE(d, rows * choices <= SQ_MAX_DIMENSION,
                 "%" PRId64 " rows of %" PRId64 " products each pass the limit of %d in all", rows, choices,
                 SQ_MAX_DIMENSION);
}

squall_value *squall_matmul_experts(squall_graph *graph, const char *name, squall_value *x,
                                    const squall_experts_options *options) {
  squall_experts_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph, {.kind = SQ_EXPERTS, INPUTS(x, o.weight, o.second, o.routes, o.bias)}};
  if (!begin(&d, name) || !is_float(&d, "input", x) || !is_stack(&d, o.weight) || !is_float(&d, "routes", o.routes))
    return NULL;
  const sq_buffer *stack = o.weight->buffer;
  const int64_t choices = sq_choice_count(&d.task), stacks = (int64_t)sq_weight_count(&d.task);
  const bool ok =
      divides(&d, o.routes, "pairs", 2) && has_rows_of(&d, o.routes, x) &&
      REQUIRE(&d, choices <= SQ_MAX_CHOICES, "%" PRId64 " choices pass the limit of %d", choices, SQ_MAX_CHOICES) &&
      has_countable_products(&d, x) && (x->columns == choices * stack->columns || has_columns(&d, x, stack->columns)) &&
      (!o.second || is_twin(&d, o.second, stack)) && is_optional_vector(&d, "bias", o.bias, stacks * stack->rows);
  return ok ? finish(&d, x, SQUALL_F32, stacks * choices * sq_matrix_rows(stack)) : NULL;
}

squall_value *squall_matmul_heads(squall_graph *graph, const char *name, squall_value *x, squall_value *stack) {
  draft d = {graph, {.kind = SQ_EXPERTS, INPUTS(x, stack, NULL, NULL, NULL)}};
  const bool ok =
      begin(&d, name) && is_float(&d, "input", x) && is_stack(&d, stack) && has_countable_products(&d, x) &&
      REQUIRE(&d, x->columns % stack->buffer->matrices == 0 && x->columns / stack->buffer->matrices >= stack->columns,
              "the %" PRId64 " columns of %s are not %" PRId64 " heads of at least %" PRId64, x->columns,
              x->buffer->name, stack->buffer->matrices, stack->columns);
  return ok ? finish(&d, x, SQUALL_F32, stack->buffer->rows) : NULL;
}
