// The first OLMo: Llama with LayerNorms that have no weights, and in some models a clamp.
#include "planners/registry.h"

static squall_value *norm(squall_planner *p, const char *name, squall_value *x) {
  return squall_plain_norm(p, name, x, SQUALL_LAYER_NORM, 0);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_self_attention(
      p, norm(p, "attn_norm", x),
      SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .clamp = squall_key_real(p, "attention.clamp_kqv", 0),
                            .rope = SQUALL_ROPE_ADJACENT, .output_bias = SQUALL_OPTIONAL));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_ffn(p, norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_SILU));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, norm(p, "output_norm", x), SQUALL_ABSENT);
}

const squall_planner_descriptor sq_olmo_planner = {
    .struct_size = sizeof sq_olmo_planner,
    .architecture = "olmo",
    .description = "OLMo 1B and 7B",
    .plan = plan,
    .model_types = (const char *const[]){"olmo", NULL},
    .keys = (const squall_alias[]){{"attention.clamp_kqv", "clip_qkv"}, {0}},
    .tensors = sq_interleaved_tensors,
    .shapes = (const squall_shape[]){{"olmo", SQ_TINY_LAYER_NORM "attention.clamp_kqv=1.5 " SQ_TINY_QKV_BIASES}, {0}},
    .defaults = "attention.layer_norm_epsilon=1e-5",
};
