// PLaMo 13B: Llama's attention and feed-forward network side by side, from one norm.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  x = squall_residual(p, "attn_residual", x,
                      squall_self_attention(p, h, SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES)));
  return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU)));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_shape shapes[] = {
    {"plamo", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
              "attention.head_count=6 attention.head_count_kv=2 attention.layer_norm_rms_epsilon=1e-6"},
    {0},
};

const squall_planner_descriptor sq_plamo_planner = {
    .struct_size = sizeof sq_plamo_planner,
    .architecture = "plamo",
    .description = "PLaMo 13B",
    .plan = plan,
    .shapes = shapes,
};
