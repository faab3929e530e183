// MPT: LayerNorm, GELU and ALiBi. Its relatives add biases, a clamp, norms of queries and keys, or learned positions.
#include "planners/registry.h"

#include <string.h>

// 0 for none.
static float bound(squall_planner *p, const char *key, float fallback) {
  const float value = squall_key_real(p, key, fallback);
  if (value < 0)
    squall_graph_fail(squall_planner_graph(p), SQUALL_BAD_FILE, "the key %s is %g, and cannot be negative", key, value);
  return value;
}

static float alibi(squall_planner *p) {
  if (!squall_key_flag(p, "attn_config.alibi", true)) return 0;
  return bound(p, "attention.max_alibi_bias", squall_planner_reads_hugging_face(p) ? 8 : 0);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const bool normed = squall_key_flag(p, "attn_config.qk_ln", false) || squall_tensor_exists(p, "attn_q_norm.weight");
  const squall_norm_kind qk_norm = normed ? SQUALL_LAYER_NORM : SQUALL_NO_NORM;

  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .qkv_bias = SQUALL_OPTIONAL,
                                                  .clamp = bound(p, "attention.clamp_kqv", 0), .qk_norm = qk_norm,
                                                  .qk_norm_span = SQUALL_QK_NORM_WHOLE, .no_rope = true,
                                                  .alibi = alibi(p), .scale = bound(p, "attention.scale", 0),
                                                  .output_bias = SQUALL_OPTIONAL));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_layer_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h,
                 SQUALL_FFN(.activation = SQUALL_GELU, .ungated = true, .bias = SQUALL_OPTIONAL,
                            .activation_scales = SQUALL_OPTIONAL));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_require_flag(p, "attn_config.prefix_lm", false);
  squall_require_flag(p, "attn_config.rope", false);
  if (squall_key_real(p, "logit_scale", 1) != 1 || strstr(squall_key_text(p, "norm_type", ""), "rms"))
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED,
                             "MPT with a logit_scale, or with an RMS norm_type, is not supported");

  // A configuration's learned_pos_emb counts only without ALiBi.
  const bool learned = squall_key_flag(p, "learned_pos_emb", false) && !squall_key_flag(p, "attn_config.alibi", true);
  squall_value *x = squall_embedding(p);
  if (learned || squall_tensor_exists(p, "position_embd.weight")) x = squall_learned_positions(p, x);
  x = squall_layers(p, x, layer);
  return squall_logits(p, squall_layer_norm(p, "output_norm", x), SQUALL_ABSENT);
}

static const squall_alias keys[] = {
    {"block_count", "n_layers"},
    {"context_length", "max_seq_len"},
    {"embedding_length", "d_model"},
    {"attention.head_count", "n_heads"},
    {"attention.head_count_kv", "attn_config.kv_n_heads"},
    {"attention.clamp_kqv", "attn_config.clip_qkv"},
    {"attention.max_alibi_bias", "attn_config.alibi_bias_max"},
    {"attention.scale", "attn_config.softmax_scale"},
    {"attention.layer_norm_epsilon", "layer_norm_epsilon"},
    {0},
};

static const squall_alias tensors[] = {
    {"token_embd", "transformer.wte"},
    {"position_embd", "transformer.wpe"},
    {"attn_norm", "transformer.blocks.*.norm_1"},
    {"attn_qkv", "transformer.blocks.*.attn.Wqkv"},
    {"attn_q_norm", "transformer.blocks.*.attn.q_ln"},
    {"attn_k_norm", "transformer.blocks.*.attn.k_ln"},
    {"attn_output", "transformer.blocks.*.attn.out_proj"},
    {"ffn_norm", "transformer.blocks.*.norm_2"},
    {"ffn_up", "transformer.blocks.*.ffn.up_proj"},
    {"ffn.act", "transformer.blocks.*.ffn.act"},
    {"ffn_down", "transformer.blocks.*.ffn.down_proj"},
    {"output_norm", "transformer.norm_f"},
    {0},
};

static const squall_shape shapes[] = {
    {"mpt", "vocab_size=300 context_length=96 block_count=2 embedding_length=96 feed_forward_length=160 "
            "attention.head_count=6 attention.max_alibi_bias=8.0 attention.layer_norm_epsilon=1e-5"},
    {0},
};

const squall_planner_descriptor sq_mpt_planner = {
    .struct_size = sizeof sq_mpt_planner,
    .architecture = "mpt",
    .description = "MPT, Replit Code, SEA-LION",
    .plan = plan,
    .model_types = (const char *const[]){"mpt", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = shapes,
    .defaults = "attention.layer_norm_epsilon=1e-5",
};
