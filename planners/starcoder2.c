// StarCoder2 and CodeShell: GPT-2's layer, with rope in place of learned positions.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_LAYER_NORM,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_HALVES,
                                                    .window = squall_key_count(p, "attention.sliding_window", 0),
                                                    .output_bias = SQUALL_OPTIONAL),
                              SQUALL_FFN(.activation = SQUALL_GELU_TANH, .ungated = true, .bias = SQUALL_OPTIONAL));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_LAYER_NORM); }

static const squall_alias tensors[] = {
    {"ffn_up", "model.layers.*.mlp.c_fc"},
    {"ffn_down", "model.layers.*.mlp.c_proj"},
    {0},
};

const squall_planner_descriptor sq_starcoder2_planner = {
    .struct_size = sizeof sq_starcoder2_planner,
    .architecture = "starcoder2",
    .description = "StarCoder2",
    .plan = plan,
    .model_types = (const char *const[]){"starcoder2", NULL},
    .keys = (const squall_alias[]){{"attention.layer_norm_epsilon", "norm_epsilon"}, {0}},
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"starcoder2", SQ_TINY_LAYER_NORM}, {0}},
    .defaults = "attention.layer_norm_epsilon=1e-5",
};

const squall_planner_descriptor sq_codeshell_planner = {
    .struct_size = sizeof sq_codeshell_planner,
    .architecture = "codeshell",
    .description = "CodeShell",
    .plan = plan,
    .shapes = (const squall_shape[]){{"codeshell", SQ_TINY_LAYER_NORM}, {0}},
    .older_tensors = (const squall_alias[]){{"token_embd", "output"}, {0}},
};
