// Mistral Small 3, Ministral 3 and Devstral: Llama whose queries grow beyond the context that it was first trained on.
#include "planners/registry.h"

static squall_temperature temperature(squall_planner *p) {
  const float scale = squall_key_real(p, "attention.temperature_scale", 0);
  if (scale == 0) return (squall_temperature){0};
  const int32_t trained = squall_key_count(p, "context_length", 0);
  return (squall_temperature){scale, squall_key_size(p, "rope.scaling.original_context_length", trained)};
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t window = sq_layer_slides(p, true) ? squall_key_count(p, "attention.sliding_window", 0) : 0;
  return squall_decoder_layer(p, x, SQUALL_RMS_NORM,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_ADJACENT,
                                                    .rope_factors = SQUALL_OPTIONAL, .temperature = temperature(p),
                                                    .window = window, .output_bias = SQUALL_OPTIONAL),
                              SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias keys[] = {
    {"attention.temperature_scale", "rope_scaling.llama_4_scaling_beta"},
    {"attention.temperature_scale", "rope_parameters.llama_4_scaling_beta"},
    {"rope.scaling.yarn_log_multiplier", "rope_scaling.mscale_all_dim"},
    {"rope.scaling.yarn_log_multiplier", "rope_parameters.mscale_all_dim"},
    {0},
};

const squall_planner_descriptor sq_mistral3_planner = {
    .struct_size = sizeof sq_mistral3_planner,
    .architecture = "mistral3",
    .description = "Ministral 3, Mistral Small 3, Devstral, for text",
    .plan = plan,
    .model_types = (const char *const[]){"ministral3", "mistral3", NULL},
    .keys = keys,
    .tensors = sq_interleaved_tensors,
    .shapes = (const squall_shape[]){{"mistral3", SQ_TINY_RMS
                                      "attention.temperature_scale=0.4 rope.scaling.type=yarn rope.scaling.factor=8.0 "
                                      "rope.scaling.original_context_length=32 rope.scaling.yarn_log_multiplier=1.0"},
                                     {0}},
    .unused_tensors = (const char *const[]){"*vision_tower.*", "*multi_modal_projector.*", NULL},
    .defaults = "rope.scaling.yarn_plain_multiplier=true",
};
