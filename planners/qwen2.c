// Qwen2 and Qwen2.5: Llama with a bias on the queries, keys and values.
#include "planners/registry.h"

// Only a Hugging Face configuration can ask for windows: by a list of layer types, or from some layer on.
int32_t sq_qwen_window(squall_planner *p) {
  if (!squall_key_flag(p, "use_sliding_window", false)) return 0;
  const bool late = squall_planner_layer(p) >= squall_key_count(p, "max_window_layers", 28);
  return sq_layer_slides(p, late) ? squall_key_count(p, "attention.sliding_window", 0) : 0;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(
      p, h,
      SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES, .qkv_bias = SQUALL_REQUIRED, .window = sq_qwen_window(p)));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, squall_rms_norm(p, "output_norm", x), SQUALL_OPTIONAL);
}

#define QWEN_2_5 "context_length=32768 rope.freq_base=1000000.0 attention.layer_norm_rms_epsilon=1e-6 "

static const squall_shape shapes[] = {
    {"qwen2", "vocab_size=300 context_length=256 block_count=2 embedding_length=160 feed_forward_length=224 "
              "attention.head_count=10 attention.head_count_kv=2 rope.freq_base=5000.0 "
              "attention.layer_norm_rms_epsilon=1e-6"},
    {"qwen2.5-0.5b", QWEN_2_5 "vocab_size=151936 block_count=24 embedding_length=896 feed_forward_length=4864 "
                              "attention.head_count=14 attention.head_count_kv=2 optional_tensors=none"},
    {"qwen2.5-7b", QWEN_2_5 "vocab_size=152064 block_count=28 embedding_length=3584 feed_forward_length=18944 "
                            "attention.head_count=28 attention.head_count_kv=4 optional_tensors=output.weight"},
    {0},
};

const squall_planner_descriptor sq_qwen2_planner = {
    .struct_size = sizeof sq_qwen2_planner,
    .architecture = "qwen2",
    .description = "Qwen2, Qwen2.5, DeepSeek-R1-Distill-Qwen",
    .plan = plan,
    .model_types = (const char *const[]){"qwen2", NULL},
    .shapes = shapes,
};
