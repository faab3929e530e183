// Arcee's AFMoE: gated attention, norms before and after each sublayer, and rope in the sliding layers only.
#include "planners/registry.h"

#include <math.h>

static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t window = squall_sliding_window(p, 4, squall_key_size(p, "attention.sliding_window", 0));
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qk_norm = SQUALL_RMS_NORM, .no_rope = !window,
                                                  .rope = SQUALL_ROPE_HALVES, .window = window,
                                                  .gate = SQUALL_OWN_GATE));
  x = squall_residual(p, "attn_residual", x, squall_rms_norm(p, "post_attention_norm", h));

  h = squall_rms_norm(p, "ffn_norm", x);
  h = squall_moe_or_ffn(
      p, h,
      SQUALL_MOE(.activation = SQUALL_SILU, .sigmoid = true, .selection_bias = SQUALL_REQUIRED,
                 .normalize = squall_key_flag(p, "expert_weights_norm", squall_planner_reads_hugging_face(p)),
                 .shared = true));
  return squall_residual(p, "ffn_residual", x, squall_rms_norm(p, "post_ffw_norm", h));
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_embedding(p);
  if (squall_key_flag(p, "mup_enabled", false))
    x = squall_scale(squall_planner_graph(p), "embedding_scaled", x, sqrtf((float)squall_columns(x)));
  return squall_logits(p, squall_rms_norm(p, "output_norm", squall_layers(p, x, layer)), SQUALL_ABSENT);
}

static const squall_alias keys[] = {
    {"attention.sliding_window_pattern", "global_attn_every_n_layers"},
    {"leading_dense_block_count", "num_dense_layers"},
    {"expert_shared_count", "num_shared_experts"},
    {"expert_weights_norm", "route_norm"},
    {"expert_weights_scale", "route_scale"},
    {0},
};

static const squall_alias tensors[] = {
    {"attn_gate", "model.layers.*.self_attn.gate_proj"},
    {"post_attention_norm", "model.layers.*.post_attention_layernorm"},
    {"ffn_norm", "model.layers.*.pre_mlp_layernorm"},
    {"post_ffw_norm", "model.layers.*.post_mlp_layernorm"},
    {"ffn_gate_inp", "model.layers.*.mlp.router.gate"},
    {"exp_probs_b.bias", "model.layers.*.mlp.expert_bias"},
    {0},
};

const squall_planner_descriptor sq_afmoe_planner = {
    .struct_size = sizeof sq_afmoe_planner,
    .architecture = "afmoe",
    .description = "Trinity Nano, Mini and Large",
    .plan = plan,
    .model_types = (const char *const[]){"afmoe", NULL},
    .shapes =
        (const squall_shape[]){
            {"afmoe", SQ_TINY_EXPERTS
             "block_count=4 leading_dense_block_count=1 attention.sliding_window=19 expert_feed_forward_length=32 "
             "expert_shared_count=2 expert_weights_norm=true expert_weights_scale=2.5"},
            {0}},
    .keys = keys,
    .tensors = tensors,
    .defaults = "mup_enabled=false",
    .gguf_defaults = "mup_enabled=true",
};
