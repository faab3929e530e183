// GLM: Llama with partial rope, and with gate and up in one tensor. From GLM-4-0414 on, each sublayer has a norm after
// it too.
#include "planners/registry.h"

#define ATTENTION(pairing) SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = (pairing))
#define FFN SQUALL_FFN(.activation = SQUALL_SILU, .gate_in_up = true)

static squall_value *chatglm_layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM, ATTENTION(SQUALL_ROPE_ADJACENT), FFN);
}

// The GGUF files of GLM-4.1V have their queries and keys in the other order. For text, their rope's axes are all alike.
static squall_value *glm4_layer(squall_planner *p, squall_value *x) {
  const bool sees = squall_key_holds(p, "rope.dimension_sections") != SQUALL_KEY_MISSING;
  return squall_sandwich_layer(p, x, ATTENTION(sees ? SQUALL_ROPE_HALVES : SQUALL_ROPE_ADJACENT), FFN);
}

static squall_value *plan_chatglm(squall_planner *p) { return squall_decoder(p, chatglm_layer, SQUALL_RMS_NORM); }
static squall_value *plan_glm4(squall_planner *p) { return squall_decoder(p, glm4_layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"post_attention_norm", "model.layers.*.post_self_attn_layernorm"},
    {"ffn_up", "model.layers.*.mlp.gate_up_proj"},
    {"post_ffw_norm", "model.layers.*.post_mlp_layernorm"},
    {0},
};

const squall_planner_descriptor sq_chatglm_planner = {
    .struct_size = sizeof sq_chatglm_planner,
    .architecture = "chatglm",
    .description = "ChatGLM 2 and 3, GLM-4-9B, GLM-Edge",
    .plan = plan_chatglm,
    .model_types = (const char *const[]){"glm", NULL},
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"chatglm", SQ_TINY_RMS "rope.dimension_count=8"}, {0}},
    .defaults = "rope.dimension_fraction=0.5",
    .gguf_defaults = "rope.dimension_fraction=1.0",
};

const squall_planner_descriptor sq_glm4_planner = {
    .struct_size = sizeof sq_glm4_planner,
    .architecture = "glm4",
    .description = "GLM-4-0414, GLM-Z1",
    .plan = plan_glm4,
    .model_types = (const char *const[]){"glm4", NULL},
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"glm4", SQ_TINY_RMS "rope.dimension_count=8"}, {0}},
    .defaults = "rope.dimension_fraction=0.5",
    .gguf_defaults = "rope.dimension_fraction=1.0",
};
