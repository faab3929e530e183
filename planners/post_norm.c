// OLMo 2 and 3, and EXAONE 4: each sublayer has its norm after it, and none before.
#include "planners/registry.h"

#include <string.h>

static squall_value *layer(squall_planner *p, squall_value *x, const squall_self_attention_options *attention) {
  squall_value *h = squall_self_attention(p, x, attention);
  x = squall_residual(p, "attn_residual", x, squall_rms_norm(p, "post_attention_norm", h));

  h = squall_ffn(p, x, SQUALL_FFN(.activation = SQUALL_SILU));
  return squall_residual(p, "ffn_residual", x, squall_rms_norm(p, "post_ffw_norm", h));
}

// OLMo 3 slides in three layers of four, and stretches rope only in the fourth.
static squall_value *olmo2_layer(squall_planner *p, squall_value *x) {
  const bool third = strcmp(squall_key_text(p, "model_type", ""), "olmo3") == 0;
  const int32_t window = squall_sliding_window(p, 4, third ? 4096 : 0);
  const float base = window ? squall_sliding_rope_base(p, squall_key_real(p, "rope.freq_base", 10000)) : 0;
  return layer(p, x,
               SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .qk_norm = SQUALL_RMS_NORM,
                                     .qk_norm_span = SQUALL_QK_NORM_WHOLE, .rope = SQUALL_ROPE_HALVES,
                                     .rope_unscaled_base = base, .window = window, .output_bias = SQUALL_OPTIONAL));
}

// Where some layers slide, the others have no rope. A folder may spell its period as "LLLG".
static squall_value *exaone4_layer(squall_planner *p, squall_value *x) {
  static const char pattern[] = "sliding_window_pattern";
  const int32_t period = squall_key_holds(p, pattern) == SQUALL_KEY_TEXT
                             ? (int32_t)strspn(squall_key_text(p, pattern, ""), "L") + 1
                             : squall_key_count(p, pattern, 4);
  const int32_t window = squall_sliding_window(p, period, 0);
  return layer(p, x,
               SQUALL_SELF_ATTENTION(.qk_norm = SQUALL_RMS_NORM,
                                     .no_rope = !window && squall_key_count(p, "attention.sliding_window", 0),
                                     .rope = SQUALL_ROPE_HALVES, .rope_factors = SQUALL_OPTIONAL, .window = window));
}

static squall_value *plan_olmo2(squall_planner *p) { return squall_decoder(p, olmo2_layer, SQUALL_RMS_NORM); }
static squall_value *plan_exaone4(squall_planner *p) { return squall_decoder(p, exaone4_layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"post_attention_norm", "model.layers.*.post_attention_layernorm"},
    {"post_ffw_norm", "model.layers.*.post_feedforward_layernorm"},
    {0},
};

const squall_planner_descriptor sq_olmo2_planner = {
    .struct_size = sizeof sq_olmo2_planner,
    .architecture = "olmo2",
    .description = "OLMo 2 and 3",
    .plan = plan_olmo2,
    .model_types = (const char *const[]){"olmo2", "olmo3", NULL},
    .tensors = tensors,
    .shapes =
        (const squall_shape[]){
            {"olmo2",
             SQ_TINY_RMS "block_count=4 attention.sliding_window=19 rope.scaling.type=yarn rope.scaling.factor=8.0 "
                         "rope.scaling.original_context_length=32 optional_tensors=output.weight"},
            {0}},
};

const squall_planner_descriptor sq_exaone4_planner = {
    .struct_size = sizeof sq_exaone4_planner,
    .architecture = "exaone4",
    .description = "EXAONE 4",
    .plan = plan_exaone4,
    .model_types = (const char *const[]){"exaone4", NULL},
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"exaone4", SQ_TINY_RMS}, {0}},
};
