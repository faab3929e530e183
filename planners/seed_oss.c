// Seed-OSS: Qwen2, but for the name of its second norm.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_self_attention(
      p, squall_rms_norm(p, "attn_norm", x),
      SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_HALVES, .output_bias = SQUALL_OPTIONAL));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "post_attention_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_seed_oss_planner = {
    .struct_size = sizeof sq_seed_oss_planner,
    .architecture = "seed_oss",
    .description = "Seed-OSS",
    .plan = plan,
    .model_types = (const char *const[]){"seed_oss", NULL},
    .tensors = (const squall_alias[]){{"post_attention_norm", "model.layers.*.post_attention_layernorm"}, {0}},
    .shapes =
        (const squall_shape[]){
            {"seed_oss", SQ_TINY_RMS "attention.key_length=24 attention.value_length=24 " SQ_TINY_QKV_BIASES}, {0}},
};
