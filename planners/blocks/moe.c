// A mixture of experts. Its tasks come in the order that fuses into three launches, and two for a shared expert.
#include "planners/blocks/parts.h"

#include <stdlib.h>

enum { MOST_EXPERTS = 1024, MOST_CHOICES = 64 }; // that squall_route takes
enum { MOST_SHARED = 64 };
enum { SOFTMAX = 1, SIGMOID = 2, SOFTMAX_OF_CHOSEN = 3 }; // the values of expert_gating_func

// Experts of one shape, of which each token takes some.
typedef struct {
  const char *suffix; // of their tensors and tasks
  int32_t count, width;
  bool stacked; // a lone expert's tensors are plain matrices
  squall_presence bias;
  squall_activation activation;
  bool ungated;
} bank;

static void check_counts(squall_graph *g, int32_t experts, const squall_route_options *r) {
  if (experts > MOST_EXPERTS)
    squall_graph_fail(g, SQUALL_UNSUPPORTED, "expert_count is %d, and the limit is %d", experts, MOST_EXPERTS);
  else if (r->count > experts)
    squall_graph_fail(g, SQUALL_BAD_FILE, "expert_used_count is %d, which is more than expert_count, %d", r->count,
                      experts);
  else if (r->count > MOST_CHOICES || r->groups > MOST_CHOICES)
    squall_graph_fail(g, SQUALL_UNSUPPORTED, "expert_used_count is %d and expert_group_count %d; each may be up to %d",
                      r->count, r->groups, MOST_CHOICES);
  else if (experts % r->groups || experts / r->groups < r->group_best)
    squall_graph_fail(g, SQUALL_BAD_FILE,
                      "expert_group_count is %d, which does not divide expert_count, %d, into groups of %d or more",
                      r->groups, experts, r->group_best);
  else if (r->kept_groups > r->groups)
    squall_graph_fail(g, SQUALL_BAD_FILE, "expert_group_used_count is %d, which is more than expert_group_count, %d",
                      r->kept_groups, r->groups);
  else if (r->count > experts / r->groups * r->kept_groups)
    squall_graph_fail(g, SQUALL_BAD_FILE,
                      "expert_group_used_count is %d, which leaves fewer experts than expert_used_count, %d",
                      r->kept_groups, r->count);
}

static squall_value *for_each_expert(squall_planner *p, const char *name, const char *tensor, int32_t experts) {
  float *values;
  squall_value *vector = squall_constant(squall_planner_graph(p), name, experts, &values);
  if (vector) squall_tensor_vector(p, tensor, experts, values);
  return vector;
}

static squall_route_options read_routing(squall_planner *p, int32_t experts, const squall_router_options *o) {
  squall_graph *g = squall_planner_graph(p);
  const int32_t usual = o->sigmoid ? SIGMOID : SOFTMAX, stated = squall_key_count(p, "expert_gating_func", usual);
  const int32_t function = stated ? stated : usual;
  if (function > SOFTMAX_OF_CHOSEN)
    squall_graph_fail(g, SQUALL_UNSUPPORTED, "expert_gating_func is %d, and only 1 to 3 are supported", function);
  squall_route_options r = {sizeof r, .count = squall_key_size(p, "expert_used_count", 0), .groups = 1,
                            .kept_groups = 1, .group_best = 1};
  r.sigmoid = function == SIGMOID;
  r.normalize = o->normalize || function == SOFTMAX_OF_CHOSEN;
  r.margin = o->margin;
  r.scale = squall_key_real(p, "expert_weights_scale", 1);

  const bool biased = sq_is_present(p, "exp_probs_b.bias", o->selection_bias);
  const int32_t groups = o->grouped ? squall_key_count(p, "expert_group_count", 0) : 0;
  if (groups > 1) {
    r.groups = groups;
    r.kept_groups = squall_key_size(p, "expert_group_used_count", 0);
    r.group_best = r.sigmoid || biased ? 2 : 1; // as in DeepSeek V3, and V2
  }
  check_counts(g, experts, &r);

  if (biased) r.bias = for_each_expert(p, "ffn_routes.bias", "exp_probs_b.bias", experts);
  if (sq_is_present(p, "ffn_down_exps.scale", o->expert_scales))
    r.scales = for_each_expert(p, "ffn_routes.scales", "ffn_down_exps.scale", experts);
  return r;
}

// If `shared_logit` is given, the same product also makes the logit of a shared expert's gate.
static squall_value *route(squall_planner *p, squall_value *x, const squall_router_options *o,
                           squall_value **shared_logit) {
  squall_graph *g = squall_planner_graph(p);
  const int32_t count = squall_key_size(p, "expert_count", 0);
  const squall_route_options routing = read_routing(p, count, o);
  const sq_part routers[] = {{"ffn_gate_inp", count}, {"ffn_gate_inp_shexp", 1}};
  squall_value *logits = sq_linears(p, "ffn_router", x, routers, shared_logit ? 2 : 1, o->bias);
  if (shared_logit) *shared_logit = squall_slice(g, logits, count, 1);
  return squall_route(g, "ffn_routes", squall_slice(g, logits, 0, count), &routing);
}

squall_value *squall_router(squall_planner *planner, squall_value *x, const squall_router_options *options) {
  squall_router_options o = {0};
  READ_OPTIONS(&o, options);
  return route(planner, x, &o, NULL);
}

static squall_value *matrices(squall_planner *p, const bank *b, const char *stem, int64_t rows, int64_t columns) {
  const char *name = SUFFIXED(SUFFIXED(stem, b->suffix), ".weight");
  return b->stacked ? squall_tensor_matrices(p, name, b->count, rows, columns)
                    : squall_tensor_matrix(p, name, rows, columns);
}

// For each expert, the `size` biases of each stem in turn. NULL if there are none.
static squall_value *biases(squall_planner *p, const bank *b, const char *task, const char *const *stems, int64_t count,
                            int64_t size) {
  if (!sq_is_present(p, SUFFIXED(SUFFIXED(stems[0], b->suffix), ".bias"), b->bias)) return NULL;
  squall_graph *g = squall_planner_graph(p);
  float *values;
  squall_value *all = squall_constant(g, SUFFIXED(task, ".bias"), b->count * count * size, &values);
  float *stored = all ? malloc((size_t)(b->count * size) * sizeof *stored) : NULL;
  if (!stored) return squall_graph_fail(g, SQUALL_OUT_OF_MEMORY, "out of memory");
  for (int64_t i = 0; i < count; i++) {
    squall_tensor_vectors(p, SUFFIXED(SUFFIXED(stems[i], b->suffix), ".bias"), b->count, size, stored);
    for (int64_t expert = 0; expert < b->count; expert++)
      memcpy(values + (expert * count + i) * size, stored + expert * size, (size_t)size * sizeof *stored);
  }
  free(stored);
  return all;
}

// x times the chosen matrices of one stem, or of two.
static squall_value *product(squall_planner *p, const bank *b, const char *task, squall_value *x, squall_value *routes,
                             const char *const stems[2], int64_t rows, int64_t columns) {
  const char *name = SUFFIXED(task, b->suffix);
  squall_experts_options options = {sizeof options, routes, matrices(p, b, stems[0], rows, columns)};
  if (stems[1]) options.second = matrices(p, b, stems[1], rows, columns);
  options.bias = biases(p, b, name, stems, stems[1] ? 2 : 1, rows);
  return squall_matmul_experts(squall_planner_graph(p), name, x, &options);
}

// What each chosen expert makes of x, side by side. x has `outer` columns, or that many for each choice.
static squall_value *consult(squall_planner *p, const bank *b, squall_value *x, squall_value *routes, int64_t outer) {
  static const char *const gate_up[] = {"ffn_gate", "ffn_up"}, *const up[] = {"ffn_up", NULL},
                           *const down[] = {"ffn_down", NULL};
  squall_graph *g = squall_planner_graph(p);
  const int64_t inner = squall_columns(routes) / 2 * b->width;
  squall_value *h =
      product(p, b, b->ungated ? "ffn_up" : "ffn_gate_up", x, routes, b->ungated ? up : gate_up, b->width, outer);
  if (b->ungated)
    h = squall_activate(g, SUFFIXED("ffn_activation", b->suffix), h, b->activation);
  else
    h = squall_glu(g, SUFFIXED("ffn_glu", b->suffix), squall_slice(g, h, 0, inner), squall_slice(g, h, inner, inner),
                   b->activation);
  return product(p, b, "ffn_down", h, routes, down, outer, b->width);
}

static squall_value *weigh_outputs(squall_planner *p, const bank *b, squall_value *x, squall_value *routes) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t choices = squall_columns(routes) / 2;
  squall_value *each = consult(p, b, x, routes, squall_columns(x));
  return squall_mix(g, SUFFIXED("ffn_mix", b->suffix), each, squall_slice(g, routes, 0, choices), choices);
}

static squall_value *weigh_inputs(squall_planner *p, const bank *b, squall_value *x, squall_value *routes) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t choices = squall_columns(routes) / 2;
  squall_value *copies = squall_mix(g, SUFFIXED("ffn_weighed", b->suffix), x, squall_slice(g, routes, 0, choices), 1);
  squall_value *each = consult(p, b, copies, routes, squall_columns(x));
  if (choices == 1) return each;
  const char *name = SUFFIXED("ffn_mix", b->suffix);
  float *values;
  squall_value *ones = squall_constant(g, SUFFIXED(name, ".weight"), choices, &values);
  for (int64_t i = 0; ones && i < choices; i++) values[i] = 1;
  return squall_mix(g, name, each, ones, choices);
}

squall_value *squall_routed_ffn(squall_planner *planner, squall_value *x, const squall_routed_ffn_options *options) {
  squall_routed_ffn_options o = {0};
  READ_OPTIONS(&o, options);
  bank b = {o.suffix, o.count, o.width, true, o.bias, sq_choose_activation(planner, o.activation), o.ungated};
  if (!o.suffix) {
    b.suffix = "_exps";
    b.count = squall_key_size(planner, "expert_count", 0);
    b.width = squall_key_size(planner, "expert_feed_forward_length", o.width);
  }
  return (o.weighs_inputs ? weigh_inputs : weigh_outputs)(planner, &b, x, o.routes);
}

// A gated expert is a mixture of one, whose weight is the sigmoid of its logit.
static squall_value *shared_expert(squall_planner *p, squall_value *x, squall_value *logit,
                                   const squall_moe_options *o) {
  if (!logit)
    return squall_ffn(p, x, SQUALL_FFN(.activation = o->activation, .width = o->shared_width, .suffix = "_shexp"));
  squall_value *routes =
      squall_route(squall_planner_graph(p), "ffn_routes_shexp", logit, SQUALL_ROUTE(.count = 1, .sigmoid = true));
  const bank lone = {"_shexp", 1, o->shared_width, .activation = sq_choose_activation(p, o->activation)};
  return weigh_outputs(p, &lone, x, routes);
}

static int32_t counted_shared_width(squall_planner *p) {
  const int32_t count = squall_key_count(p, "expert_shared_count", 0);
  if (count <= MOST_SHARED)
    return squall_key_count(p, "expert_shared_feed_forward_length",
                            count * squall_key_size(p, "expert_feed_forward_length", 0));
  squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "expert_shared_count is %d; the limit is %d", count,
                    MOST_SHARED);
  return 0;
}

squall_value *squall_moe(squall_planner *planner, squall_value *x, const squall_moe_options *options) {
  squall_moe_options o = {0};
  READ_OPTIONS(&o, options);
  squall_graph *g = squall_planner_graph(planner);
  if (o.shared && !o.shared_width) o.shared_width = counted_shared_width(planner);
  squall_value *shared_logit = NULL;
  squall_value *routes = route(planner, x,
                               SQUALL_ROUTER(.bias = o.bias, .sigmoid = o.sigmoid, .selection_bias = o.selection_bias,
                                             .grouped = o.grouped, .normalize = o.normalize),
                               o.shared_width && o.shared_gate ? &shared_logit : NULL);
  squall_value *sum = squall_routed_ffn(
      planner, x, SQUALL_ROUTED_FFN(.routes = routes, .activation = o.activation, .bias = o.bias, .width = o.width));
  if (o.residual) sum = squall_add(g, o.shared_width ? "ffn_residual_exps" : "ffn_residual", o.residual, sum);
  if (!o.shared_width) return sum;
  return squall_add(g, o.residual ? "ffn_residual" : "ffn_sum", sum, shared_expert(planner, x, shared_logit, &o));
}

bool squall_layer_is_sparse(squall_planner *planner) {
  const char *type = squall_key_text(planner, "mlp_layer_types", NULL);
  if (type) return strcmp(type, "dense") != 0;
  const int32_t layer = squall_planner_layer(planner), step = squall_key_count(planner, "interleave_moe_layer_step", 1);
  return layer >= squall_key_count(planner, "leading_dense_block_count", 0) && step && (layer + 1) % step == 0;
}

squall_value *squall_moe_or_ffn(squall_planner *planner, squall_value *x, const squall_moe_options *options) {
  if (squall_layer_is_sparse(planner)) return squall_moe(planner, x, options);
  squall_moe_options o = {0};
  READ_OPTIONS(&o, options);
  x = squall_ffn(planner, x, SQUALL_FFN(.activation = o.activation));
  return o.residual ? squall_residual(planner, "ffn_residual", o.residual, x) : x;
}

squall_value *squall_moe_layer(squall_planner *planner, squall_value *x, const squall_self_attention_options *attention,
                               const squall_moe_options *moe) {
  squall_moe_options o = {0};
  READ_OPTIONS(&o, moe);
  o.struct_size = sizeof o;
  squall_value *h = squall_self_attention(planner, squall_rms_norm(planner, "attn_norm", x), attention);
  o.residual = squall_residual(planner, "attn_residual", x, h);
  return squall_moe_or_ffn(planner, squall_rms_norm(planner, "ffn_norm", o.residual), &o);
}
