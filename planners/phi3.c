// Phi-3 and Phi-4: Llama with fused weights, and LongRoPE in the models for long contexts.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .rope = SQUALL_ROPE_HALVES,
                                                  .rope_long_factors = SQUALL_OPTIONAL,
                                                  .window = squall_key_count(p, "attention.sliding_window", 0)));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU, .gate_in_up = true));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"attn_qkv", "model.layers.*.self_attn.qkv_proj"},
    {"ffn_up", "model.layers.*.mlp.gate_up_proj"},
    {0},
};

static const squall_shape shapes[] = {
    {"phi3", "vocab_size=300 context_length=2048 block_count=2 embedding_length=96 feed_forward_length=160 "
             "attention.head_count=4 attention.head_count_kv=2 rope.scaling.original_context_length=64 "
             "attention.layer_norm_rms_epsilon=1e-5"},
    {0},
};

const squall_planner_descriptor sq_phi3_planner = {
    .struct_size = sizeof sq_phi3_planner,
    .architecture = "phi3",
    .description = "Phi-3, Phi-3.5, Phi-4",
    .plan = plan,
    .model_types = (const char *const[]){"phi3", NULL},
    .tensors = tensors,
    .shapes = shapes,
};
