// MiniCPM3 and PLM: dense models with DeepSeek's latent attention. MiniCPM3 has MiniCPM's factors.
#include "planners/granite.h"

static squall_value *minicpm3_layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_latent_attention(
      p, squall_rms_norm(p, "attn_norm", x),
      SQUALL_LATENT_ATTENTION(.rope = SQUALL_ROPE_HALVES, .rope_long_factors = SQUALL_OPTIONAL, .joined = true));
  x = sq_granite_residual(p, "attn_residual", x, h);

  h = squall_ffn(p, squall_rms_norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_SILU));
  return sq_granite_residual(p, "ffn_residual", x, h);
}

static squall_value *plm_layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_latent_attention(p, squall_rms_norm(p, "attn_norm", x),
                                            SQUALL_LATENT_ATTENTION(.rope = SQUALL_ROPE_ADJACENT, .joined = true));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_ffn(p, squall_rms_norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_RELU_SQUARED, .ungated = true));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan_minicpm3(squall_planner *p) { return sq_granite_decoder(p, minicpm3_layer); }
static squall_value *plan_plm(squall_planner *p) { return squall_decoder(p, plm_layer, SQUALL_RMS_NORM); }

static const squall_alias keys[] = {
    {"embedding_scale", "scale_emb"},
    {"attention.q_lora_rank", "q_lora_rank"},
    {"attention.kv_lora_rank", "kv_lora_rank"},
    {"attention.key_length", ""}, // a folder's head_dim is rope's part of it
    {"attention.value_length", "v_head_dim"},
    {"attention.value_length", ""},
    {"rope.dimension_count", "qk_rope_head_dim"},
    {0},
};

#define TINY                                                                                                           \
  SQ_TINY_RMS "attention.head_count=3 attention.head_count_kv=3 attention.kv_lora_rank=64 attention.key_length=56 "    \
              "rope.dimension_count=24 "

const squall_planner_descriptor sq_minicpm3_planner = {
    .struct_size = sizeof sq_minicpm3_planner,
    .architecture = "minicpm3",
    .description = "MiniCPM3",
    .plan = plan_minicpm3,
    .model_types = (const char *const[]){"minicpm3", NULL},
    .keys = keys,
    .tensors = sq_latent_tensors,
    .shapes =
        (const squall_shape[]){{"minicpm3", TINY "attention.q_lora_rank=96 rope.scaling.original_context_length=64"},
                               {0}},
    .defaults = "embedding_scale=12.0 scale_depth=1.4 dim_model_base=256",
    .older_tensors = sq_latent_older_tensors,
};

const squall_planner_descriptor sq_plm_planner = {
    .struct_size = sizeof sq_plm_planner,
    .architecture = "plm",
    .description = "PLM 1.8B",
    .plan = plan_plm,
    .shapes = (const squall_shape[]){{"plm", TINY "attention.value_length=40 optional_tensors=none"}, {0}},
    .older_tensors = sq_latent_older_tensors,
};
