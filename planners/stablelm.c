// StableLM: Llama with LayerNorm and partial rope. The 12B has a norm for each head, and one norm for both sublayers.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const bool normed = squall_key_flag(p, "qk_layernorm", squall_tensor_exists(p, "attn_q_norm.weight"));
  const squall_norm_kind qk_norm = normed ? SQUALL_LAYER_NORM : SQUALL_NO_NORM;

  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  squall_value *attended = squall_self_attention(p, h,
                                                 SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .qk_norm = qk_norm,
                                                                       .qk_norm_span = SQUALL_QK_NORM_OWN_WEIGHTS,
                                                                       .rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, attended);

  // GGUF files say use_parallel_residual even where it is not so.
  const bool parallel = squall_planner_reads_hugging_face(p) ? squall_key_flag(p, "use_parallel_residual", false)
                                                             : !squall_tensor_exists(p, "ffn_norm.weight");
  if (!parallel) h = squall_layer_norm(p, "ffn_norm", x);
  return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU)));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_LAYER_NORM); }

static const squall_alias tensors[] = {
    {"attn_q_norm", "model.layers.*.self_attn.q_layernorm.norms.#"},
    {"attn_k_norm", "model.layers.*.self_attn.k_layernorm.norms.#"},
    {0},
};

static const squall_shape shapes[] = {
    {"stablelm",
     "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
     "attention.head_count=4 attention.head_count_kv=2 rope.dimension_count=6 attention.layer_norm_epsilon=1e-5 "
     "optional_tensors=output.weight,output_norm.bias,attn_norm.bias,ffn_norm.weight,ffn_norm.bias"},
    {0},
};

const squall_planner_descriptor sq_stablelm_planner = {
    .struct_size = sizeof sq_stablelm_planner,
    .architecture = "stablelm",
    .description = "StableLM 3B, StableLM 2, Stable Code",
    .plan = plan,
    .model_types = (const char *const[]){"stablelm", NULL},
    .tensors = tensors,
    .shapes = shapes,
    .defaults = "rope.dimension_fraction=0.25 attention.layer_norm_epsilon=1e-5",
};
