// LFM2: most layers have a short convolution between two gates in place of attention.
#include "planners/registry.h"

static squall_value *short_convolution(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x);
  const squall_presence bias = squall_key_flag(p, "conv_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;
  squall_value *all = squall_linear(p, "shortconv.in_proj", x, 3 * width, bias); // the two gates, and then x
  x = squall_multiply(g, "shortconv.input", squall_slice(g, all, 0, width), squall_slice(g, all, 2 * width, width));
  x = squall_causal_convolution(p, "shortconv.conv", x, squall_key_size(p, "shortconv.l_cache", 0), bias);
  x = squall_multiply(g, "shortconv.gated", x, squall_slice(g, all, width, width));
  return squall_linear(p, "shortconv.out_proj", x, width, bias);
}

static squall_value *mix(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  if (squall_layer_is_recurrent(p)) return squall_residual(p, "attn_residual", x, short_convolution(p, h));
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qk_norm = SQUALL_RMS_NORM, .rope = SQUALL_ROPE_HALVES,
                                                  .window = squall_key_count(p, "attention.sliding_window", 0)));
  return squall_residual(p, "attn_residual", x, h);
}

// A folder's width is one to be scaled and rounded, so the tensor tells it.
static squall_value *dense_layer(squall_planner *p, squall_value *x) {
  x = mix(p, x);
  const int32_t width = squall_key_size(p, "feed_forward_length", (int32_t)squall_tensor_rows(p, "ffn_up.weight"));
  squall_value *h = squall_rms_norm(p, "ffn_norm", x);
  return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU, .width = width)));
}

static squall_value *moe_layer(squall_planner *p, squall_value *x) {
  if (squall_planner_layer(p) < squall_key_count(p, "leading_dense_block_count", 0)) return dense_layer(p, x);
  x = mix(p, x);
  return squall_moe(p, squall_rms_norm(p, "ffn_norm", x),
                    SQUALL_MOE(.residual = x, .activation = SQUALL_SILU, .sigmoid = true,
                               .selection_bias = SQUALL_OPTIONAL,
                               .normalize = squall_key_flag(p, "expert_weights_norm", true)));
}

static squall_value *plan(squall_planner *p, squall_layer_fn *layer) {
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, squall_rms_norm(p, "token_embd_norm", x), SQUALL_ABSENT);
}

static squall_value *plan_dense(squall_planner *p) { return plan(p, dense_layer); }
static squall_value *plan_moe(squall_planner *p) { return plan(p, moe_layer); }

static const squall_alias keys[] = {
    {"feed_forward_length", ""},
    {"attention.layer_norm_rms_epsilon", "norm_eps"},
    {"shortconv.l_cache", "conv_L_cache"},
    {"leading_dense_block_count", "num_dense_layers"},
    {0},
};

#define LAYER "model.layers.*."

static const squall_alias tensors[] = {
    {"attn_norm", LAYER "operator_norm"},
    {"attn_q_norm", LAYER "self_attn.q_layernorm"},
    {"attn_k_norm", LAYER "self_attn.k_layernorm"},
    {"attn_output", LAYER "self_attn.out_proj"},
    {"shortconv.in_proj", LAYER "conv.in_proj"},
    {"shortconv.conv", LAYER "conv.conv"},
    {"shortconv.out_proj", LAYER "conv.out_proj"},
    {"ffn_norm", LAYER "ffn_norm"},
    {"ffn_gate", LAYER "feed_forward.w1"},
    {"ffn_down", LAYER "feed_forward.w2"},
    {"ffn_up", LAYER "feed_forward.w3"},
    {"ffn_gate_inp", LAYER "feed_forward.gate"},
    {"exp_probs_b.bias", LAYER "feed_forward.expert_bias"},
    {"ffn_gate_exps", LAYER "feed_forward.experts.#.w1"},
    {"ffn_down_exps", LAYER "feed_forward.experts.#.w2"},
    {"ffn_up_exps", LAYER "feed_forward.experts.#.w3"},
    {"token_embd_norm", "model.embedding_norm"},
    {0},
};

#define TINY SQ_TINY_RMS "block_count=3 attention.head_count_kv=[0,2,0] shortconv.l_cache=3 "

const squall_planner_descriptor sq_lfm2_planner = {
    .struct_size = sizeof sq_lfm2_planner,
    .architecture = "lfm2",
    .description = "LFM2",
    .plan = plan_dense,
    .model_types = (const char *const[]){"lfm2", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"lfm2", TINY}, {0}},
};

const squall_planner_descriptor sq_lfm2moe_planner = {
    .struct_size = sizeof sq_lfm2moe_planner,
    .architecture = "lfm2moe",
    .description = "LFM2 with experts",
    .plan = plan_moe,
    .model_types = (const char *const[]){"lfm2_moe", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"lfm2moe", TINY "leading_dense_block_count=1 expert_count=7 expert_used_count=3 "
                                                      "expert_feed_forward_length=64 expert_gating_func=2"},
                                     {0}},
};
