// BLOOM: GPT-2's layer with ALiBi in place of learned positions, and a norm on the embedding.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .no_rope = true, .alibi = 8,
                                                  .qkv_bias = SQUALL_REQUIRED, .output_bias = SQUALL_REQUIRED));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_layer_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_GELU_TANH, .ungated = true, .bias = SQUALL_REQUIRED));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_require_flag(p, "apply_residual_connection_post_layernorm", false);
  squall_value *x = squall_layers(p, squall_layer_norm(p, "token_embd_norm", squall_embedding(p)), layer);
  return squall_logits(p, squall_layer_norm(p, "output_norm", x), SQUALL_ABSENT);
}

static const squall_alias keys[] = {
    {"block_count", "n_layer"},
    {"context_length", "seq_length"},
    {"embedding_length", "n_embed"},
    {"attention.head_count", "n_head"},
    {"attention.layer_norm_epsilon", "layer_norm_epsilon"},
    {0},
};

static const squall_alias tensors[] = {
    {"token_embd", "transformer.word_embeddings"},
    {"token_embd_norm", "transformer.word_embeddings_layernorm"},
    {"attn_norm", "transformer.h.*.input_layernorm"},
    {"attn_qkv", "transformer.h.*.self_attention.query_key_value", {SQUALL_REGROUP_QKV}},
    {"attn_output", "transformer.h.*.self_attention.dense"},
    {"ffn_norm", "transformer.h.*.post_attention_layernorm"},
    {"ffn_up", "transformer.h.*.mlp.dense_h_to_4h"},
    {"ffn_down", "transformer.h.*.mlp.dense_4h_to_h"},
    {"output_norm", "transformer.ln_f"},
    {0},
};

static const squall_shape shapes[] = {
    {"bloom", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
              "attention.head_count=6 attention.layer_norm_epsilon=1e-5"},
    {0},
};

const squall_planner_descriptor sq_bloom_planner = {
    .struct_size = sizeof sq_bloom_planner,
    .architecture = "bloom",
    .description = "BLOOM, BLOOMZ",
    .plan = plan,
    .model_types = (const char *const[]){"bloom", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = shapes,
    .defaults = "context_length=2048 attention.layer_norm_epsilon=1e-5",
};
