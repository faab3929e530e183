// ERNIE 4.5's mixtures: a softmax router with a selection bias, after some dense layers.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_moe_layer(
      p, x, SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_ADJACENT),
      SQUALL_MOE(.activation = SQUALL_SILU, .selection_bias = SQUALL_OPTIONAL, .normalize = true, .shared = true));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias keys[] = {
    {"expert_count", "moe_num_experts"},
    {"expert_used_count", "moe_k"},
    {"expert_shared_count", "moe_num_shared_experts"},
    {"leading_dense_block_count", "moe_layer_start_index"},
    {"interleave_moe_layer_step", "moe_layer_interval"},
    {0},
};

const squall_planner_descriptor sq_ernie4_5_moe_planner = {
    .struct_size = sizeof sq_ernie4_5_moe_planner,
    .architecture = "ernie4_5-moe",
    .description = "ERNIE 4.5 21B-A3B and 300B-A47B",
    .plan = plan,
    .model_types = (const char *const[]){"ernie4_5_moe", NULL},
    .shapes = (const squall_shape[]){{"ernie4_5-moe", SQ_TINY_EXPERTS
                                      "block_count=3 leading_dense_block_count=1 interleave_moe_layer_step=1 "
                                      "expert_feed_forward_length=32 expert_shared_feed_forward_length=64"},
                                     {0}},
    .keys = keys,
    .tensors =
        (const squall_alias[]){{"exp_probs_b.bias", "model.layers.*.mlp.moe_statics.e_score_correction_bias"}, {0}},
    .unused_tensors = (const char *const[]){"model.mtp_*", NULL},
    .defaults = "rope.freq_base=500000.0",
};
