// How Hugging Face's Llama names what the shared blocks read. Most architectures follow it.
#include "planners/registry.h"

#include <string.h>

// transformers 5 moved rope's settings from rope_scaling to rope_parameters. If a file has both, the old name wins.
// Where each type of layer has its own, the planner reads those of its sliding layers.
// clang-format off
#define ROPE(key, name) {key, "rope_scaling." name}, {key, "rope_parameters." name}, \
                        {key, "rope_parameters.full_attention." name}
#define ROPE_TYPE(key) {key, "rope_scaling.rope_type"}, {key, "rope_scaling.type"}, \
                       {key, "rope_parameters.rope_type"}, {key, "rope_parameters.type"}, \
                       {key, "rope_parameters.full_attention.rope_type"}
#define ROPE_CONTEXT(key) {key, "original_max_position_embeddings"}, ROPE(key, "original_max_position_embeddings")
// clang-format on

const squall_alias sq_usual_keys[] = {
    {"block_count", "num_hidden_layers"},
    {"context_length", "max_position_embeddings"},
    {"embedding_length", "hidden_size"},
    {"feed_forward_length", "intermediate_size"},
    {"attention.head_count", "num_attention_heads"},
    {"attention.head_count_kv", "num_key_value_heads"},
    {"attention.key_length", "head_dim"},
    {"attention.value_length", "head_dim"},
    {"attention.layer_norm_epsilon", "layer_norm_eps"},
    {"attention.layer_norm_rms_epsilon", "rms_norm_eps"},
    {"attention.causal", "is_causal"},
    {"attention.sliding_window", "sliding_window"},
    {"expert_count", "n_routed_experts"},
    {"expert_count", "num_local_experts"},
    {"expert_count", "num_experts"},
    {"expert_used_count", "num_experts_per_tok"},
    {"expert_feed_forward_length", "moe_intermediate_size"},
    {"expert_shared_count", "n_shared_experts"},
    {"expert_shared_feed_forward_length", "shared_expert_intermediate_size"},
    {"expert_group_count", "n_group"},
    {"expert_group_used_count", "topk_group"},
    {"expert_weights_norm", "norm_topk_prob"},
    {"expert_weights_scale", "routed_scaling_factor"},
    {"leading_dense_block_count", "first_k_dense_replace"},
    ROPE("rope.freq_base", "rope_theta"),
    {"rope.freq_base", "rope_theta"},
    {"rope.freq_base_swa", "rope_parameters.sliding_attention.rope_theta"},
    ROPE("rope.dimension_fraction", "partial_rotary_factor"),
    {"rope.dimension_fraction", "partial_rotary_factor"},
    ROPE("rope.dimension_sections", "mrope_section"),
    ROPE_TYPE("rope.scaling.type"),
    ROPE_TYPE("rope.scaling.folder_type"), // which no override replaces
    ROPE("rope.scaling.factor", "factor"),
    ROPE("rope.scaling.alpha", "alpha"),
    ROPE_CONTEXT("rope.scaling.original_context_length"),
    ROPE("rope.scaling.yarn_beta_fast", "beta_fast"),
    ROPE("rope.scaling.yarn_beta_slow", "beta_slow"),
    ROPE("rope.scaling.yarn_truncate", "truncate"),
    ROPE("rope.scaling.yarn_magnitude", "attention_factor"),
    ROPE("rope.scaling.yarn_mscale", "mscale"),
    ROPE("rope.scaling.yarn_mscale_all_dim", "mscale_all_dim"),
    ROPE("rope.longrope.short_factors", "short_factor"),
    ROPE("rope.longrope.long_factors", "long_factor"),
    ROPE("rope.longrope.factor", "factor"),
    ROPE("rope.longrope.magnitude", "attention_factor"),
    ROPE("rope.llama3.factor", "factor"),
    ROPE("rope.llama3.low_frequency_factor", "low_freq_factor"),
    ROPE("rope.llama3.high_frequency_factor", "high_freq_factor"),
    ROPE_CONTEXT("rope.llama3.original_context_length"),
    {0},
};

const squall_alias sq_usual_tensors[] = {
    {"token_embd", "model.embed_tokens"},
    {"attn_norm", "model.layers.*.input_layernorm"},
    {"attn_q", "model.layers.*.self_attn.q_proj"},
    {"attn_k", "model.layers.*.self_attn.k_proj"},
    {"attn_v", "model.layers.*.self_attn.v_proj"},
    {"attn_q_norm", "model.layers.*.self_attn.q_norm"},
    {"attn_k_norm", "model.layers.*.self_attn.k_norm"},
    {"attn_output", "model.layers.*.self_attn.o_proj"},
    {"ffn_norm", "model.layers.*.post_attention_layernorm"},
    {"ffn_gate", "model.layers.*.mlp.gate_proj"},
    {"ffn_up", "model.layers.*.mlp.up_proj"},
    {"ffn_down", "model.layers.*.mlp.down_proj"},
    {"ffn_gate_inp", "model.layers.*.mlp.gate"},
    {"ffn_gate_exps", "model.layers.*.mlp.experts.#.gate_proj"},
    {"ffn_gate_exps", "model.layers.*.mlp.experts.gate_up_proj", {SQUALL_FIRST_ROWS}},
    {"ffn_up_exps", "model.layers.*.mlp.experts.#.up_proj"},
    {"ffn_up_exps", "model.layers.*.mlp.experts.gate_up_proj", {SQUALL_LAST_ROWS}},
    {"ffn_down_exps", "model.layers.*.mlp.experts.#.down_proj"},
    {"ffn_down_exps", "model.layers.*.mlp.experts.down_proj"},
    {"exp_probs_b.bias", "model.layers.*.mlp.gate.e_score_correction_bias"},
    {"ffn_gate_inp_shexp", "model.layers.*.mlp.shared_expert_gate"},
    {"ffn_gate_shexp", "model.layers.*.mlp.shared_experts.gate_proj"},
    {"ffn_gate_shexp", "model.layers.*.mlp.shared_expert.gate_proj"},
    {"ffn_up_shexp", "model.layers.*.mlp.shared_experts.up_proj"},
    {"ffn_up_shexp", "model.layers.*.mlp.shared_expert.up_proj"},
    {"ffn_down_shexp", "model.layers.*.mlp.shared_experts.down_proj"},
    {"ffn_down_shexp", "model.layers.*.mlp.shared_expert.down_proj"},
    {"output_norm", "model.norm"},
    {"output", "lm_head"},
    {"cls.output", "score"},
    {0},
};

// GGUF files may join the gate and up matrices of each expert, and the first ones have a tensor for each expert.
const squall_alias sq_usual_older_tensors[] = {
    {"ffn_gate_exps", "blk.*.ffn_gate_up_exps", {SQUALL_FIRST_ROWS}},
    {"ffn_up_exps", "blk.*.ffn_gate_up_exps", {SQUALL_LAST_ROWS}},
    {"ffn_gate_exps", "blk.*.ffn_gate.#"},
    {"ffn_up_exps", "blk.*.ffn_up.#"},
    {"ffn_down_exps", "blk.*.ffn_down.#"},
    {0},
};

const squall_alias sq_interleaved_tensors[] = {
    {"attn_q", "model.layers.*.self_attn.q_proj", {SQUALL_INTERLEAVE_ROPE}},
    {"attn_k", "model.layers.*.self_attn.k_proj", {SQUALL_INTERLEAVE_ROPE}},
    {0},
};

const squall_alias sq_latent_tensors[] = {
    {"attn_q_a", "model.layers.*.self_attn.q_a_proj"},
    {"attn_q_a_norm", "model.layers.*.self_attn.q_a_layernorm"},
    {"attn_q_b", "model.layers.*.self_attn.q_b_proj"},
    {"attn_kv_a_mqa", "model.layers.*.self_attn.kv_a_proj_with_mqa"},
    {"attn_kv_a_norm", "model.layers.*.self_attn.kv_a_layernorm"},
    {"attn_kv_b", "model.layers.*.self_attn.kv_b_proj"},
    {"attn_k_b", "model.layers.*.self_attn.kv_b_proj", {SQUALL_FIRST_ROWS, SQUALL_TRANSPOSE}},
    {"attn_v_b", "model.layers.*.self_attn.kv_b_proj", {SQUALL_LAST_ROWS}},
    {0},
};

const squall_alias sq_latent_older_tensors[] = {
    {"attn_k_b", "blk.*.attn_kv_b", {SQUALL_FIRST_ROWS, SQUALL_TRANSPOSE}},
    {"attn_v_b", "blk.*.attn_kv_b", {SQUALL_LAST_ROWS}},
    {0},
};

// Old checkpoints stored rope's frequencies, which follow from the configuration.
const char *const sq_usual_unused_tensors[] = {"*.rotary_emb.inv_freq", NULL};

bool sq_layer_slides(squall_planner *p, bool usually) {
  const char *type = squall_key_text(p, "layer_types", NULL);
  if (!type) return usually;
  const bool slides = strcmp(type, "sliding_attention") == 0;
  if (!slides && strcmp(type, "full_attention") != 0)
    squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "layer_types has %s, which is not supported", type);
  return slides;
}

bool sq_layer_slides_by_period(squall_planner *p, int32_t period) {
  return sq_layer_slides(p, (squall_planner_layer(p) + 1) % period != 0);
}

int32_t squall_sliding_window(squall_planner *planner, int32_t period, int32_t fallback) {
  const int32_t window = squall_key_count(planner, "attention.sliding_window", fallback);
  if (!window) return 0;
  static const char pattern[] = "attention.sliding_window_pattern";
  const bool slides = squall_key_holds(planner, pattern) == SQUALL_KEY_FLAG
                          ? sq_layer_slides(planner, squall_key_flag(planner, pattern, true))
                          : sq_layer_slides_by_period(planner, squall_key_size(planner, pattern, period));
  return slides ? window : 0;
}
