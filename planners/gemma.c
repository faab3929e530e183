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

const char *const sq_gemma_unused_tensors[] = {"*vision_tower.*",
                                               "*multi_modal_projector.*",
                                               "*audio_tower.*",
                                               "*embed_vision.*",
                                               "*embed_audio.*",
                                               "*vision_embedder.*",
                                               NULL};

squall_value *sq_gemma_embedding(squall_planner *p) {
  squall_graph *g = squall_planner_graph(p);
  if (squall_key_holds(p, "use_bidirectional_attention") != SQUALL_KEY_TEXT)
    squall_require_flag(p, "use_bidirectional_attention", squall_planner_step(p)->lengths != NULL);
  else if (strcmp(squall_key_text(p, "use_bidirectional_attention", ""), "vision") != 0)
    return squall_graph_fail(g, SQUALL_UNSUPPORTED, "use_bidirectional_attention is supported for images only");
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

squall_value *sq_gemma_vector(squall_planner *p, const char *tensor, int64_t size, int64_t columns, float factor) {
  float *values;
  squall_value *row = squall_constant(squall_planner_graph(p), tensor, columns, &values);
  squall_tensor_vector(p, tensor, size, values);
  for (int64_t i = squall_columns(row); i-- > 0;) values[i] = values[i % size] * factor;
  return row;
}

squall_value *sq_gemma_scaled_norm(squall_planner *p, const char *name, const char *tensor, squall_value *x,
                                   int64_t group, float factor) {
  squall_value *weight = sq_gemma_vector(p, tensor, group, squall_columns(x), factor);
  const float epsilon = squall_key_real(p, "attention.layer_norm_rms_epsilon", NAN);
  return squall_norm(squall_planner_graph(p), name, x,
                     SQUALL_NORM(.weight = weight, .epsilon = epsilon, .group = group));
}

static const char layer_inputs[] = "per_layer_inputs";

// The table is too large to be worth a device's memory.
void sq_gemma_layer_inputs(squall_planner *p, squall_value *x, int32_t size) {
  static const char table[] = "per_layer_token_embd.weight";
  squall_graph *g = squall_planner_graph(p);
  const int64_t columns = (int64_t)squall_key_size(p, "block_count", 0) * size, rows = squall_tensor_rows(p, table);
  squall_value *own = squall_tensor_token_rows(p, table, rows ? rows : squall_key_size(p, "vocab_size", 0), columns);
  own = squall_scale(g, "per_layer_embedding", own, sqrtf((float)size / 2));
  squall_value *h = squall_linear(p, "per_layer_model_proj", x, columns, SQUALL_ABSENT);
  h = squall_scale(g, "per_layer_proj_scaled", h, 1 / sqrtf((float)squall_columns(x)));
  h = sq_gemma_scaled_norm(p, "per_layer_proj_norm", "per_layer_proj_norm.weight", h, size, (float)M_SQRT1_2);
  squall_add(g, layer_inputs, h, own);
}

squall_value *sq_gemma_gated_layer_input(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *inputs = squall_graph_find(g, layer_inputs);
  const int64_t size = squall_columns(inputs) / squall_key_size(p, "block_count", 0);
  squall_value *h = squall_linear(p, "inp_gate", x, size, SQUALL_ABSENT);
  h = squall_glu(g, "inp_glu", h, squall_slice(g, inputs, squall_planner_layer(p) * size, size), SQUALL_GELU_TANH);
  return squall_rms_norm(p, "post_norm", squall_linear(p, "proj", h, squall_columns(x), SQUALL_ABSENT));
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
