// Cohere's Command and Aya: attention and the feed-forward network side by side, from one LayerNorm.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x, const squall_self_attention_options *attention) {
  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  x = squall_residual(p, "attn_residual", x, squall_self_attention(p, h, attention));
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
  return squall_residual(p, "ffn_residual", x, h);
}

// Command R+ has a norm for each head.
static squall_value *command_r_layer(squall_planner *p, squall_value *x) {
  const bool normed = squall_key_flag(p, "use_qk_norm", squall_tensor_exists(p, "attn_q_norm.weight"));
  return layer(p, x,
               SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL,
                                     .qk_norm = normed ? SQUALL_LAYER_NORM : SQUALL_NO_NORM,
                                     .qk_norm_span = SQUALL_QK_NORM_OWN_WEIGHTS, .rope = SQUALL_ROPE_ADJACENT,
                                     .output_bias = SQUALL_OPTIONAL));
}

// Three layers of four slide, and only they have rope.
static squall_value *cohere2_layer(squall_planner *p, squall_value *x) {
  const int32_t window = squall_sliding_window(p, 4, 4096);
  return layer(p, x,
               SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .no_rope = !window, .rope = SQUALL_ROPE_ADJACENT,
                                     .window = window, .output_bias = SQUALL_OPTIONAL));
}

static squall_value *plan(squall_planner *p, squall_layer_fn *each) {
  squall_value *logits = squall_decoder(p, each, SQUALL_LAYER_NORM);
  const float scale = squall_key_real(p, "logit_scale", squall_planner_reads_hugging_face(p) ? 0.0625F : 0);
  return scale != 0 ? squall_scale(squall_planner_graph(p), "output_scaled", logits, scale) : logits;
}

static squall_value *plan_command_r(squall_planner *p) { return plan(p, command_r_layer); }
static squall_value *plan_cohere2(squall_planner *p) { return plan(p, cohere2_layer); }

static const squall_alias keys[] = {
    {"context_length", "model_max_length"},
    {"attention.sliding_window_pattern", "sliding_window_pattern"},
    {0},
};

#define TINY SQ_TINY_LAYER_NORM "logit_scale=0.7 optional_tensors=attn_q.bias,attn_k.bias,attn_v.bias "

const squall_planner_descriptor sq_command_r_planner = {
    .struct_size = sizeof sq_command_r_planner,
    .architecture = "command-r",
    .description = "Command R and R+, Aya 23, Aya Expanse",
    .plan = plan_command_r,
    .model_types = (const char *const[]){"cohere", NULL},
    .keys = keys,
    .shapes = (const squall_shape[]){{"command-r", TINY}, {0}},
    .defaults = "attention.layer_norm_epsilon=1e-5 rope.freq_base=500000.0",
    .gguf_defaults = SQ_GGUF_ROPE,
};

const squall_planner_descriptor sq_cohere2_planner = {
    .struct_size = sizeof sq_cohere2_planner,
    .architecture = "cohere2",
    .description = "Command R7B, Command A",
    .plan = plan_cohere2,
    .model_types = (const char *const[]){"cohere2", NULL},
    .keys = keys,
    .shapes = (const squall_shape[]){{"cohere2", TINY "block_count=4 attention.sliding_window=19"}, {0}},
    .defaults = "attention.layer_norm_epsilon=1e-5",
};
