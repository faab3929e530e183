// The built-in planners, and what they share of Hugging Face's conventions.
#ifndef SQ_PLANNERS_REGISTRY_H
#define SQ_PLANNERS_REGISTRY_H

#include <squall/blocks.h>

#define SQ_PLANNER(name) extern const squall_planner_descriptor sq_##name##_planner;
#include "planners/list.h"
#undef SQ_PLANNER

// Ends with NULL.
extern const squall_planner_descriptor *const sq_planners[];

extern const squall_alias sq_usual_keys[], sq_usual_tensors[], sq_usual_older_tensors[];
extern const char *const sq_usual_unused_tensors[];

// The settings of a tiny decoder with grouped heads. A setting that follows replaces one of these.
#define SQ_TINY                                                                                                        \
  "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "                       \
  "attention.head_count=6 attention.head_count_kv=2 rope.freq_base=500.0 "
#define SQ_TINY_RMS SQ_TINY "attention.layer_norm_rms_epsilon=1e-5 "
#define SQ_TINY_LAYER_NORM SQ_TINY "attention.layer_norm_epsilon=1e-5 "
// The optional tensors that llama.cpp takes of every model with separate QKV weights. More can follow a comma.
#define SQ_TINY_QKV_BIASES "optional_tensors=output.weight,attn_q.bias,attn_k.bias,attn_v.bias"

// For gguf_defaults, where a folder has another default.
#define SQ_GGUF_ROPE "rope.freq_base=10000.0"

// Likewise with experts.
#define SQ_TINY_EXPERTS SQ_TINY_RMS "expert_count=7 expert_used_count=3 "

// clang-format off
#define SQ_MIXTRAL_EXPERTS                                               \
  {"ffn_gate_inp", "model.layers.*.block_sparse_moe.gate"},              \
  {"ffn_gate_exps", "model.layers.*.block_sparse_moe.experts.#.w1"},     \
  {"ffn_down_exps", "model.layers.*.block_sparse_moe.experts.#.w2"},     \
  {"ffn_up_exps", "model.layers.*.block_sparse_moe.experts.#.w3"}
// clang-format on

// Llama's queries and keys: a folder has them for SQUALL_ROPE_HALVES, and GGUF for SQUALL_ROPE_ADJACENT.
extern const squall_alias sq_interleaved_tensors[];
// Latent attention's tensors in a folder, and in a GGUF file that has attn_kv_b.
extern const squall_alias sq_latent_tensors[], sq_latent_older_tensors[];

// Whether the current layer slides: as a folder's layer_types says, or else as `usually`.
bool sq_layer_slides(squall_planner *p, bool usually);
// The same, where usually all but the last of each `period` layers do.
bool sq_layer_slides_by_period(squall_planner *p, int32_t period);

// As squall_learned_positions, for a table of this many rows.
squall_value *sq_add_positions(squall_planner *planner, squall_value *x, int32_t rows);

// The window of the current layer of a Qwen model; 0 for none.
int32_t sq_qwen_window(squall_planner *p);

#endif
