// GroveMoE: Qwen3's mixture, whose result also goes through one small expert for each group of the large ones.
#include "planners/registry.h"

// The routes to the groups of the chosen experts. A number's fraction is dropped, and must not fall short by rounding.
static squall_value *group_routes(squall_planner *p, squall_value *routes, int32_t group_size) {
  squall_graph *g = squall_planner_graph(p);
  const float scale = squall_key_real(p, "expert_group_scale", 0.05F);
  float *factors;
  squall_value *row = squall_constant(g, "ffn_routes_chexps.factors", squall_columns(routes), &factors);
  for (int64_t i = 0; i < squall_columns(row); i++)
    factors[i] = 2 * i < squall_columns(row) ? scale : 1.00001F / (float)group_size;
  return squall_multiply(g, "ffn_routes_chexps", routes, row);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t count = squall_key_size(p, "expert_count", 0), group_size = squall_key_size(p, "experts_per_group", 0);
  if (count % group_size || count / group_size < squall_key_size(p, "expert_used_count", 0))
    return squall_graph_fail(
        squall_planner_graph(p), SQUALL_BAD_FILE,
        "experts_per_group is %d, which must divide expert_count into at least expert_used_count groups", group_size);
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h, SQUALL_SELF_ATTENTION(.qk_norm = SQUALL_RMS_NORM, .rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  squall_value *routes = squall_router(p, h, SQUALL_ROUTER(.normalize = true));
  h = squall_routed_ffn(p, h, SQUALL_ROUTED_FFN(.routes = routes, .activation = SQUALL_SILU));
  x = squall_residual(p, "ffn_residual_exps", x, h);

  const int32_t width =
      squall_key_size(p, "expert_chunk_feed_forward_length", squall_key_count(p, "attention.key_length", 0));
  h = squall_routed_ffn(p, h,
                        SQUALL_ROUTED_FFN(.routes = group_routes(p, routes, group_size), .activation = SQUALL_SILU,
                                          .suffix = "_chexps", .count = count / group_size, .width = width));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

// llama.cpp weighs a group by the expert that has its number, so it agrees only with one choice, or groups of one.
const squall_planner_descriptor sq_grovemoe_planner = {
    .struct_size = sizeof sq_grovemoe_planner,
    .architecture = "grovemoe",
    .description = "GroveMoE",
    .plan = plan,
    .shapes = (const squall_shape[]){{"grovemoe", SQ_TINY_EXPERTS
                                      "expert_count=12 expert_used_count=1 experts_per_group=3 expert_group_scale=2.0 "
                                      "expert_feed_forward_length=64 expert_chunk_feed_forward_length=32"},
                                     {0}},
};
