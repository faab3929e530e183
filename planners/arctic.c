// Snowflake Arctic: a small dense layer, and beside all of it experts that read the layer's input.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *dense =
      squall_decoder_layer(p, x, SQUALL_RMS_NORM, SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_ADJACENT),
                           SQUALL_FFN(.activation = SQUALL_SILU, .width = (int32_t)squall_columns(x)));
  squall_value *h = squall_moe(
      p, squall_rms_norm(p, "ffn_norm_exps", x),
      SQUALL_MOE(.activation = SQUALL_SILU, .normalize = true, .width = squall_key_size(p, "feed_forward_length", 0)));
  return squall_residual(p, "ffn_residual_exps", dense, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_arctic_planner = {
    .struct_size = sizeof sq_arctic_planner,
    .architecture = "arctic",
    .description = "Snowflake Arctic",
    .plan = plan,
    .shapes = (const squall_shape[]){{"arctic", SQ_TINY_EXPERTS "feed_forward_length=64"}, {0}},
};
