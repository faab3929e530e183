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

#endif
