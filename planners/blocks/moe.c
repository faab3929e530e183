// A mixture of experts. Its tasks come in the order that fuses into three launches, and two for a shared expert.
#include "planners/blocks/parts.h"

#include <stdlib.h>

enum { MOST_EXPERTS = 1024, MOST_CHOICES = 64 };          // that squall_route takes
enum { SOFTMAX = 1, SIGMOID = 2, SOFTMAX_OF_CHOSEN = 3 }; // the values of expert_gating_func

// Experts of one shape, of which each token takes some.
typedef struct {
  const char *suffix; // of their tensors and tasks
  int32_t count, width;
  bool stacked; // a lone expert's tensors are plain matrices
  squall_presence bias;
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

static squall_route_options read_routing(squall_planner *p, int32_t experts, const squall_moe_options *o) {
  squall_graph *g = squall_planner_graph(p);
  const int32_t usual = o->sigmoid ? SIGMOID : SOFTMAX, stated = squall_key_count(p, "expert_gating_func", usual);
  const int32_t function = stated ? stated : usual;
  if (function > SOFTMAX_OF_CHOSEN)
    squall_graph_fail(g, SQUALL_UNSUPPORTED, "expert_gating_func is %d, and only 1 to 3 are supported", function);
  squall_route_options r = {sizeof r, .count = squall_key_size(p, "expert_used_count", 0), .groups = 1,
                            .kept_groups = 1, .group_best = 1};
  r.sigmoid = function == SIGMOID;
  r.normalize = o->normalize || function == SOFTMAX_OF_CHOSEN;
  r.scale = squall_key_real(p, "expert_weights_scale", 1);

  const bool biased = sq_is_present(p, "exp_probs_b.bias", o->selection_bias);
  const int32_t groups = o->grouped ? squall_key_count(p, "expert_group_count", 0) : 0;
  if (groups > 1) {
    r.groups = groups;
    r.kept_groups = squall_key_size(p, "expert_group_used_count", 0);
    r.group_best = r.sigmoid || biased ? 2 : 1; // as in DeepSeek V3, and V2
  }
  check_counts(g, experts, &r);

  float *values;
  if (biased && (r.bias = squall_constant(g, "ffn_routes.bias", experts, &values)))
    squall_tensor_vector(p, "exp_probs_b.bias", experts, values);
  return r;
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

// The weighted sum of what each token's experts make of it.
static squall_value *consult(squall_planner *p, const bank *b, squall_value *x, squall_value *routes,
                             squall_activation activation) {
  static const char *const stems[] = {"ffn_gate", "ffn_up", "ffn_down"};
  squall_graph *g = squall_planner_graph(p);
  const int64_t outer = squall_columns(x), choices = squall_columns(routes) / 2, inner = choices * b->width;
  const char *gate_up = SUFFIXED("ffn_gate_up", b->suffix), *down = SUFFIXED("ffn_down", b->suffix);

  squall_experts_options in = {sizeof in, routes}, out = in;
  in.weight = matrices(p, b, stems[0], b->width, outer);
  in.second = matrices(p, b, stems[1], b->width, outer);
  out.weight = matrices(p, b, stems[2], outer, b->width);
  in.bias = biases(p, b, gate_up, stems, 2, b->width);
  out.bias = biases(p, b, down, stems + 2, 1, outer);

  squall_value *h = squall_matmul_experts(g, gate_up, x, &in);
  h = squall_glu(g, SUFFIXED("ffn_glu", b->suffix), squall_slice(g, h, 0, inner), squall_slice(g, h, inner, inner),
                 activation);
  h = squall_matmul_experts(g, down, h, &out);
  return squall_mix(g, SUFFIXED("ffn_mix", b->suffix), h, squall_slice(g, routes, 0, choices), choices);
}

// A gated expert is a mixture of one, whose weight is the sigmoid of its logit.
static squall_value *shared_expert(squall_planner *p, squall_value *x, squall_value *logit,
                                   const squall_moe_options *o) {
  if (!logit)
    return squall_ffn(p, x, SQUALL_FFN(.activation = o->activation, .width = o->shared_width, .suffix = "_shexp"));
  squall_value *route =
      squall_route(squall_planner_graph(p), "ffn_routes_shexp", logit, SQUALL_ROUTE(.count = 1, .sigmoid = true));
  return consult(p, &(bank){"_shexp", 1, o->shared_width}, x, route, o->activation);
}

squall_value *squall_moe(squall_planner *planner, squall_value *x, const squall_moe_options *options) {
  squall_moe_options o = {0};
  READ_OPTIONS(&o, options);
  squall_graph *g = squall_planner_graph(planner);
  const int32_t count = squall_key_size(planner, "expert_count", 0);
  const bank experts = {"_exps", count, squall_key_size(planner, "expert_feed_forward_length", o.width), true, o.bias};
  const squall_route_options routing = read_routing(planner, count, &o);
  o.activation = sq_choose_activation(planner, o.activation);

  const bool gated = o.shared_width && o.shared_gate;
  const sq_part routers[] = {{"ffn_gate_inp", count}, {"ffn_gate_inp_shexp", 1}};
  squall_value *logits = sq_linears(planner, "ffn_router", x, routers, gated ? 2 : 1, o.bias);
  squall_value *routes = squall_route(g, "ffn_routes", squall_slice(g, logits, 0, count), &routing);
  squall_value *sum = consult(planner, &experts, x, routes, o.activation);
  if (o.residual) sum = squall_add(g, o.shared_width ? "ffn_residual_exps" : "ffn_residual", o.residual, sum);
  if (!o.shared_width) return sum;
  squall_value *shared = shared_expert(planner, x, gated ? squall_slice(g, logits, count, 1) : NULL, &o);
  return squall_add(g, o.residual ? "ffn_residual" : "ffn_sum", sum, shared);
}
