// MiniMax-M2: one norm over all queries and one over all keys, partial rope, and a sigmoid router with a selection
// bias.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_moe_layer(p, x,
                          SQUALL_SELF_ATTENTION(.qk_norm = SQUALL_RMS_NORM, .qk_norm_span = SQUALL_QK_NORM_WHOLE,
                                                .rope = SQUALL_ROPE_HALVES),
                          SQUALL_MOE(.activation = SQUALL_SILU, .width = squall_key_size(p, "feed_forward_length", 0),
                                     .sigmoid = true, .selection_bias = SQUALL_REQUIRED, .normalize = true));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    SQ_MIXTRAL_EXPERTS,
    {"exp_probs_b.bias", "model.layers.*.block_sparse_moe.e_score_correction_bias"},
    {0},
};

const squall_planner_descriptor sq_minimax_m2_planner = {
    .struct_size = sizeof sq_minimax_m2_planner,
    .architecture = "minimax-m2",
    .description = "MiniMax-M2",
    .plan = plan,
    .model_types = (const char *const[]){"minimax_m2", NULL},
    .shapes = (const squall_shape[]){{"minimax-m2", SQ_TINY_EXPERTS
                                      "attention.key_length=24 attention.value_length=24 rope.dimension_count=12 "
                                      "feed_forward_length=64 expert_feed_forward_length=64 expert_gating_func=2"},
                                     {0}},
    .keys = (const squall_alias[]){{"rope.dimension_count", "rotary_dim"}, {0}},
    .tensors = tensors,
    .defaults = "rope.freq_base=5000000.0",
};
