// SmallThinker: the router reads the layer's input, and the experts have a ReLU gate. Where there is a window, the
// first of each four layers has neither it nor rope.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t window = squall_key_count(p, "attention.sliding_window", 0);
  const bool global =
      window && squall_planner_layer(p) % squall_key_size(p, "attention.sliding_window_pattern", 4) == 0;
  squall_value *routes = squall_router(p, x, SQUALL_ROUTER(.normalize = true));

  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(
      p, h, SQUALL_SELF_ATTENTION(.no_rope = global, .rope = SQUALL_ROPE_HALVES, .window = global ? 0 : window));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_routed_ffn(p, squall_rms_norm(p, "ffn_norm", x),
                        SQUALL_ROUTED_FFN(.routes = routes, .activation = SQUALL_RELU));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_smallthinker_planner = {
    .struct_size = sizeof sq_smallthinker_planner,
    .architecture = "smallthinker",
    .description = "SmallThinker 4B and 21B",
    .plan = plan,
    .shapes =
        (const squall_shape[]){
            {"smallthinker", SQ_TINY_EXPERTS
             "block_count=3 attention.sliding_window=4096 expert_feed_forward_length=64 expert_gating_func=2"},
            {0}},
};
