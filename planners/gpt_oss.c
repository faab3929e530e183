// OpenAI's gpt-oss: attention sinks, a window in every other layer, and biased experts with a clamped GLU.
#include "planners/registry.h"

static int32_t window(squall_planner *p) {
  const int32_t period = squall_key_size(p, "attention.sliding_window_pattern", 2);
  return sq_layer_slides_by_period(p, period) ? squall_key_size(p, "attention.sliding_window", 128) : 0;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const squall_presence bias = squall_key_flag(p, "attention_bias", true) ? SQUALL_REQUIRED : SQUALL_ABSENT;
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qkv_bias = bias, .output_bias = bias,
                                                  .sinks = SQUALL_REQUIRED, .window = window(p)));
  x = squall_residual(p, "attn_residual", x, h);

  // A softmax over the chosen experts is one over all of them, normalised again.
  h = squall_rms_norm(p, "post_attention_norm", x);
  return squall_moe(p, h,
                    SQUALL_MOE(.residual = x, .activation = SQUALL_CLAMPED_SILU, .bias = SQUALL_REQUIRED,
                               .normalize = true, .width = squall_key_size(p, "feed_forward_length", 0)));
}

static squall_value *plan(squall_planner *p) {
  if (squall_key_real(p, "swiglu_limit", 7) != 7 || squall_key_real(p, "swiglu_alpha", 1.702F) != 1.702F)
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED,
                             "swiglu_limit must be 7, and swiglu_alpha 1.702");
  return squall_decoder(p, layer, SQUALL_RMS_NORM);
}

static const squall_alias tensors[] = {
    {"attn_sinks", "model.layers.*.self_attn.sinks"},
    {"post_attention_norm", "model.layers.*.post_attention_layernorm"},
    {"ffn_gate_inp", "model.layers.*.mlp.router"},
    {"ffn_gate_exps", "model.layers.*.mlp.experts.gate_up_proj", {SQUALL_TRANSPOSE, SQUALL_EVEN_ROWS}},
    {"ffn_up_exps", "model.layers.*.mlp.experts.gate_up_proj", {SQUALL_TRANSPOSE, SQUALL_ODD_ROWS}},
    {"ffn_down_exps", "model.layers.*.mlp.experts.down_proj", {SQUALL_TRANSPOSE}},
    {0},
};

#define GPT_OSS                                                                                                        \
  "vocab_size=201088 context_length=131072 embedding_length=2880 feed_forward_length=2880 attention.head_count=64 "    \
  "attention.head_count_kv=8 attention.key_length=64 attention.value_length=64 attention.sliding_window=128 "          \
  "attention.layer_norm_rms_epsilon=1e-5 rope.freq_base=150000.0 rope.scaling.type=yarn rope.scaling.factor=32.0 "     \
  "rope.scaling.original_context_length=4096 expert_used_count=4 expert_feed_forward_length=2880 "

static const squall_shape shapes[] = {
    {"gpt-oss", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=64 "
                "attention.head_count=4 attention.head_count_kv=2 attention.key_length=40 attention.value_length=40 "
                "attention.sliding_window=21 attention.layer_norm_rms_epsilon=1e-5 rope.freq_base=5000.0 "
                "expert_count=7 expert_used_count=3 expert_feed_forward_length=64"},
    {"gpt-oss-20b", GPT_OSS "block_count=24 expert_count=32"},
    {"gpt-oss-120b", GPT_OSS "block_count=36 expert_count=128"},
    {0},
};

const squall_planner_descriptor sq_gpt_oss_planner = {
    .struct_size = sizeof sq_gpt_oss_planner,
    .architecture = "gpt-oss",
    .description = "gpt-oss",
    .plan = plan,
    .model_types = (const char *const[]){"gpt_oss", NULL},
    .tensors = tensors,
    .shapes = shapes,
    .defaults = "rope.freq_base=150000.0",
    // The released models end YaRN's ramp between whole pairs, and GGUF has no key that says so.
    .gguf_defaults = "rope.scaling.yarn_truncate=false",
};
