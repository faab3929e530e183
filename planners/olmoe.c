// OLMoE: one norm over all queries and one over all keys, and experts whose weights need not add up to 1.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  if (squall_key_holds(p, "clip_qkv"))
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "clip_qkv is not supported");
  return squall_moe_layer(p, x,
                          SQUALL_SELF_ATTENTION(.qk_norm = SQUALL_RMS_NORM, .qk_norm_span = SQUALL_QK_NORM_WHOLE,
                                                .rope = SQUALL_ROPE_HALVES),
                          SQUALL_MOE(.activation = SQUALL_SILU, .width = squall_key_size(p, "feed_forward_length", 0),
                                     .normalize = squall_key_flag(p, "expert_weights_norm", false)));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_olmoe_planner = {
    .struct_size = sizeof sq_olmoe_planner,
    .architecture = "olmoe",
    .description = "OLMoE",
    .plan = plan,
    .model_types = (const char *const[]){"olmoe", NULL},
    .shapes =
        (const squall_shape[]){{"olmoe", SQ_TINY_EXPERTS "attention.head_count_kv=6 feed_forward_length=64"}, {0}},
};
