// OpenELM: Qwen3's layer with stacked QKV weights. Its heads and its network widen from layer to layer.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_decoder_layer(
      p, x, SQUALL_RMS_NORM,
      SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .qk_norm = SQUALL_RMS_NORM, .rope = SQUALL_ROPE_HALVES),
      SQUALL_FFN(.activation = SQUALL_SILU));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_openelm_planner = {
    .struct_size = sizeof sq_openelm_planner,
    .architecture = "openelm",
    .description = "OpenELM",
    .plan = plan,
    .shapes =
        (const squall_shape[]){
            {"openelm", SQ_TINY_RMS
             "block_count=3 attention.head_count=[3,6,8] attention.head_count_kv=[1,2,2] attention.key_length=16 "
             "attention.value_length=16 feed_forward_length=[64,96,160] optional_tensors=none"},
            {0}},
};
