// Granite and MiniCPM: Llama with factors on the embedding, the residuals, the scores and the logits.
#include "planners/granite.h"

#include <math.h>

// GGUF has 0 for a factor that is not there.
static float factor(squall_planner *p, const char *key, float fallback) {
  const float value = squall_key_real(p, key, fallback);
  return value != 0 ? value : 1;
}

// MiniCPM derives its factors from scale_depth and dim_model_base.
squall_value *sq_granite_residual(squall_planner *p, const char *name, squall_value *x, squall_value *change) {
  const float depth = sqrtf((float)squall_key_size(p, "block_count", 0));
  const float scale = factor(p, "residual_scale", squall_key_real(p, "scale_depth", 0) / depth);
  return squall_scaled_residual(p, name, x, change, scale);
}

squall_value *sq_granite_decoder(squall_planner *p, squall_layer_fn *layer) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *x = squall_scale(g, "embedding_scaled", squall_embedding(p), factor(p, "embedding_scale", 1));
  x = squall_rms_norm(p, "output_norm", squall_layers(p, x, layer));
  const float base = squall_key_real(p, "dim_model_base", 0);
  const float divisor = factor(p, "logit_scale", base > 0 ? (float)squall_columns(x) / base : 1);
  return squall_scale(g, "output_scaled", squall_logits(p, x, SQUALL_ABSENT), 1 / divisor);
}

squall_value *sq_granite_attention(squall_planner *p, squall_value *h, bool with_rope) {
  return squall_self_attention(
      p, h,
      SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .no_rope = !with_rope, .rope = SQUALL_ROPE_ADJACENT,
                            .rope_factors = SQUALL_OPTIONAL, .rope_long_factors = SQUALL_OPTIONAL,
                            .scale = squall_key_real(p, "attention.scale", 0), .output_bias = SQUALL_OPTIONAL));
}

squall_value *sq_granite_feed_forward(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "ffn_norm", x);
  if (squall_key_count(p, "expert_count", 0))
    h = squall_moe(p, h,
                   SQUALL_MOE(.activation = SQUALL_SILU, .normalize = true,
                              .width = squall_key_size(p, "feed_forward_length", 0),
                              .shared_width = squall_key_count(p, "expert_shared_feed_forward_length", 0)));
  else
    h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
  return sq_granite_residual(p, "ffn_residual", x, h);
}

static squall_value *layer(squall_planner *p, squall_value *x, bool with_rope) {
  squall_value *h = sq_granite_attention(p, squall_rms_norm(p, "attn_norm", x), with_rope);
  return sq_granite_feed_forward(p, sq_granite_residual(p, "attn_residual", x, h));
}

// GGUF gives this key a second meaning.
static squall_value *granite_layer(squall_planner *p, squall_value *x) {
  return layer(p, x, squall_key_flag(p, "rope.scaling.finetuned", true));
}

static squall_value *minicpm_layer(squall_planner *p, squall_value *x) { return layer(p, x, true); }

static squall_value *plan_granite(squall_planner *p) { return sq_granite_decoder(p, granite_layer); }
static squall_value *plan_minicpm(squall_planner *p) { return sq_granite_decoder(p, minicpm_layer); }

static const squall_alias keys[] = {SQ_GRANITE_KEYS, {0}}, tensors[] = {SQ_GRANITE_TENSORS, {0}};

#define TINY SQ_TINY_RMS "embedding_scale=3.0 residual_scale=0.6 logit_scale=2.5 "

const squall_planner_descriptor sq_granite_planner = {
    .struct_size = sizeof sq_granite_planner,
    .architecture = "granite",
    .description = "Granite 3 and 4, dense",
    .plan = plan_granite,
    .model_types = (const char *const[]){"granite", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"granite", TINY "attention.scale=0.4"}, {0}},
    .defaults = "attention.scale=1.0 logit_scale=1.0",
    .gguf_defaults = "attention.scale=0.0",
};

const squall_planner_descriptor sq_granitemoe_planner = {
    .struct_size = sizeof sq_granitemoe_planner,
    .architecture = "granitemoe",
    .description = "Granite 3 with experts",
    .plan = plan_granite,
    .model_types = (const char *const[]){"granitemoe", "granitemoeshared", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"granitemoe", TINY "attention.scale=0.4 feed_forward_length=64 expert_count=7 "
                                                         "expert_used_count=3 expert_shared_feed_forward_length=96"},
                                     {0}},
    .defaults = "attention.scale=1.0 logit_scale=1.0",
    .gguf_defaults = "attention.scale=0.0",
};

const squall_planner_descriptor sq_minicpm_planner = {
    .struct_size = sizeof sq_minicpm_planner,
    .architecture = "minicpm",
    .description = "MiniCPM 1, 2 and 4",
    .plan = plan_minicpm,
    .shapes = (const squall_shape[]){{"minicpm", TINY}, {0}},
    .defaults = "embedding_scale=12.0 scale_depth=1.4 dim_model_base=256",
};
