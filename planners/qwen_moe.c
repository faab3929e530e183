// Qwen's mixtures of experts: Qwen2 and Qwen3, with experts in place of the feed-forward network.
#include "planners/registry.h"

// Only a Hugging Face configuration can ask for windows.
static int32_t window(squall_planner *p, bool usually_slides) {
  if (!squall_key_flag(p, "use_sliding_window", false)) return 0;
  return sq_layer_slides(p, usually_slides) ? squall_key_count(p, "attention.sliding_window", 4096) : 0;
}

// A configuration can keep any layer dense. The first GGUF files leave the experts' width to follow from the dense one.
static squall_value *feed_forward(squall_planner *p, squall_value *x, bool shared) {
  squall_value *h = squall_rms_norm(p, "ffn_norm", x);
  if (squall_tensor_exists(p, "ffn_gate.weight") && !squall_tensor_exists(p, "ffn_gate_inp.weight"))
    return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU)));
  const int32_t dense = squall_key_size(p, "feed_forward_length", 0);
  return squall_moe(
      p, h,
      SQUALL_MOE(.residual = x, .activation = SQUALL_SILU, .width = dense / squall_key_size(p, "expert_used_count", 0),
                 .normalize = squall_key_flag(p, "expert_weights_norm", false), .shared_gate = true,
                 .shared_width = shared ? squall_key_size(p, "expert_shared_feed_forward_length", dense) : 0));
}

static squall_value *qwen2_layer(squall_planner *p, squall_value *x) {
  const int32_t layer = squall_planner_layer(p);
  const bool slides = layer % 2 == 0 && layer < squall_key_count(p, "max_window_layers", 28);
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(
      p, h,
      SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qkv_bias = SQUALL_OPTIONAL, .window = window(p, slides)));
  return feed_forward(p, squall_residual(p, "attn_residual", x, h), true);
}

static squall_value *qwen3_layer(squall_planner *p, squall_value *x) {
  const squall_presence bias = squall_key_flag(p, "attention_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qk_norm = SQUALL_RMS_NORM,
                                                  .qkv_bias = bias, .output_bias = bias, .window = window(p, true)));
  return feed_forward(p, squall_residual(p, "attn_residual", x, h), false);
}

static squall_value *plan(squall_planner *p, squall_layer_fn *layer) {
  return squall_decoder(p, layer, SQUALL_RMS_NORM);
}

static squall_value *plan_qwen2(squall_planner *p) { return plan(p, qwen2_layer); }
static squall_value *plan_qwen3(squall_planner *p) { return plan(p, qwen3_layer); }

#define TINY                                                                                                           \
  "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 expert_count=7 "        \
  "expert_used_count=3 expert_feed_forward_length=64 attention.head_count_kv=2 rope.freq_base=5000.0 "                 \
  "attention.layer_norm_rms_epsilon=1e-6 "
#define REAL "vocab_size=151936 embedding_length=2048 rope.freq_base=1000000.0 attention.layer_norm_rms_epsilon=1e-6 "

static const squall_shape qwen2_shapes[] = {
    {"qwen2moe", TINY "attention.head_count=6 expert_shared_feed_forward_length=224"},
    {"qwen1.5-moe-a2.7b", REAL "context_length=8192 block_count=24 feed_forward_length=5632 attention.head_count=16 "
                               "attention.head_count_kv=16 expert_count=60 expert_used_count=4 "
                               "expert_feed_forward_length=1408 expert_shared_feed_forward_length=5632"},
    {0},
};

static const squall_shape qwen3_shapes[] = {
    {"qwen3moe", TINY "attention.head_count=4 attention.key_length=40 attention.value_length=40"},
    {"qwen3-30b-a3b", REAL "context_length=40960 block_count=48 feed_forward_length=6144 attention.head_count=32 "
                           "attention.head_count_kv=4 attention.key_length=128 attention.value_length=128 "
                           "expert_count=128 expert_used_count=8 expert_feed_forward_length=768"},
    {0},
};

const squall_planner_descriptor sq_qwen2moe_planner = {
    .struct_size = sizeof sq_qwen2moe_planner,
    .architecture = "qwen2moe",
    .description = "Qwen1.5-MoE, Qwen2-57B-A14B",
    .plan = plan_qwen2,
    .model_types = (const char *const[]){"qwen2_moe", NULL},
    .shapes = qwen2_shapes,
};

const squall_planner_descriptor sq_qwen3moe_planner = {
    .struct_size = sizeof sq_qwen3moe_planner,
    .architecture = "qwen3moe",
    .description = "Qwen3-30B-A3B, Qwen3-235B-A22B, Qwen3-Coder",
    .plan = plan_qwen3,
    .model_types = (const char *const[]){"qwen3_moe", NULL},
    .shapes = qwen3_shapes,
    .defaults = "expert_weights_norm=false",
    .gguf_defaults = "expert_weights_norm=true",
};
