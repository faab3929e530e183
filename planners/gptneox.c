// GPT-NeoX and Pythia: LayerNorm, partial rope, and usually both sublayers side by side, each from its own norm.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h =
      squall_self_attention(p, squall_layer_norm(p, "attn_norm", x),
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .qkv_bias = SQUALL_OPTIONAL,
                                                  .rope = SQUALL_ROPE_HALVES, .output_bias = SQUALL_OPTIONAL));
  squall_value *attended = squall_residual(p, "attn_residual", x, h);

  h = squall_layer_norm(p, "ffn_norm", squall_key_flag(p, "use_parallel_residual", true) ? x : attended);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_GELU, .ungated = true, .bias = SQUALL_REQUIRED));
  return squall_residual(p, "ffn_residual", attended, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_LAYER_NORM); }

static const squall_alias keys[] = {
    {"rope.freq_base", "rotary_emb_base"},
    {"rope.dimension_fraction", "rotary_pct"},
    {0},
};

static const squall_alias tensors[] = {
    {"token_embd", "gpt_neox.embed_in"},
    {"attn_norm", "gpt_neox.layers.*.input_layernorm"},
    {"attn_qkv", "gpt_neox.layers.*.attention.query_key_value", {SQUALL_REGROUP_QKV}},
    {"attn_output", "gpt_neox.layers.*.attention.dense"},
    {"ffn_norm", "gpt_neox.layers.*.post_attention_layernorm"},
    {"ffn_up", "gpt_neox.layers.*.mlp.dense_h_to_4h"},
    {"ffn_down", "gpt_neox.layers.*.mlp.dense_4h_to_h"},
    {"output_norm", "gpt_neox.final_layer_norm"},
    {"output", "embed_out"},
    {0},
};

const squall_planner_descriptor sq_gptneox_planner = {
    .struct_size = sizeof sq_gptneox_planner,
    .architecture = "gptneox",
    .description = "GPT-NeoX, Pythia, Dolly 2, RedPajama-INCITE",
    .plan = plan,
    .model_types = (const char *const[]){"gpt_neox", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"gptneox", SQ_TINY_LAYER_NORM
                                      "attention.head_count_kv=6 rope.dimension_count=6 use_parallel_residual=true"},
                                     {0}},
    .unused_tensors = (const char *const[]){"*.attention.bias", "*.attention.masked_bias", NULL},
    .defaults = "attention.layer_norm_epsilon=1e-5 rope.dimension_fraction=0.25",
    .gguf_defaults = "rope.dimension_fraction=1.0",
};
