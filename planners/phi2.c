// Phi-1 to Phi-2: attention and the feed-forward network side by side, partial rope, and a bias everywhere.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const squall_qkv_layout qkv = squall_tensor_exists(p, "attn_qkv.weight") ? SQUALL_QKV_STACKED : SQUALL_QKV_SEPARATE;
  const squall_norm_kind qk_norm = squall_key_flag(p, "qk_layernorm", false) ? SQUALL_LAYER_NORM : SQUALL_NO_NORM;

  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  squall_value *attended =
      squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = qkv, .qkv_bias = SQUALL_REQUIRED, .qk_norm = qk_norm,
                                                  .rope = SQUALL_ROPE_HALVES, .output_bias = SQUALL_REQUIRED));
  x = squall_residual(p, "attn_residual", x, attended);

  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_GELU_TANH, .ungated = true, .bias = SQUALL_REQUIRED));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, squall_layer_norm(p, "output_norm", x), SQUALL_REQUIRED);
}

static const squall_alias tensors[] = {
    {"attn_q_norm", "model.layers.*.self_attn.q_layernorm"},
    {"attn_k_norm", "model.layers.*.self_attn.k_layernorm"},
    {"attn_output", "model.layers.*.self_attn.dense"},
    {"ffn_up", "model.layers.*.mlp.fc1"},
    {"ffn_down", "model.layers.*.mlp.fc2"},
    {"output_norm", "model.final_layernorm"},
    {0},
};

static const squall_shape shapes[] = {
    {"phi2", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
             "attention.head_count=4 rope.dimension_count=10 attention.layer_norm_epsilon=1e-5"},
    {0},
};

const squall_planner_descriptor sq_phi2_planner = {
    .struct_size = sizeof sq_phi2_planner,
    .architecture = "phi2",
    .description = "Phi-1, Phi-1.5, Phi-2",
    .plan = plan,
    .model_types = (const char *const[]){"phi", NULL},
    .tensors = tensors,
    .shapes = shapes,
    .defaults = "rope.dimension_fraction=0.5 attention.layer_norm_epsilon=1e-5",
};
