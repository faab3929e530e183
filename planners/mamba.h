// What the models with Mamba's mixers share. The function is defined in mamba.c.
#ifndef SQ_PLANNERS_MAMBA_H
#define SQ_PLANNERS_MAMBA_H

#include "planners/registry.h"

// clang-format off
#define SQ_MAMBA_TENSORS(mixer)                     \
    {"ssm_in", mixer ".in_proj"},                   \
    {"ssm_conv1d", mixer ".conv1d"},                \
    {"ssm_x", mixer ".x_proj"},                     \
    {"ssm_dt", mixer ".dt_proj"},                   \
    {"ssm_dt", mixer ".dt"},                        \
    {"ssm_dt_norm", mixer ".dt_layernorm"},         \
    {"ssm_b_norm", mixer ".b_layernorm"},           \
    {"ssm_c_norm", mixer ".c_layernorm"},           \
    {"ssm_a", mixer ".A_log", {SQUALL_MINUS_EXP}},  \
    {"ssm_d", mixer ".D"},                          \
    {"ssm_norm", mixer ".norm"},                    \
    {"ssm_out", mixer ".out_proj"}

// As Mamba's own folders have them, and Nemotron-H's.
#define SQ_BACKBONE_TENSORS                      \
    {"token_embd", "backbone.embeddings"},       \
    {"token_embd", "backbone.embedding"},        \
    {"attn_norm", "backbone.layers.*.norm"},     \
    SQ_MAMBA_TENSORS("backbone.layers.*.mixer"), \
    {"output_norm", "backbone.norm_f"}

// As Jamba's folders have them, and those of the hybrids that follow it.
#define SQ_JAMBA_KEYS                        \
    {"ssm.conv_kernel", "mamba_d_conv"},     \
    {"ssm.state_size", "mamba_d_state"},     \
    {"ssm.group_count", "mamba_n_groups"},   \
    {"ssm.time_step_rank", "mamba_n_heads"}, \
    {"ssm.time_step_rank", "mamba_dt_rank"}, \
    {"ssm.projection_bias", "mamba_proj_bias"}

#define SQ_JAMBA_TENSORS                                   \
    SQ_MAMBA_TENSORS("model.layers.*.mamba"),              \
    {"ffn_norm", "model.layers.*.pre_ff_layernorm"},       \
    {"ffn_gate", "model.layers.*.feed_forward.gate_proj"}, \
    {"ffn_up", "model.layers.*.feed_forward.up_proj"},     \
    {"ffn_down", "model.layers.*.feed_forward.down_proj"}, \
    {"output_norm", "model.final_layernorm"}
// clang-format on

#define SQ_TINY_MAMBA SQ_TINY_RMS "ssm.conv_kernel=4 ssm.inner_size=192 ssm.state_size=12 ssm.time_step_rank=6 "
#define SQ_TINY_MAMBA2 SQ_TINY_MAMBA "ssm.state_size=24 ssm.group_count=2 "

// The task name_applied: an RMS norm whose tensor has no ".weight" in its name.
squall_value *sq_bare_rms_norm(squall_planner *p, const char *name, squall_value *x);

#endif
