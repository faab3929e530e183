// Models that have Llama's mathematics under a name of their own. They differ in which columns rope pairs.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x, squall_rope_pairing rope) {
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = rope,
                                                    .rope_factors = SQUALL_OPTIONAL, .output_bias = SQUALL_OPTIONAL),
                              SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
}

static squall_value *adjacent_layer(squall_planner *p, squall_value *x) { return layer(p, x, SQUALL_ROPE_ADJACENT); }
static squall_value *halves_layer(squall_planner *p, squall_value *x) { return layer(p, x, SQUALL_ROPE_HALVES); }

static squall_value *plan_adjacent(squall_planner *p) { return squall_decoder(p, adjacent_layer, SQUALL_RMS_NORM); }
static squall_value *plan_halves(squall_planner *p) { return squall_decoder(p, halves_layer, SQUALL_RMS_NORM); }

#define TINY SQ_TINY_RMS SQ_TINY_QKV_BIASES

const squall_planner_descriptor sq_ernie4_5_planner = {
    .struct_size = sizeof sq_ernie4_5_planner,
    .architecture = "ernie4_5",
    .description = "ERNIE 4.5 0.3B",
    .plan = plan_adjacent,
    .model_types = (const char *const[]){"ernie4_5", NULL},
    .shapes = (const squall_shape[]){{"ernie4_5", TINY " attention.key_length=24 attention.value_length=24"}, {0}},
    .defaults = "rope.freq_base=500000.0",
    .gguf_defaults = SQ_GGUF_ROPE,
};

const squall_planner_descriptor sq_internlm2_planner = {
    .struct_size = sizeof sq_internlm2_planner,
    .architecture = "internlm2",
    .description = "InternLM2, InternLM2.5",
    .plan = plan_adjacent,
    .shapes = (const squall_shape[]){{"internlm2", TINY}, {0}},
};

const squall_planner_descriptor sq_xverse_planner = {
    .struct_size = sizeof sq_xverse_planner,
    .architecture = "xverse",
    .description = "XVERSE",
    .plan = plan_adjacent,
    .shapes = (const squall_shape[]){{"xverse", TINY}, {0}},
};

const squall_planner_descriptor sq_pangu_embedded_planner = {
    .struct_size = sizeof sq_pangu_embedded_planner,
    .architecture = "pangu-embedded",
    .description = "openPangu Embedded",
    .plan = plan_halves,
    .shapes = (const squall_shape[]){{"pangu-embedded", TINY ",attn_output.bias"}, {0}},
};

static const squall_alias exaone_keys[] = {
    {"block_count", "num_layers"},
    {"attention.layer_norm_rms_epsilon", "layer_norm_epsilon"},
    {"hidden_act", "activation_function"},
    {0},
};

static const squall_alias exaone_tensors[] = {
    {"token_embd", "transformer.wte"},
    {"attn_norm", "transformer.h.*.ln_1"},
    {"attn_q", "transformer.h.*.attn.attention.q_proj"},
    {"attn_k", "transformer.h.*.attn.attention.k_proj"},
    {"attn_v", "transformer.h.*.attn.attention.v_proj"},
    {"attn_output", "transformer.h.*.attn.attention.out_proj"},
    {"ffn_norm", "transformer.h.*.ln_2"},
    {"ffn_gate", "transformer.h.*.mlp.c_fc_0"},
    {"ffn_up", "transformer.h.*.mlp.c_fc_1"},
    {"ffn_down", "transformer.h.*.mlp.c_proj"},
    {"output_norm", "transformer.ln_f"},
    {0},
};

const squall_planner_descriptor sq_exaone_planner = {
    .struct_size = sizeof sq_exaone_planner,
    .architecture = "exaone",
    .description = "EXAONE 3, 3.5 and Deep",
    .plan = plan_halves,
    .model_types = (const char *const[]){"exaone", NULL},
    .keys = exaone_keys,
    .tensors = exaone_tensors,
    .shapes = (const squall_shape[]){{"exaone", TINY ",rope_freqs.weight"}, {0}},
    .defaults = "rope.freq_base=500000.0",
    .gguf_defaults = SQ_GGUF_ROPE,
};
