// Hunyuan's dense models: Llama with a norm on each query and key, after rope.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .qk_norm = SQUALL_RMS_NORM,
                                                    .qk_norm_after_rope = true, .rope = SQUALL_ROPE_HALVES,
                                                    .output_bias = SQUALL_OPTIONAL),
                              SQUALL_FFN(.activation = SQUALL_SILU));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"attn_q_norm", "model.layers.*.self_attn.query_layernorm"},
    {"attn_k_norm", "model.layers.*.self_attn.key_layernorm"},
    {0},
};

const squall_planner_descriptor sq_hunyuan_dense_planner = {
    .struct_size = sizeof sq_hunyuan_dense_planner,
    .architecture = "hunyuan-dense",
    .description = "Hunyuan 0.5B to 7B, Hunyuan-MT",
    .plan = plan,
    .model_types = (const char *const[]){"hunyuan_v1_dense", NULL},
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"hunyuan-dense", SQ_TINY_RMS
                                      "attention.key_length=24 attention.value_length=24 " SQ_TINY_QKV_BIASES},
                                     {0}},
};
