// Llama 4: attention within chunks, but for every fourth layer, which sees everything and has no rope. A route's weight
// multiplies what its expert takes.
#include "planners/registry.h"

#include <string.h>

static squall_temperature temperature(squall_planner *p) {
  static const char key[] = "attn_temperature_tuning"; // the first folders have a number
  const bool tuned =
      squall_key_holds(p, key) == SQUALL_KEY_NUMBER ? squall_key_count(p, key, 1) : squall_key_flag(p, key, true);
  if (!tuned) return (squall_temperature){0};
  return (squall_temperature){squall_key_real(p, "attention.temperature_scale", 0.1F),
                              squall_key_size(p, "attention.temperature_length", 8192), 1};
}

// A GGUF file whose window is 0 has rope in every layer. It does not record QK norm, which Maverick's 128 experts lack.
static squall_value *attention(squall_planner *p, squall_value *x) {
  const int32_t chunk = squall_key_count(p, "attention.sliding_window", 8192);
  const int32_t period = squall_key_size(p, "no_rope_layer_interval", 4);
  const bool rope = squall_key_count(p, "no_rope_layers", !chunk || (squall_planner_layer(p) + 1) % period);
  const bool chunked =
      strcmp(squall_key_text(p, "layer_types", rope ? "chunked_attention" : ""), "chunked_attention") == 0;
  const bool norm = squall_key_flag(
      p, "use_qk_norm", squall_planner_reads_hugging_face(p) || squall_key_count(p, "expert_count", 0) != 128);
  return squall_self_attention(
      p, x,
      SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .qk_norm = norm && rope ? SQUALL_RMS_NORM : SQUALL_NO_NORM,
                            .qk_norm_span = SQUALL_QK_NORM_UNWEIGHTED, .qk_norm_after_rope = true, .no_rope = !rope,
                            .rope = SQUALL_ROPE_ADJACENT, .rope_factors = SQUALL_OPTIONAL,
                            .temperature = rope ? (squall_temperature){0} : temperature(p),
                            .window = chunked ? chunk : 0, .chunked = true,
                            .output_bias =
                                squall_key_flag(p, "attention_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT));
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  x = squall_residual(p, "attn_residual", x, attention(p, squall_rms_norm(p, "attn_norm", x)));

  squall_value *h = squall_rms_norm(p, "ffn_norm", x);
  squall_ffn_options dense = {sizeof dense, .activation = SQUALL_SILU};
  if (squall_layer_is_sparse(p)) {
    squall_value *routes = squall_router(p, h, SQUALL_ROUTER(.sigmoid = true));
    squall_value *routed =
        squall_routed_ffn(p, h, SQUALL_ROUTED_FFN(.routes = routes, .activation = SQUALL_SILU, .weighs_inputs = true));
    x = squall_residual(p, "ffn_residual_exps", x, routed);
    dense.width = squall_key_size(p, "expert_feed_forward_length", 0);
    dense.suffix = "_shexp";
  }
  return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, &dense));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias keys[] = {
    {"feed_forward_length", "intermediate_size_mlp"},     {"expert_feed_forward_length", "intermediate_size"},
    {"attention.sliding_window", "attention_chunk_size"}, {"attention.temperature_scale", "attn_scale"},
    {"attention.temperature_length", "floor_scale"},      {0},
};

static const squall_alias tensors[] = {
    {"ffn_gate", "model.layers.*.feed_forward.gate_proj"},
    {"ffn_up", "model.layers.*.feed_forward.up_proj"},
    {"ffn_down", "model.layers.*.feed_forward.down_proj"},
    {"ffn_gate_inp", "model.layers.*.feed_forward.router"},
    {"ffn_gate_exps", "model.layers.*.feed_forward.experts.gate_up_proj", {SQUALL_TRANSPOSE, SQUALL_FIRST_ROWS}},
    {"ffn_up_exps", "model.layers.*.feed_forward.experts.gate_up_proj", {SQUALL_TRANSPOSE, SQUALL_LAST_ROWS}},
    {"ffn_down_exps", "model.layers.*.feed_forward.experts.down_proj", {SQUALL_TRANSPOSE}},
    {"ffn_gate_shexp", "model.layers.*.feed_forward.shared_expert.gate_proj"},
    {"ffn_up_shexp", "model.layers.*.feed_forward.shared_expert.up_proj"},
    {"ffn_down_shexp", "model.layers.*.feed_forward.shared_expert.down_proj"},
    {0},
};

const squall_planner_descriptor sq_llama4_planner = {
    .struct_size = sizeof sq_llama4_planner,
    .architecture = "llama4",
    .description = "Llama 4 Scout and Maverick, for text; MobileLLM-R1",
    .plan = plan,
    .model_types = (const char *const[]){"llama4_text", "llama4", NULL},
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = (const char *const[]){"*vision_model.*", "*multi_modal_projector.*", NULL},
    .shapes =
        (const squall_shape[]){{"llama4", SQ_TINY_EXPERTS "block_count=4 expert_used_count=2 "
                                                          "expert_feed_forward_length=64 interleave_moe_layer_step=2"},
                               {0}},
    .defaults = "rope.freq_base=500000.0",
};
