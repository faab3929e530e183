// Phi-3.5-MoE. The original has LayerNorm and weighs its experts by SparseMixer (Liu et al., 2024). llama.cpp's files
// record neither, and stand for RMS norms with biases and a softmax over the chosen. router_jitter_noise tells them
// apart.
#include "planners/registry.h"

#include <math.h>
#include <stdio.h>

static bool is_original(squall_planner *p) {
  return squall_planner_reads_hugging_face(p) || squall_key_holds(p, "router_jitter_noise");
}

static squall_value *vector(squall_planner *p, const char *stem, const char *suffix, int64_t size) {
  char name[64];
  snprintf(name, sizeof name, "%s.%s", stem, suffix);
  float *values;
  squall_value *row = squall_constant(squall_planner_graph(p), name, size, &values);
  squall_tensor_vector(p, name, size, values);
  return row;
}

static squall_value *norm(squall_planner *p, const char *name, squall_value *x) {
  squall_norm_options options = {sizeof options, .centered = is_original(p),
                                 .epsilon = squall_key_real(p, "attention.layer_norm_rms_epsilon", NAN)};
  options.weight = vector(p, name, "weight", squall_columns(x));
  options.bias = vector(p, name, "bias", squall_columns(x));
  return squall_norm(squall_planner_graph(p), name, x, &options);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h =
      squall_self_attention(p, norm(p, "attn_norm", x),
                            SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_HALVES,
                                                  .rope_long_factors = SQUALL_OPTIONAL,
                                                  .window = squall_key_count(p, "attention.sliding_window", 0),
                                                  .output_bias = SQUALL_OPTIONAL));
  x = squall_residual(p, "attn_residual", x, h);

  h = norm(p, "ffn_norm", x);
  const float margin = is_original(p) ? fmaxf(2 * squall_key_real(p, "router_jitter_noise", 0.01F), 1e-30F) : 0;
  squall_value *routes = squall_router(p, h, SQUALL_ROUTER(.normalize = !is_original(p), .margin = margin));
  h = squall_routed_ffn(p, h,
                        SQUALL_ROUTED_FFN(.routes = routes, .activation = SQUALL_SILU,
                                          .width = squall_key_size(p, "feed_forward_length", 0)));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  if (squall_key_holds(p, "long_mscale") &&
      squall_key_real(p, "long_mscale", 1) != squall_key_real(p, "rope.longrope.magnitude", 1))
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "long_mscale must equal short_mscale");
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, norm(p, "output_norm", x), SQUALL_OPTIONAL);
}

static const squall_alias keys[] = {
    {"rope.longrope.magnitude", "rope_scaling.short_mscale"},
    {"rope.longrope.magnitude", "rope_parameters.short_mscale"},
    {"long_mscale", "rope_scaling.long_mscale"},
    {"long_mscale", "rope_parameters.long_mscale"},
    {0},
};

const squall_planner_descriptor sq_phimoe_planner = {
    .struct_size = sizeof sq_phimoe_planner,
    .architecture = "phimoe",
    .description = "Phi-3.5-MoE",
    .plan = plan,
    .model_types = (const char *const[]){"phimoe", NULL},
    .shapes =
        (const squall_shape[]){
            {"phimoe", SQ_TINY_EXPERTS
             "context_length=2048 rope.scaling.original_context_length=64 feed_forward_length=64 expert_used_count=2"},
            {0}},
    .keys = keys,
    .tensors = (const squall_alias[]){SQ_MIXTRAL_EXPERTS, {0}},
};
