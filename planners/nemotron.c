// Nemotron and Arcee: Llama with a squared ReLU and no gate. Nemotron has LayerNorm and partial rope too.
#include "planners/registry.h"

#define FFN SQUALL_FFN(.activation = SQUALL_RELU_SQUARED, .ungated = true, .bias = SQUALL_OPTIONAL)

static squall_value *nemotron_layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(
      p, x, SQUALL_LAYER_NORM,
      SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_HALVES, .output_bias = SQUALL_OPTIONAL),
      FFN);
}

static squall_value *arcee_layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_ADJACENT,
                                                    .rope_factors = SQUALL_OPTIONAL, .output_bias = SQUALL_OPTIONAL),
                              FFN);
}

static squall_value *plan_nemotron(squall_planner *p) { return squall_decoder(p, nemotron_layer, SQUALL_LAYER_NORM); }
static squall_value *plan_arcee(squall_planner *p) { return squall_decoder(p, arcee_layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"attn_norm.weight", "model.layers.*.input_layernorm.weight", {SQUALL_ADD_ONE}},
    {"ffn_norm.weight", "model.layers.*.post_attention_layernorm.weight", {SQUALL_ADD_ONE}},
    {"output_norm.weight", "model.norm.weight", {SQUALL_ADD_ONE}},
    {0},
};

const squall_planner_descriptor sq_nemotron_planner = {
    .struct_size = sizeof sq_nemotron_planner,
    .architecture = "nemotron",
    .description = "Nemotron-4, Minitron, Nemotron-Mini",
    .plan = plan_nemotron,
    .model_types = (const char *const[]){"nemotron", NULL},
    .keys = (const squall_alias[]){{"attention.layer_norm_epsilon", "norm_eps"}, {0}},
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"nemotron", SQ_TINY_LAYER_NORM "rope.dimension_count=8"}, {0}},
    .defaults = "attention.layer_norm_epsilon=1e-5 rope.dimension_fraction=0.5",
    .gguf_defaults = "rope.dimension_fraction=1.0",
};

const squall_planner_descriptor sq_arcee_planner = {
    .struct_size = sizeof sq_arcee_planner,
    .architecture = "arcee",
    .description = "Arcee AFM",
    .plan = plan_arcee,
    .model_types = (const char *const[]){"arcee", NULL},
    .tensors = sq_interleaved_tensors,
    .shapes = (const squall_shape[]){{"arcee", SQ_TINY_RMS SQ_TINY_QKV_BIASES ",rope_freqs.weight"}, {0}},
};
