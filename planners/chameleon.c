// Chameleon's text side: Llama with a LayerNorm on each query and key head. The larger model has its norms after
// attention and the network. Image tokens share the vocabulary, and are never predicted.
#include "planners/registry.h"

enum { FIRST_IMAGE_TOKEN = 4 };

static squall_value *layer(squall_planner *p, squall_value *x) {
  const squall_presence bias = squall_key_flag(p, "attention_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;
  const squall_self_attention_options *attention =
      SQUALL_SELF_ATTENTION(.qkv_bias = bias, .qk_norm = SQUALL_LAYER_NORM, .qk_norm_span = SQUALL_QK_NORM_OWN_WEIGHTS,
                            .rope = SQUALL_ROPE_ADJACENT, .output_bias = bias);
  const squall_ffn_options *ffn = SQUALL_FFN(.activation = SQUALL_SILU);
  if (!squall_key_flag(p, "swin_norm", false)) return squall_decoder_layer(p, x, SQUALL_RMS_NORM, attention, ffn);
  x = squall_residual(p, "attn_residual", x, squall_rms_norm(p, "attn_norm", squall_self_attention(p, x, attention)));
  return squall_residual(p, "ffn_residual", x, squall_rms_norm(p, "ffn_norm", squall_ffn(p, x, ffn)));
}

static squall_value *plan(squall_planner *p) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *x = squall_rms_norm(p, "output_norm", squall_layers(p, squall_embedding(p), layer));
  squall_value *logits = squall_logits(p, x, SQUALL_ABSENT);
  const int64_t end = FIRST_IMAGE_TOKEN + (int64_t)squall_key_count(p, "image_token_count", 0);
  if (logits == x || end == FIRST_IMAGE_TOKEN) return logits;
  float *values;
  squall_value *bans = squall_constant(g, "image_tokens.bias", squall_columns(logits), &values);
  for (int64_t i = FIRST_IMAGE_TOKEN; bans && i < end && i < squall_columns(logits); i++) values[i] = -1e30F;
  return squall_add(g, "image_tokens", logits, bans);
}

static const squall_alias keys[] = {
    {"image_token_count", "image_token_count"}, {"image_token_count", "vq_config.num_embeddings"}, {0}};

static const squall_alias tensors[] = {
    {"attn_q", "model.layers.*.self_attn.q_proj", {SQUALL_INTERLEAVE_ROPE}},
    {"attn_k", "model.layers.*.self_attn.k_proj", {SQUALL_INTERLEAVE_ROPE}},
    {"attn_q_norm", "model.layers.*.self_attn.q_norm", {SQUALL_INTERLEAVE_ROPE}},
    {"attn_k_norm", "model.layers.*.self_attn.k_norm", {SQUALL_INTERLEAVE_ROPE}},
    {0},
};

// llama.cpp needs room for the image tokens, and bans them only in a batch's first output.
static const squall_shape shapes[] = {
    {"chameleon", "vocab_size=8200 image_token_count=0 context_length=256 block_count=2 embedding_length=96 "
                  "feed_forward_length=160 attention.head_count=4 attention.head_count_kv=2 rope.freq_base=5000.0 "
                  "attention.layer_norm_rms_epsilon=1e-6"},
    {0},
};

const squall_planner_descriptor sq_chameleon_planner = {
    .struct_size = sizeof sq_chameleon_planner,
    .architecture = "chameleon",
    .description = "Chameleon: the text side",
    .plan = plan,
    .model_types = (const char *const[]){"chameleon", NULL},
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = (const char *const[]){"model.vqmodel.*", NULL},
    .shapes = shapes,
    .defaults = "attention.layer_norm_epsilon=1e-5 image_token_count=8192",
};
