// Gemma 4: Gemma 3's layer, with larger heads where it sees everything. The small models have Gemma 3n's layer inputs
// and shared caches. The large ones take those layers' keys as values, and one has experts beside its network.
#include "planners/gemma.h"

#include <math.h>
#include <stdio.h>

static bool slides(squall_planner *p) {
  const bool last = squall_planner_layer(p) + 1 == squall_key_size(p, "block_count", 0);
  return squall_key_flag(p, "attention.sliding_window_pattern", sq_layer_slides_by_period(p, 6) && !last);
}

static int32_t cached_layers(squall_planner *p) {
  return squall_key_size(p, "block_count", 0) - squall_key_count(p, "attention.shared_kv_layers", 0);
}

// The last layers attend to the latest cache of their kind.
static int32_t cache_layers_back(squall_planner *p, bool sliding) {
  const int32_t layer = squall_planner_layer(p);
  int32_t source = cached_layers(p);
  if (layer < source) return 0;
  squall_planner_leave_layer(p);
  for (bool found = false; !found && --source >= 0; squall_planner_leave_layer(p)) {
    squall_planner_enter_layer(p, source);
    found = slides(p) == sliding;
  }
  squall_planner_enter_layer(p, layer);
  if (source >= 0) return layer - source;
  squall_graph_fail(squall_planner_graph(p), SQUALL_BAD_FILE,
                    "attention.shared_kv_layers leaves layer %d no cache of its kind to share", layer);
  return 0;
}

// Newer folders list what each layer has of its own, under its number with or without zeros in front.
static int32_t layer_setting(squall_planner *p, const char *name, int32_t fallback) {
  for (int digits = 1; digits <= 3 && squall_planner_reads_hugging_face(p); digits++) {
    char key[64];
    snprintf(key, sizeof key, "per_layer_config.%0*d.%s", digits, squall_planner_layer(p), name);
    if (squall_key_holds(p, key)) return squall_key_size(p, key, 0);
  }
  return fallback;
}

static int32_t head_size(squall_planner *p, bool sliding) {
  const int32_t size = squall_key_size(p, sliding ? "attention.key_length_swa" : "attention.key_length",
                                       layer_setting(p, "head_dim", sliding ? 256 : 512));
  if (squall_key_size(p, sliding ? "attention.value_length_swa" : "attention.value_length", size) != size)
    squall_graph_fail(squall_planner_graph(p), SQUALL_BAD_FILE, "keys and values must have one length");
  return size;
}

static squall_value *attention(squall_planner *p, squall_value *x) {
  const bool sliding = slides(p);
  const bool no_values = !sliding && squall_key_flag(p, "attention_k_eq_v", !squall_tensor_exists(p, "attn_v.weight"));
  const int32_t size = head_size(p, sliding);
  int32_t key_heads = squall_key_count(p, "num_key_value_heads", 0);
  if (no_values) key_heads = squall_key_count(p, "num_global_key_value_heads", key_heads);
  return squall_self_attention(
      p, x,
      SQUALL_SELF_ATTENTION(.key_heads = layer_setting(p, "num_key_value_heads", key_heads), .head_size = size,
                            .keys_as_values = no_values, .qk_norm = SQUALL_RMS_NORM, .value_norm = true,
                            .rope = SQUALL_ROPE_HALVES, .rope_factors = SQUALL_OPTIONAL,
                            .rope_width =
                                squall_key_size(p, sliding ? "rope.dimension_count_swa" : "rope.dimension_count", size),
                            .rope_unscaled_base = sliding ? sq_gemma_sliding_base(p) : 0,
                            .cache_layers_back = cache_layers_back(p, sliding), .scale = 1,
                            .window = sliding ? squall_key_size(p, "attention.sliding_window", 512) : 0));
}

static squall_value *experts(squall_planner *p, squall_value *x) {
  const int64_t width = squall_columns(x);
  squall_value *h = sq_gemma_scaled_norm(p, "ffn_router_norm", "ffn_gate_inp.scale", x, width, 1 / sqrtf((float)width));
  squall_value *routes = squall_router(p, h, SQUALL_ROUTER(.normalize = true, .expert_scales = SQUALL_OPTIONAL));
  h = squall_rms_norm(p, "pre_ffw_norm_2", x);
  h = squall_routed_ffn(p, h, SQUALL_ROUTED_FFN(.routes = routes, .activation = SQUALL_GELU_TANH));
  return squall_rms_norm(p, "post_ffw_norm_2", h);
}

static squall_value *feed_forward(squall_planner *p, squall_value *x) {
  const bool doubled = squall_key_flag(p, "use_double_wide_mlp", false) && squall_planner_layer(p) >= cached_layers(p);
  const int32_t usual = squall_planner_reads_hugging_face(p) ? squall_key_size(p, "intermediate_size", 0) : 0;
  squall_value *h =
      squall_ffn(p, squall_rms_norm(p, "ffn_norm", x),
                 SQUALL_FFN(.activation = SQUALL_GELU_TANH,
                            .width = squall_key_size(p, "feed_forward_length", doubled ? 2 * usual : usual)));
  if (!squall_key_flag(p, "enable_moe_block", squall_key_count(p, "expert_count", 0) > 0)) return h;
  h = squall_rms_norm(p, "post_ffw_norm_1", h);
  return squall_add(squall_planner_graph(p), "ffn_sum", h, experts(p, x));
}

static int32_t layer_input_size(squall_planner *p) {
  return squall_key_count(p, "embedding_length_per_layer_input", 0);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  static const char scale[] = "layer_output_scale.weight";
  squall_value *h = attention(p, squall_rms_norm(p, "attn_norm", x));
  x = squall_residual(p, "attn_residual", x, squall_rms_norm(p, "post_attention_norm", h));
  x = squall_residual(p, "ffn_residual", x, squall_rms_norm(p, "post_ffw_norm", feed_forward(p, x)));
  if (layer_input_size(p)) x = squall_residual(p, "inp_residual", x, sq_gemma_gated_layer_input(p, x));
  if (!squall_tensor_exists(p, scale)) return x;
  return squall_multiply(squall_planner_graph(p), "layer_output", x, sq_gemma_vector(p, scale, 1, 1, 1));
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = sq_gemma_embedding(p);
  if (layer_input_size(p)) sq_gemma_layer_inputs(p, x, layer_input_size(p));
  return sq_gemma_logits(p, squall_layers(p, x, layer), 0);
}

static const squall_alias keys[] = {
    {"hidden_act", "hidden_activation"},
    {"feed_forward_length", ""}, // these three vary by layer, and a folder has the first layers'
    {"attention.head_count_kv", ""},
    {"attention.value_length", ""},
    {"attention.key_length", "global_head_dim"},
    {"attention.key_length", ""},
    {"attention.key_length_swa", "head_dim"},
    {"attention.shared_kv_layers", "num_kv_shared_layers"},
    {"embedding_length_per_layer_input", "hidden_size_per_layer_input"},
    {"expert_used_count", "top_k_experts"},
    {"expert_feed_forward_length", "expert_intermediate_size"},
    {"rope.freq_base_swa", "rope_parameters.sliding_attention.rope_theta"},
    {0},
};

static const squall_alias tensors[] = {
    SQ_GEMMA_LATER_TENSORS,
    {"layer_output_scale", "model.layers.*.layer_scalar"},
    {"ffn_gate_inp.scale", "model.layers.*.router.scale"},
    {"ffn_down_exps.scale", "model.layers.*.router.per_expert_scale"},
    {"ffn_gate_inp.weight", "model.layers.*.router.proj.weight"},
    {"ffn_gate_exps", "model.layers.*.experts.gate_up_proj", {SQUALL_FIRST_ROWS}},
    {"ffn_up_exps", "model.layers.*.experts.gate_up_proj", {SQUALL_LAST_ROWS}},
    {"ffn_down_exps.weight", "model.layers.*.experts.down_proj"},
    {"pre_ffw_norm_2", "model.layers.*.pre_feedforward_layernorm_2"},
    {"post_ffw_norm_1", "model.layers.*.post_feedforward_layernorm_1"},
    {"post_ffw_norm_2", "model.layers.*.post_feedforward_layernorm_2"},
    {0},
};

static const squall_shape shapes[] = {
    {"gemma4",
     "vocab_size=300 context_length=256 block_count=5 embedding_length=64 feed_forward_length=[96,96,96,128,128] "
     "attention.head_count=4 attention.head_count_kv=[2,2,1,2,1] attention.key_length=16 attention.value_length=16 "
     "attention.key_length_swa=8 attention.value_length_swa=8 rope.dimension_count=16 rope.dimension_count_swa=8 "
     "attention.sliding_window=19 attention.sliding_window_pattern=[true,true,false,true,false] "
     "attention.shared_kv_layers=2 embedding_length_per_layer_input=32 rope.freq_base=3000.0 "
     "rope.freq_base_swa=40.0 attention.layer_norm_rms_epsilon=1e-6 final_logit_softcapping=3.0 "
     "expert_count=7 expert_used_count=3 expert_feed_forward_length=32"},
    {0},
};

const squall_planner_descriptor sq_gemma4_planner = {
    .struct_size = sizeof sq_gemma4_planner,
    .architecture = "gemma4",
    .description = "Gemma 4, for text",
    .plan = plan,
    .model_types = (const char *const[]){"gemma4_text", "gemma4", "gemma4_unified_text", "gemma4_unified", NULL},
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = sq_gemma_unused_tensors,
    .shapes = shapes,
    .defaults = "embedding_length_per_layer_input=0 rope.freq_base=1000000.0 rope.scaling.folder_type=proportional "
                "rope.dimension_fraction=0.25",
    .gguf_defaults = "rope.scaling.folder_type=none",
};
