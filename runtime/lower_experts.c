// Lowering what is particular to stacks of matrices: routing, and sorting a prompt's choices by expert.
#include "runtime/lowering.h"

#include "runtime/panels.h"

_Static_assert((int)SQ_MOST_EXPERTS == SQ_MAX_MATRICES && (int)SQ_MOST_CHOICES == SQ_MAX_CHOICES,
               "kernels know the limits");

#define SET_ROUTER(arguments, task)                                                                                    \
  do {                                                                                                                 \
    (arguments).logits = sq_operand_of((task)->inputs[0]);                                                             \
    (arguments).logits_stride = sq_stride_of((task)->inputs[0]);                                                       \
    (arguments).candidates = (int)(task)->inputs[0]->columns;                                                          \
    (arguments).choice_bias = sq_operand_of((task)->inputs[1]);                                                        \
    (arguments).has_choice_bias = (task)->inputs[1] != NULL;                                                           \
    (arguments).expert_scales = sq_operand_of((task)->inputs[2]);                                                      \
    (arguments).has_expert_scales = (task)->inputs[2] != NULL;                                                         \
    (arguments).new_routes = sq_operand_of((task)->output);                                                            \
    (arguments).route_margin = (task)->route.margin;                                                                   \
    (arguments).sigmoid = (task)->route.sigmoid;                                                                       \
    (arguments).expert_groups = (task)->route.groups;                                                                  \
    (arguments).kept_groups = (task)->route.kept_groups;                                                               \
    (arguments).group_best = (task)->route.group_best;                                                                 \
    (arguments).normalizes = (task)->route.normalize;                                                                  \
    (arguments).route_scale = (task)->route.scale;                                                                     \
  } while (0)

void sq_lower_route(sq_lowering *l) {
  sq_route_arguments a = {.choices = l->step->main->route.count};
  SET_ROUTER(a, l->step->main);
  sq_emit_kernel(l, (sq_launch){.kernel = SQ_KERNEL_route}, &a);
}

static int padded_panels_bytes(sq_operand weights) {
  return (int)(SQ_ROW_PADDING / SQ_PANEL_ROWS * sq_panel_bytes(weights.buffer));
}

void sq_set_stack(const sq_lowering *l, sq_product_arguments *a, int piece, int64_t bias_column) {
  const sq_task *task = l->step->main;
  const squall_value *routes = task->inputs[SQ_EXPERTS_ROUTES], *bias = task->inputs[SQ_EXPERTS_BIAS];
  const sq_buffer *stack = a->weights0.buffer;
  const int64_t rows = sq_matrix_rows(stack);
  a->stacking = SQ_IN_TURN;
  a->choices = (int)sq_choice_count(task);
  a->experts = (int)stack->matrices;
  a->routes = sq_operand_of(routes);
  a->has_routes = routes != NULL;
  a->routes_stride = sq_stride_of(routes);
  a->finds_routes = l->step->route != NULL;
  if (a->finds_routes) SET_ROUTER(*a, l->step->route);
  a->mixes = l->step->mix != NULL;

  a->x_stride = sq_stride_of(task->inputs[0]);
  a->x_step = (int)sq_choice_step(task);
  a->out_step = a->mixes ? 0 : (int)rows;
  a->has_bias = bias != NULL;
  if (bias) {
    a->bias = sq_operand_of(bias);
    a->bias.offset += (size_t)bias_column * sizeof(float);
    a->bias_step = (int)(bias->columns / stack->matrices);
  }

  // The pieces of a lone matrix are rows, and not experts.
  const int piece_experts = stack->matrices > 1 ? (int)(sq_piece_rows(l->target, stack) / rows) : 0;
  a->first_expert = piece * piece_experts;
  a->piece_experts = (int)sq_max(sq_min(piece_experts, a->experts - a->first_expert), 1);
  a->panels_bytes0 = padded_panels_bytes(a->weights0);
  a->panels_bytes1 = padded_panels_bytes(a->weights1);
}

void sq_emit_sort(sq_lowering *l, sq_product_arguments *a, int tile_tokens, int block_tokens, int64_t capacity) {
  const int count = (int)capacity * a->choices;
  a->stacking = SQ_SORTED;
  a->slots =
      sq_workspace(l, (int64_t)sq_most_groups(count, tile_tokens, a->experts) * tile_tokens * (int64_t)sizeof(int));
  a->blocks = sq_workspace(l, (int64_t)sq_most_groups(count, block_tokens, a->experts) * 3 * (int64_t)sizeof(int));
  sq_sort_arguments sort = {.routes = a->routes,
                            .slots = a->slots,
                            .blocks = a->blocks,
                            .has_routes = a->has_routes,
                            .routes_stride = a->routes_stride,
                            .experts = a->experts,
                            .choices = a->choices,
                            .tile_tokens = tile_tokens,
                            .block_tokens = block_tokens};
  sq_emit_kernel(
      l, (sq_launch){.kernel = SQ_KERNEL_sort, .group_rows = (int)capacity, .cost.row_bytes = 12.0 * a->choices},
      &sort);
}
