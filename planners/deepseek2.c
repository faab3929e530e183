// DeepSeek V2, V3 and R1, and GLM-4.7-Flash: latent attention, a few dense layers, and then many small experts.
#include "planners/registry.h"

#include <string.h>

static bool is_type(squall_planner *p, const char *type) {
  return strcmp(squall_key_text(p, "model_type", ""), type) == 0;
}

static bool is_dense(squall_planner *p) {
  const int32_t leading = squall_key_count(p, "leading_dense_block_count", is_type(p, "glm4_moe_lite"));
  const char *type = squall_key_text(p, "mlp_layer_types", squall_planner_layer(p) < leading ? "dense" : "sparse");
  return strcmp(type, "dense") == 0;
}

// V2 has a softmax router, which may ignore its groups. Its successors have a sigmoid with a selection bias.
// A GGUF file does not say so if its configuration had no scoring_func, and is then known by that bias.
static squall_value *experts(squall_planner *p, squall_value *x, squall_value *h) {
  const bool v2 = is_type(p, "deepseek_v2"), later = is_type(p, "deepseek_v3") || is_type(p, "glm4_moe_lite");
  return squall_moe(p, h,
                    SQUALL_MOE(.residual = x, .activation = SQUALL_SILU,
                               .sigmoid = later || squall_tensor_exists(p, "exp_probs_b.bias"),
                               .selection_bias = later ? SQUALL_REQUIRED : SQUALL_OPTIONAL,
                               .grouped = !v2 || strcmp(squall_key_text(p, "topk_method", "greedy"), "greedy") != 0,
                               .normalize = !v2 && squall_key_flag(p, "expert_weights_norm", later), .shared = true));
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const squall_rope_pairing rope =
      squall_key_flag(p, "rope_interleave", true) ? SQUALL_ROPE_ADJACENT : SQUALL_ROPE_HALVES;
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_latent_attention(p, h,
                              SQUALL_LATENT_ATTENTION(.rope = rope, .bias = squall_key_flag(p, "attention_bias", false)
                                                                                ? SQUALL_OPTIONAL
                                                                                : SQUALL_ABSENT));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  if (!is_dense(p)) return experts(p, x, h);
  return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU)));
}

static squall_value *plan(squall_planner *p) {
  if (squall_key_real(p, "attention.temperature_scale", 0) != 0)
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED,
                             "attention.temperature_scale is not supported");
  return squall_decoder(p, layer, SQUALL_RMS_NORM);
}

static const squall_alias keys[] = {
    {"attention.q_lora_rank", "q_lora_rank"},
    {"attention.kv_lora_rank", "kv_lora_rank"},
    {"attention.value_length_mla", "v_head_dim"},
    {"rope.dimension_count", "qk_rope_head_dim"},
    {"attention.head_count_kv", ""}, // GGUF's three describe the cache, and a folder's do not
    {"attention.key_length", ""},
    {"attention.value_length", ""},
    {0},
};

#define DEEPSEEK                                                                                                       \
  "context_length=163840 attention.head_count_kv=1 attention.kv_lora_rank=512 attention.key_length=576 "               \
  "attention.value_length=512 attention.key_length_mla=192 attention.value_length_mla=128 rope.dimension_count=64 "    \
  "rope.freq_base=10000.0 rope.scaling.type=yarn rope.scaling.factor=40.0 rope.scaling.original_context_length=4096 "  \
  "attention.layer_norm_rms_epsilon=1e-6 "

static const squall_shape shapes[] = {
    {"deepseek2", "vocab_size=300 context_length=256 block_count=3 leading_dense_block_count=1 embedding_length=96 "
                  "feed_forward_length=160 attention.head_count=5 attention.head_count_kv=1 attention.q_lora_rank=96 "
                  "attention.kv_lora_rank=64 attention.key_length=88 attention.value_length=64 "
                  "attention.key_length_mla=56 attention.value_length_mla=32 rope.dimension_count=24 "
                  "rope.freq_base=5000.0 attention.layer_norm_rms_epsilon=1e-6 expert_count=12 expert_used_count=3 "
                  "expert_group_count=4 expert_group_used_count=2 expert_shared_count=2 expert_feed_forward_length=32 "
                  "expert_gating_func=2 expert_weights_norm=true expert_weights_scale=2.5"},
    {"deepseek-v2-lite",
     DEEPSEEK "vocab_size=102400 block_count=27 leading_dense_block_count=1 embedding_length=2048 "
              "feed_forward_length=10944 attention.head_count=16 attention.q_lora_rank=0 "
              "rope.scaling.yarn_log_multiplier=0.0707 expert_count=64 expert_used_count=6 "
              "expert_shared_count=2 expert_feed_forward_length=1408 optional_tensors=output.weight"},
    {"deepseek-v3", DEEPSEEK "vocab_size=129280 block_count=61 leading_dense_block_count=3 embedding_length=7168 "
                             "feed_forward_length=18432 attention.head_count=128 attention.q_lora_rank=1536 "
                             "rope.scaling.yarn_log_multiplier=0.1 expert_count=256 expert_used_count=8 "
                             "expert_group_count=8 expert_group_used_count=4 expert_shared_count=1 "
                             "expert_feed_forward_length=2048 expert_gating_func=2 expert_weights_norm=true "
                             "expert_weights_scale=2.5 optional_tensors=output.weight,exp_probs_b.bias"},
    {0},
};

const squall_planner_descriptor sq_deepseek2_planner = {
    .struct_size = sizeof sq_deepseek2_planner,
    .architecture = "deepseek2",
    .description = "DeepSeek V2, V3 and R1, GLM-4.7-Flash",
    .plan = plan,
    .model_types = (const char *const[]){"deepseek_v2", "deepseek_v3", "glm4_moe_lite", NULL},
    .keys = keys,
    .tensors = sq_latent_tensors,
    .shapes = shapes,
    .defaults = "attention.q_lora_rank=0 expert_shared_count=0",
    .older_tensors = sq_latent_older_tensors,
};
