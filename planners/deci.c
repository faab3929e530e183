// DeciLM and Llama-Nemotron: Llama after a search over its layers, which have their own sizes and may lack a sublayer.
#include "planners/registry.h"

// A layer without heads has no attention, and one without key heads has a linear map in its place.
static squall_value *attend(squall_planner *p, squall_value *x) {
  const int32_t heads = squall_key_count(p, "attention.head_count", -1);
  if (!heads) return x;
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  if (squall_key_count(p, "attention.head_count_kv", heads))
    h = squall_self_attention(p, h,
                              SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .rope = SQUALL_ROPE_ADJACENT,
                                                    .rope_factors = SQUALL_OPTIONAL, .output_bias = SQUALL_OPTIONAL));
  else
    h = squall_linear(p, "attn_output", h, squall_columns(x), SQUALL_ABSENT);
  return squall_residual(p, "attn_residual", x, h);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  x = attend(p, x);
  if (!squall_key_count(p, "feed_forward_length", -1)) return x;
  squall_value *h = squall_rms_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_deci_planner = {
    .struct_size = sizeof sq_deci_planner,
    .architecture = "deci",
    .description = "Llama-Nemotron Super and Ultra, DeciLM",
    .plan = plan,
    .shapes =
        (const squall_shape[]){
            {"deci",
             SQ_TINY_RMS "block_count=5 attention.head_count=[6,6,0,0,6] attention.head_count_kv=[2,0,0,0,3] "
                         "attention.key_length=16 attention.value_length=16 feed_forward_length=[160,96,64,0,128]"},
            {0}},
};
