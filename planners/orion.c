// Orion: Llama with LayerNorm.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(p, x, SQUALL_LAYER_NORM,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_HALVES),
                              SQUALL_FFN(.activation = SQUALL_SILU));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_LAYER_NORM); }

const squall_planner_descriptor sq_orion_planner = {
    .struct_size = sizeof sq_orion_planner,
    .architecture = "orion",
    .description = "Orion 14B",
    .plan = plan,
    .shapes = (const squall_shape[]){{"orion", SQ_TINY_LAYER_NORM}, {0}},
};
