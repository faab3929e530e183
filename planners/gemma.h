// What the Gemma family shares. It is defined in gemma.c.
#ifndef SQ_PLANNERS_GEMMA_H
#define SQ_PLANNERS_GEMMA_H

#include "planners/registry.h"

extern const squall_alias sq_gemma_keys[];
// From Gemma 2 on, each sublayer has a norm after it too, and Hugging Face's names shift.
extern const squall_alias sq_gemma2_tensors[];
// The parts of a folder that see and hear.
extern const char *const sq_gemma_unused_tensors[];

squall_value *sq_gemma_embedding(squall_planner *p);
// The final norm and the logits, under a soft cap where the model has one.
squall_value *sq_gemma_logits(squall_planner *p, squall_value *x, float usual_cap);

// Rope's base in the sliding layers of Gemma 3 and 3n, which are never stretched.
float sq_gemma_sliding_base(squall_planner *p);
// The scale of attention's scores. GGUF does not store it, so the 27B model, which differs, is known by its layers.
float sq_gemma_score_scale(squall_planner *p, int32_t layers_of_27b);

// A layer with a norm before and after each sublayer.
squall_value *sq_gemma_sandwich(squall_planner *p, squall_value *x, const squall_self_attention_options *attention);

// A tensor of `size` elements, times a factor, over and over.
squall_value *sq_gemma_vector(squall_planner *p, const char *tensor, int64_t size, int64_t columns, float factor);
// An RMS norm of each group of columns, times a factor.
squall_value *sq_gemma_scaled_norm(squall_planner *p, const char *name, const char *tensor, squall_value *x,
                                   int64_t group, float factor);

// Gives each layer an input of `size` columns: a projection of the embedding x, and a row of a table.
void sq_gemma_layer_inputs(squall_planner *p, squall_value *x, int32_t size);
// What the current layer's input adds to the residual, once x has gated it.
squall_value *sq_gemma_gated_layer_input(squall_planner *p, squall_value *x);

// From Gemma 3n on, a folder's norms hold their whole weights.
// clang-format off
#define SQ_GEMMA_LATER_TENSORS                                           \
  {"per_layer_token_embd", "model.embed_tokens_per_layer"},              \
  {"per_layer_model_proj", "model.per_layer_model_projection"},          \
  {"per_layer_proj_norm", "model.per_layer_projection_norm"},            \
  {"post_attention_norm", "model.layers.*.post_attention_layernorm"},    \
  {"ffn_norm", "model.layers.*.pre_feedforward_layernorm"},              \
  {"post_ffw_norm", "model.layers.*.post_feedforward_layernorm"},        \
  {"inp_gate", "model.layers.*.per_layer_input_gate"},                   \
  {"proj", "model.layers.*.per_layer_projection"},                       \
  {"post_norm", "model.layers.*.post_per_layer_input_norm"}
// clang-format on

#endif
