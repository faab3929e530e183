// Llama 1 to 3, and the many models of the same shape: Mistral, SmolLM, TinyLlama, and with experts Mixtral.
#include "planners/registry.h"

#include <string.h>

// Mistral's window is in every layer, unless a list of layer types says otherwise. Hugging Face's Llama has none.
static int32_t window(squall_planner *p) {
  if (strcmp(squall_key_text(p, "model_type", ""), "llama") == 0) return 0;
  return sq_layer_slides(p, true) ? squall_key_count(p, "attention.sliding_window", 0) : 0;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_ADJACENT, .rope_factors = SQUALL_OPTIONAL,
                                                  .window = window(p), .qkv_bias = SQUALL_OPTIONAL,
                                                  .output_bias = SQUALL_OPTIONAL));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  if (squall_key_count(p, "expert_count", 0))
    return squall_moe(p, h,
                      SQUALL_MOE(.residual = x, .activation = SQUALL_SILU, .normalize = true,
                                 .width = squall_key_size(p, "feed_forward_length", 0)));
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, squall_rms_norm(p, "output_norm", x), SQUALL_ABSENT);
}

static const squall_alias tensors[] = {
    {"attn_q", "model.layers.*.self_attn.q_proj", {SQUALL_INTERLEAVE_ROPE}},
    {"attn_k", "model.layers.*.self_attn.k_proj", {SQUALL_INTERLEAVE_ROPE}},
    SQ_MIXTRAL_EXPERTS,
    {0},
};

#define LLAMA_3                                                                                                        \
  "vocab_size=128256 context_length=131072 attention.head_count_kv=8 rope.freq_base=500000.0 "                         \
  "attention.layer_norm_rms_epsilon=1e-5 "

static const squall_shape shapes[] = {
    {"llama", "vocab_size=300 context_length=256 block_count=2 embedding_length=160 feed_forward_length=224 "
              "attention.head_count=6 attention.head_count_kv=2 attention.key_length=48 attention.value_length=48 "
              "rope.dimension_count=48 rope.freq_base=5000.0 attention.layer_norm_rms_epsilon=1e-5"},
    {"llama-3.2-1b", LLAMA_3 "block_count=16 embedding_length=2048 feed_forward_length=8192 attention.head_count=32 "
                             "rope.dimension_count=64 optional_tensors=rope_freqs.weight"},
    {"llama-3.2-3b", LLAMA_3 "block_count=28 embedding_length=3072 feed_forward_length=8192 attention.head_count=24 "
                             "rope.dimension_count=128 optional_tensors=rope_freqs.weight"},
    {"llama-3.1-8b", LLAMA_3 "block_count=32 embedding_length=4096 feed_forward_length=14336 attention.head_count=32 "
                             "rope.dimension_count=128 optional_tensors=rope_freqs.weight,output.weight"},
    {"mixtral-8x7b", "vocab_size=32000 context_length=32768 block_count=32 embedding_length=4096 "
                     "feed_forward_length=14336 attention.head_count=32 attention.head_count_kv=8 "
                     "rope.dimension_count=128 rope.freq_base=1000000.0 attention.layer_norm_rms_epsilon=1e-5 "
                     "expert_count=8 expert_used_count=2 optional_tensors=output.weight"},
    {0},
};

const squall_planner_descriptor sq_llama_planner = {
    .struct_size = sizeof sq_llama_planner,
    .architecture = "llama",
    .description = "Llama 1 to 3, Mistral, Mixtral, SmolLM",
    .plan = plan,
    .model_types = (const char *const[]){"llama", "mistral", "ministral", "mixtral", NULL},
    .tensors = tensors,
    .shapes = shapes,
};
