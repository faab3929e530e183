// DeepSeekMoE, and those that took its many small experts and its shared ones: dots.llm1, and Ling 1 and 2.
#include "planners/registry.h"

static bool normalizes(squall_planner *p) { return squall_key_flag(p, "expert_weights_norm", false); }

static squall_value *deepseek_layer(squall_planner *p, squall_value *x) {
  return squall_moe_layer(p, x, SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_ADJACENT),
                          SQUALL_MOE(.activation = SQUALL_SILU, .normalize = normalizes(p), .shared = true));
}

// Its files give the size of a head as rope's width.
static squall_value *ling_layer(squall_planner *p, squall_value *x) {
  return squall_moe_layer(p, x,
                          SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL,
                                                .head_size = squall_key_count(p, "rope.dimension_count", 0),
                                                .rope = SQUALL_ROPE_ADJACENT),
                          SQUALL_MOE(.activation = SQUALL_SILU, .normalize = normalizes(p), .shared = true));
}

// QK norm, and DeepSeek V3's router.
static squall_value *later_layer(squall_planner *p, squall_value *x, squall_qkv_layout qkv, int32_t window) {
  return squall_moe_layer(
      p, x, SQUALL_SELF_ATTENTION(.qkv = qkv, .qk_norm = SQUALL_RMS_NORM, .rope = SQUALL_ROPE_HALVES, .window = window),
      SQUALL_MOE(.activation = SQUALL_SILU, .sigmoid = true, .selection_bias = SQUALL_OPTIONAL, .grouped = true,
                 .normalize = normalizes(p), .shared = true));
}

static squall_value *dots_layer(squall_planner *p, squall_value *x) {
  const bool slides = sq_layer_slides(p, squall_planner_layer(p) >= squall_key_count(p, "max_window_layers", 62));
  return later_layer(p, x, SQUALL_QKV_SEPARATE, slides ? squall_key_count(p, "attention.sliding_window", 0) : 0);
}

static squall_value *ling2_layer(squall_planner *p, squall_value *x) {
  return later_layer(p, x, SQUALL_QKV_STACKED, 0);
}

static squall_value *plan_deepseek(squall_planner *p) { return squall_decoder(p, deepseek_layer, SQUALL_RMS_NORM); }
static squall_value *plan_ling(squall_planner *p) { return squall_decoder(p, ling_layer, SQUALL_RMS_NORM); }
static squall_value *plan_dots(squall_planner *p) { return squall_decoder(p, dots_layer, SQUALL_RMS_NORM); }
static squall_value *plan_ling2(squall_planner *p) { return squall_decoder(p, ling2_layer, SQUALL_RMS_NORM); }

#define TINY SQ_TINY_EXPERTS "expert_feed_forward_length=32 expert_shared_count=2 expert_weights_scale=2.5 "
#define LEADING "block_count=3 leading_dense_block_count=1 "
#define SIGMOID "expert_gating_func=2 expert_weights_norm=true "

const squall_planner_descriptor sq_deepseek_planner = {
    .struct_size = sizeof sq_deepseek_planner,
    .architecture = "deepseek",
    .description = "DeepSeekMoE 16B, GigaChat 20B",
    .plan = plan_deepseek,
    .shapes = (const squall_shape[]){{"deepseek", TINY LEADING}, {0}},
};

const squall_planner_descriptor sq_bailingmoe_planner = {
    .struct_size = sizeof sq_bailingmoe_planner,
    .architecture = "bailingmoe",
    .description = "Ling and Ring",
    .plan = plan_ling,
    .shapes =
        (const squall_shape[]){
            {"bailingmoe",
             TINY "attention.key_length=24 attention.value_length=24 rope.dimension_count=24 expert_weights_norm=true"},
            {0}},
};

const squall_planner_descriptor sq_dots1_planner = {
    .struct_size = sizeof sq_dots1_planner,
    .architecture = "dots1",
    .description = "dots.llm1",
    .plan = plan_dots,
    .model_types = (const char *const[]){"dots1", NULL},
    .shapes = (const squall_shape[]){{"dots1", TINY LEADING SIGMOID "attention.head_count_kv=6"}, {0}},
};

const squall_planner_descriptor sq_bailingmoe2_planner = {
    .struct_size = sizeof sq_bailingmoe2_planner,
    .architecture = "bailingmoe2",
    .description = "Ling 2.0 and Ring 2.0",
    .plan = plan_ling2,
    .shapes =
        (const squall_shape[]){
            {"bailingmoe2", TINY LEADING SIGMOID
             "rope.dimension_count=8 expert_count=12 expert_group_count=4 expert_group_used_count=2"},
            {0}},
};
