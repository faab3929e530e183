// GPT-2: learned positions, LayerNorm, GELU, and a bias everywhere. StarCoder is the same with one key head.
#include "planners/registry.h"

#include <math.h>

// Only a Hugging Face configuration can ask for other than the usual scale.
static float score_scale(squall_planner *p, const squall_value *x) {
  const float head_size = (float)squall_columns(x) / (float)squall_key_size(p, "attention.head_count", 0);
  const float scale = squall_key_flag(p, "scale_attn_weights", true) ? 1 / sqrtf(head_size) : 1;
  return squall_key_flag(p, "scale_attn_by_inverse_layer_idx", false) ? scale / (float)(squall_planner_layer(p) + 1)
                                                                      : scale;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED,
                                                  .key_heads = squall_key_flag(p, "multi_query", false) ? 1 : 0,
                                                  .no_rope = true, .scale = score_scale(p, x),
                                                  .qkv_bias = SQUALL_REQUIRED, .output_bias = SQUALL_REQUIRED));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_layer_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_GELU_TANH, .ungated = true, .bias = SQUALL_REQUIRED));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layers(p, squall_learned_positions(p, squall_embedding(p)), layer);
  return squall_logits(p, squall_layer_norm(p, "output_norm", x), SQUALL_ABSENT);
}

static const squall_alias keys[] = {
    {"block_count", "n_layer"},
    {"context_length", "n_positions"},
    {"embedding_length", "n_embd"},
    {"feed_forward_length", "n_inner"},
    {"attention.head_count", "n_head"},
    {"attention.layer_norm_epsilon", "layer_norm_epsilon"},
    {"hidden_act", "activation_function"},
    {0},
};

// clang-format off
#define TENSORS(qkv_form, matrix_form) {                           \
    {"token_embd", "transformer.wte"},                             \
    {"position_embd", "transformer.wpe"},                          \
    {"attn_norm", "transformer.h.*.ln_1"},                         \
    {"attn_qkv", "transformer.h.*.attn.c_attn", {qkv_form}},       \
    {"attn_output", "transformer.h.*.attn.c_proj", {matrix_form}}, \
    {"ffn_norm", "transformer.h.*.ln_2"},                          \
    {"ffn_up", "transformer.h.*.mlp.c_fc", {matrix_form}},         \
    {"ffn_down", "transformer.h.*.mlp.c_proj", {matrix_form}},     \
    {"output_norm", "transformer.ln_f"},                           \
    {0}}
// clang-format on

// Old checkpoints stored the causal mask.
static const char *const masks[] = {"*.attn.bias", "*.attn.masked_bias", NULL};

#define TINY                                                                                                           \
  "vocab_size=300 context_length=96 block_count=2 embedding_length=96 feed_forward_length=160 attention.head_count=6 " \
  "attention.layer_norm_epsilon=1e-5"

const squall_planner_descriptor sq_gpt2_planner = {
    .struct_size = sizeof sq_gpt2_planner,
    .architecture = "gpt2",
    .description = "GPT-2",
    .plan = plan,
    .model_types = (const char *const[]){"gpt2", NULL},
    .keys = keys,
    .tensors = (const squall_alias[])TENSORS(SQUALL_TRANSPOSE, SQUALL_TRANSPOSE),
    .unused_tensors = masks,
    .shapes = (const squall_shape[]){{"gpt2", TINY}, {0}},
    .defaults = "attention.layer_norm_epsilon=1e-5",
};

const squall_planner_descriptor sq_starcoder_planner = {
    .struct_size = sizeof sq_starcoder_planner,
    .architecture = "starcoder",
    .description = "StarCoder, SantaCoder",
    .plan = plan,
    .model_types = (const char *const[]){"gpt_bigcode", NULL},
    .keys = keys,
    .tensors = (const squall_alias[])TENSORS(SQUALL_REGROUP_QKV, SQUALL_AS_STORED),
    .unused_tensors = masks,
    .shapes = (const squall_shape[]){{"starcoder", TINY " attention.head_count_kv=1"}, {0}},
    .defaults = "attention.layer_norm_epsilon=1e-5 multi_query=true",
};
