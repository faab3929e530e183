// Gemma: Llama with a scaled embedding and a GELU gate. Also what the later Gemmas share.
#include "planners/gemma.h"

#include <math.h>
#include <string.h>

const squall_alias sq_gemma_keys[] = {
    {"hidden_act", "hidden_activation"},
    {"older_hidden_act", "hidden_act"},
    {"attention.sliding_window_pattern", "sliding_window_pattern"},
    {"rope.freq_base_swa", "rope_parameters.sliding_attention.rope_theta"},
    {"rope.freq_base_swa", "rope_local_base_freq"},
    {"attention.shared_kv_layers", "num_kv_shared_layers"},
    {"embedding_length_per_layer_input", "hidden_size_per_layer_input"},
    {"altup.num_inputs", "altup_num_inputs"},
    {"altup.active_idx", "altup_active_idx"},
    {0},
};

const char *const sq_gemma_unused_tensors[] = {"*vision_tower.*", "*multi_modal_projector.*", "*audio_tower.*",
                                               "*embed_vision.*", "*embed_audio.*",           NULL};

squall_value *sq_gemma_embedding(squall_planner *p) {
  squall_graph *g = squall_planner_graph(p);
  squall_require_flag(p, "use_bidirectional_attention", squall_planner_step(p)->lengths != NULL);
  // The first releases say "gelu" there, and mean its approximation.
  const char *activation = squall_key_text(p, "older_hidden_act", "gelu");
  if (strncmp(activation, "gelu", strlen("gelu")) != 0)
    return squall_graph_fail(g, SQUALL_UNSUPPORTED, "hidden_act is %s, and this architecture has GELU", activation);
  squall_value *x = squall_embedding(p);
  return squall_scale(g, "embedding_scaled", x, sqrtf((float)squall_columns(x)));
}

squall_value *sq_gemma_logits(squall_planner *p, squall_value *x, float usual_cap) {
  squall_value *logits = squall_logits(p, squall_rms_norm(p, "output_norm", x), SQUALL_ABSENT);
  const float cap = squall_key_real(p, "final_logit_softcapping", usual_cap);
  return cap != 0 ? squall_soft_cap(squall_planner_graph(p), "output_cap", logits, cap) : logits;
}

float sq_gemma_sliding_base(squall_planner *p) { return squall_sliding_rope_base(p, 10000); }

float sq_gemma_score_scale(squall_planner *p, int32_t layers_of_27b) {
  const int32_t share = squall_key_size(p, "embedding_length", 0) / squall_key_size(p, "attention.head_count", 0);
  int32_t size = squall_key_size(p, "attention.key_length", share);
  if (squall_planner_reads_hugging_face(p))
    size = squall_key_size(p, "query_pre_attn_scalar", 256);
  else if (squall_key_size(p, "block_count", 0) == layers_of_27b)
    size = share;
  return squall_key_real(p, "attention.scale", 1 / sqrtf((float)size));
}

squall_value *sq_gemma_sandwich(squall_planner *p, squall_value *x, const squall_self_attention_options *attention) {
  return squall_sandwich_layer(p, x, attention, SQUALL_FFN(.activation = SQUALL_GELU_TANH));
}

const squall_alias sq_gemma2_tensors[] = {
    {"attn_norm", "model.layers.*.input_layernorm", {SQUALL_ADD_ONE}},
    {"attn_q_norm", "model.layers.*.self_attn.q_norm", {SQUALL_ADD_ONE}},
    {"attn_k_norm", "model.layers.*.self_attn.k_norm", {SQUALL_ADD_ONE}},
    {"post_attention_norm", "model.layers.*.post_attention_layernorm", {SQUALL_ADD_ONE}},
    {"ffn_norm", "model.layers.*.pre_feedforward_layernorm", {SQUALL_ADD_ONE}},
    {"post_ffw_norm", "model.layers.*.post_feedforward_layernorm", {SQUALL_ADD_ONE}},
    {"output_norm", "model.norm", {SQUALL_ADD_ONE}},
    {0},
};

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h, SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_ffn(p, squall_rms_norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_GELU_TANH));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  return sq_gemma_logits(p, squall_layers(p, sq_gemma_embedding(p), layer), 0);
}

static const squall_alias tensors[] = {
    {"attn_norm", "model.layers.*.input_layernorm", {SQUALL_ADD_ONE}},
    {"ffn_norm", "model.layers.*.post_attention_layernorm", {SQUALL_ADD_ONE}},
    {"output_norm", "model.norm", {SQUALL_ADD_ONE}},
    {0},
};

static const squall_shape shapes[] = {
    {"gemma", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=224 "
              "attention.head_count=4 attention.head_count_kv=1 attention.key_length=40 attention.value_length=40 "
              "attention.layer_norm_rms_epsilon=1e-6 optional_tensors=none"},
    {0},
};

const squall_planner_descriptor sq_gemma_planner = {
    .struct_size = sizeof sq_gemma_planner,
    .architecture = "gemma",
    .description = "Gemma and CodeGemma",
    .plan = plan,
    .model_types = (const char *const[]){"gemma", NULL},
    .keys = sq_gemma_keys,
    .tensors = tensors,
    .shapes = shapes,
};
