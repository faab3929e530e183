// Falcon: attention and the feed-forward network side by side, from one LayerNorm (7B) or from one each (40B).
#include "planners/registry.h"

// A Hugging Face configuration's num_kv_heads counts only in the newer form. 0 is one for each query head.
static int32_t key_heads(squall_planner *p) {
  if (squall_key_flag(p, "new_decoder_architecture", false)) return squall_key_count(p, "num_kv_heads", 0);
  return squall_key_flag(p, "multi_query", squall_planner_reads_hugging_face(p)) ? 1 : 0;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  squall_value *other = squall_tensor_exists(p, "attn_norm_2.weight") ? squall_layer_norm(p, "attn_norm_2", x) : h;
  const squall_presence bias = squall_key_flag(p, "bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;

  // GGUF's names mislead: of two norms, attn_norm is the feed-forward network's.
  other =
      squall_self_attention(p, other,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .key_heads = key_heads(p),
                                                  .rope = SQUALL_ROPE_HALVES, .qkv_bias = bias, .output_bias = bias));
  x = squall_residual(p, "attn_residual", x, other);

  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_GELU, .ungated = true, .bias = bias));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_require_flag(p, "alibi", false);
  squall_require_flag(p, "parallel_attn", true);
  return squall_decoder(p, layer, SQUALL_LAYER_NORM);
}

static const squall_alias keys[] = {
    {"feed_forward_length", "ffn_hidden_size"},
    {"attention.layer_norm_epsilon", "layer_norm_epsilon"},
    {"hidden_act", "activation"},
    {0},
};

static const squall_alias tensors[] = {
    {"token_embd", "transformer.word_embeddings"},
    {"attn_norm", "transformer.h.*.input_layernorm"},
    {"attn_norm", "transformer.h.*.ln_mlp"},
    {"attn_norm_2", "transformer.h.*.ln_attn"},
    {"attn_qkv", "transformer.h.*.self_attention.query_key_value", {SQUALL_REGROUP_QKV}},
    {"attn_output", "transformer.h.*.self_attention.dense"},
    {"ffn_up", "transformer.h.*.mlp.dense_h_to_4h"},
    {"ffn_down", "transformer.h.*.mlp.dense_4h_to_h"},
    {"output_norm", "transformer.ln_f"},
    {0},
};

static const squall_shape shapes[] = {
    {"falcon", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
               "attention.head_count=6 attention.head_count_kv=2 attention.layer_norm_epsilon=1e-5"},
    {0},
};

const squall_planner_descriptor sq_falcon_planner = {
    .struct_size = sizeof sq_falcon_planner,
    .architecture = "falcon",
    .description = "Falcon 7B, 11B, 40B and 180B",
    .plan = plan,
    .model_types = (const char *const[]){"falcon", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = shapes,
    .defaults = "context_length=2048 attention.layer_norm_epsilon=1e-5",
};
