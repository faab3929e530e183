// Diffusion language models: Qwen2 (Dream), Llama (LLaDA) and a mixture of experts, whose tokens see both ways.
#include "planners/registry.h"

#define FFN SQUALL_FFN(.activation = SQUALL_SILU)

static squall_value *dream_layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_HALVES), FFN);
}

static squall_value *llada_layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM, SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_ADJACENT), FFN);
}

static squall_value *experts_layer(squall_planner *p, squall_value *x) {
  squall_value *h =
      squall_self_attention(p, squall_rms_norm(p, "attn_norm", x),
                            SQUALL_SELF_ATTENTION(.qk_norm = SQUALL_RMS_NORM, .rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, h);
  return squall_moe(p, squall_rms_norm(p, "ffn_norm", x), SQUALL_MOE(.residual = x, .activation = SQUALL_SILU));
}

// The sampler reads these keys. Asking for them checks them, and has `convert` write them.
static squall_value *plan(squall_planner *p, squall_layer_fn *layer) {
  squall_require_flag(p, "attention.causal", false);
  squall_key_count(p, "/tokenizer.ggml.mask_token_id", 0);
  squall_key_flag(p, "/diffusion.shift_logits", false);
  squall_key_count(p, "/diffusion.block_length", 0);
  return squall_decoder(p, layer, SQUALL_RMS_NORM);
}

static squall_value *plan_dream(squall_planner *p) { return plan(p, dream_layer); }
static squall_value *plan_llada(squall_planner *p) { return plan(p, llada_layer); }
static squall_value *plan_experts(squall_planner *p) { return plan(p, experts_layer); }

#define TINY                                                                                                           \
  "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "                       \
  "attention.head_count=4 attention.head_count_kv=2 attention.causal=false rope.freq_base=5000.0 "                     \
  "attention.layer_norm_rms_epsilon=1e-6 /tokenizer.ggml.mask_token_id=299 "
#define UNSHIFTED "/diffusion.shift_logits=false "
#define LLADA UNSHIFTED "attention.causal=false /diffusion.block_length=32"

const squall_planner_descriptor sq_dream_planner = {
    .struct_size = sizeof sq_dream_planner,
    .architecture = "dream",
    .description = "Dream, Dream-Coder, DiffuCoder: diffusion",
    .plan = plan_dream,
    .model_types = (const char *const[]){"Dream", NULL},
    .keys = (const squall_alias[]){{"/tokenizer.ggml.mask_token_id", "mask_token_id"}, {0}},
    .shapes = (const squall_shape[]){{"dream", TINY}, {0}},
    .defaults = "attention.causal=false /diffusion.shift_logits=true",
};

const squall_planner_descriptor sq_llada_planner = {
    .struct_size = sizeof sq_llada_planner,
    .architecture = "llada",
    .description = "LLaDA: diffusion",
    .plan = plan_llada,
    .shapes = (const squall_shape[]){{"llada", TINY UNSHIFTED}, {0}},
    .defaults = LLADA,
};

const squall_planner_descriptor sq_llada_moe_planner = {
    .struct_size = sizeof sq_llada_moe_planner,
    .architecture = "llada-moe",
    .description = "LLaDA-MoE: diffusion",
    .plan = plan_experts,
    .shapes =
        (const squall_shape[]){
            {"llada-moe", TINY UNSHIFTED "expert_count=7 expert_used_count=3 expert_feed_forward_length=64"}, {0}},
    .defaults = LLADA,
};
