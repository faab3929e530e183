// Hunyuan: Llama with a norm on each query and key, after rope. It is dense, or has experts and one that is shared.
#include "planners/registry.h"

#define ATTENTION                                                                                                      \
  SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .qk_norm = SQUALL_RMS_NORM, .qk_norm_after_rope = true,           \
                        .rope = SQUALL_ROPE_HALVES, .output_bias = SQUALL_OPTIONAL)

static squall_value *dense_layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM, ATTENTION, SQUALL_FFN(.activation = SQUALL_SILU));
}

static squall_value *moe_layer(squall_planner *p, squall_value *x) {
  const int32_t width = squall_key_size(p, "feed_forward_length", 0);
  return squall_moe_layer(p, x, ATTENTION,
                          SQUALL_MOE(.activation = SQUALL_SILU, .normalize = true, .width = width,
                                     .shared_width = squall_key_size(p, "expert_shared_feed_forward_length", width)));
}

static squall_value *plan_dense(squall_planner *p) { return squall_decoder(p, dense_layer, SQUALL_RMS_NORM); }
static squall_value *plan_moe(squall_planner *p) { return squall_decoder(p, moe_layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"attn_q_norm", "model.layers.*.self_attn.query_layernorm"},
    {"attn_k_norm", "model.layers.*.self_attn.key_layernorm"},
    {"ffn_gate_inp", "model.layers.*.mlp.gate.wg"},
    {"ffn_gate_shexp", "model.layers.*.mlp.shared_mlp.gate_proj"},
    {"ffn_up_shexp", "model.layers.*.mlp.shared_mlp.up_proj"},
    {"ffn_down_shexp", "model.layers.*.mlp.shared_mlp.down_proj"},
    {0},
};

#define HEADS "attention.key_length=24 attention.value_length=24 " SQ_TINY_QKV_BIASES

const squall_planner_descriptor sq_hunyuan_dense_planner = {
    .struct_size = sizeof sq_hunyuan_dense_planner,
    .architecture = "hunyuan-dense",
    .description = "Hunyuan 0.5B to 7B, Hunyuan-MT",
    .plan = plan_dense,
    .model_types = (const char *const[]){"hunyuan_v1_dense", NULL},
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"hunyuan-dense", SQ_TINY_RMS HEADS}, {0}},
};

const squall_planner_descriptor sq_hunyuan_moe_planner = {
    .struct_size = sizeof sq_hunyuan_moe_planner,
    .architecture = "hunyuan-moe",
    .description = "Hunyuan-A13B",
    .plan = plan_moe,
    .model_types = (const char *const[]){"hunyuan_v1_moe", NULL},
    .keys = (const squall_alias[]){{"expert_used_count", "moe_topk"}, {0}},
    .tensors = tensors,
    .shapes =
        (const squall_shape[]){
            {"hunyuan-moe", SQ_TINY_EXPERTS
             "feed_forward_length=64 expert_feed_forward_length=64 expert_shared_feed_forward_length=96 " HEADS},
            {0}},
};
