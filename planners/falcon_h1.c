// Falcon-H1: attention and Mamba-2's mixer side by side in every layer.
#include "planners/mamba.h"

// A folder has factors all through the model, which GGUF has in its weights.
static float multiplier(squall_planner *p, const char *key) { return squall_key_real(p, key, 1); }

static void scale_layer(squall_planner *p) {
  float network[] = {1, 1}, mixer[] = {1, 1, 1, 1, 1};
  squall_key_reals(p, "mlp_multipliers", 2, network);
  squall_key_reals(p, "ssm_multipliers", 5, mixer);
  const float attention = multiplier(p, "attention_in_multiplier");
  squall_tensor_scale(p, "attn_q.weight", 0, attention);
  squall_tensor_scale(p, "attn_k.weight", 0, attention * multiplier(p, "key_multiplier"));
  squall_tensor_scale(p, "attn_v.weight", 0, attention);
  squall_tensor_scale(p, "attn_output.weight", 0, multiplier(p, "attention_out_multiplier"));
  squall_tensor_scale(p, "ssm_out.weight", 0, multiplier(p, "ssm_out_multiplier"));
  squall_tensor_scale(p, "ffn_gate.weight", 0, network[0]);
  squall_tensor_scale(p, "ffn_down.weight", 0, network[1]);

  const int64_t inner = squall_tensor_columns(p, "ssm_out.weight");
  const int64_t selectors = (int64_t)squall_key_size(p, "ssm.group_count", 1) * squall_key_size(p, "ssm.state_size", 0);
  const int64_t firsts[] = {0, inner, 2 * inner, 2 * inner + selectors, 2 * inner + 2 * selectors};
  for (int i = 0; i < 5; i++)
    squall_tensor_scale(p, "ssm_in.weight", firsts[i], mixer[i] * multiplier(p, "ssm_in_multiplier"));
}

static void scale_ends(squall_planner *p) {
  static const char *const biases[] = {"attention_bias", "mlp_bias", "mamba_proj_bias", "projectors_bias", NULL};
  for (const char *const *key = biases; *key; key++) squall_require_flag(p, *key, false);
  const float embedding = multiplier(p, "embedding_multiplier"), output = multiplier(p, "lm_head_multiplier");
  squall_tensor_scale(p, "token_embd.weight", 0, embedding);
  if (squall_key_flag(p, "tie_word_embeddings", !squall_tensor_exists(p, "output.weight")))
    squall_tensor_scale(p, "output_norm.weight", 0, output / embedding);
  else
    squall_tensor_scale(p, "output.weight", 0, output);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  if (squall_planner_reads_hugging_face(p)) scale_layer(p);
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  x = squall_residual(p, "attn_residual", x,
                      squall_self_attention(p, h, SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES)));
  x = squall_residual(p, "ssm_residual", x, squall_mamba2(p, h, SQUALL_OPTIONAL));

  h = squall_ffn(p, sq_bare_rms_norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  if (squall_planner_reads_hugging_face(p)) scale_ends(p);
  return squall_decoder(p, layer, SQUALL_RMS_NORM);
}

const squall_planner_descriptor sq_falcon_h1_planner = {
    .struct_size = sizeof sq_falcon_h1_planner,
    .architecture = "falcon-h1",
    .description = "Falcon-H1",
    .plan = plan,
    .model_types = (const char *const[]){"falcon_h1", NULL},
    .keys = (const squall_alias[]){SQ_JAMBA_KEYS, {"ssm.norm_before_gate", "mamba_norm_before_gate"}, {0}},
    .tensors = (const squall_alias[]){SQ_JAMBA_TENSORS, {"ffn_norm", "model.layers.*.pre_ff_layernorm.weight"}, {0}},
    .shapes = (const squall_shape[]){{"falcon-h1", SQ_TINY_MAMBA2 "ssm.inner_size=144"}, {0}},
};
