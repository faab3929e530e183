// The first Qwen: Qwen2 with its queries, keys and values in one tensor.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(
      p, h, SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .qkv_bias = SQUALL_REQUIRED, .rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, h);

  // Its feed_forward_length counts the gate too.
  h = squall_rms_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h,
                 SQUALL_FFN(.activation = SQUALL_SILU, .width = squall_key_size(p, "feed_forward_length", 0) / 2));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_shape shapes[] = {
    {"qwen", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=320 "
             "attention.head_count=4 rope.freq_base=5000.0 attention.layer_norm_rms_epsilon=1e-6"},
    {0},
};

const squall_planner_descriptor sq_qwen_planner = {
    .struct_size = sizeof sq_qwen_planner,
    .architecture = "qwen",
    .description = "The first Qwen",
    .plan = plan,
    .shapes = shapes,
};
