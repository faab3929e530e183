// Granite's scalars, which its hybrids and MiniCPM have too. They are defined in granite.c.
#ifndef SQ_PLANNERS_GRANITE_H
#define SQ_PLANNERS_GRANITE_H

#include "planners/registry.h"

// clang-format off
#define SQ_GRANITE_KEYS                                                \
    {"embedding_scale", "embedding_multiplier"},                       \
    {"residual_scale", "residual_multiplier"},                         \
    {"attention.scale", "attention_multiplier"},                       \
    {"logit_scale", "logits_scaling"},                                 \
    {"expert_shared_feed_forward_length", "shared_intermediate_size"}

#define SQ_GRANITE_TENSORS                                                                          \
    {"attn_q", "model.layers.*.self_attn.q_proj", {SQUALL_INTERLEAVE_ROPE}},                        \
    {"attn_k", "model.layers.*.self_attn.k_proj", {SQUALL_INTERLEAVE_ROPE}},                        \
    {"ffn_gate_inp", "model.layers.*.block_sparse_moe.router.layer"},                               \
    {"ffn_gate_inp", "model.layers.*.block_sparse_moe.router"},                                     \
    {"ffn_gate_exps", "model.layers.*.block_sparse_moe.input_linear", {SQUALL_FIRST_ROWS}},         \
    {"ffn_gate_exps", "model.layers.*.block_sparse_moe.experts.gate_up_proj", {SQUALL_FIRST_ROWS}}, \
    {"ffn_up_exps", "model.layers.*.block_sparse_moe.input_linear", {SQUALL_LAST_ROWS}},            \
    {"ffn_up_exps", "model.layers.*.block_sparse_moe.experts.gate_up_proj", {SQUALL_LAST_ROWS}},    \
    {"ffn_down_exps", "model.layers.*.block_sparse_moe.output_linear"},                             \
    {"ffn_down_exps", "model.layers.*.block_sparse_moe.experts.down_proj"},                         \
    {"ffn_gate_shexp", "model.layers.*.shared_mlp.input_linear", {SQUALL_FIRST_ROWS}},              \
    {"ffn_up_shexp", "model.layers.*.shared_mlp.input_linear", {SQUALL_LAST_ROWS}},                 \
    {"ffn_down_shexp", "model.layers.*.shared_mlp.output_linear"}
// clang-format on

// The embedding times embedding_scale, the layers, output_norm, and the logits divided by logit_scale.
squall_value *sq_granite_decoder(squall_planner *p, squall_layer_fn *layer);
// x + residual_scale * change
squall_value *sq_granite_residual(squall_planner *p, const char *name, squall_value *x, squall_value *change);
// Self-attention under attention.scale.
squall_value *sq_granite_attention(squall_planner *p, squall_value *h, bool with_rope);
// ffn_norm, a dense network or experts, and the residual.
squall_value *sq_granite_feed_forward(squall_planner *p, squall_value *x);

#endif
