// Nemotron-H and Nemotron 3: a layer is one of Mamba-2's mixer, attention without positions, and a network or experts.
#include "planners/mamba.h"

static squall_presence network_bias(squall_planner *p) {
  return squall_key_flag(p, "mlp_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;
}

// The routed experts may work on a narrower form of x.
static squall_value *experts(squall_planner *p, squall_value *x) {
  squall_value *routes =
      squall_router(p, x,
                    SQUALL_ROUTER(.sigmoid = true, .selection_bias = SQUALL_REQUIRED, .grouped = true,
                                  .normalize = squall_key_flag(p, "expert_weights_norm", false)));
  const int32_t latent = squall_key_count(p, "moe_latent_size", 0);
  squall_value *h = latent ? squall_linear(p, "ffn_latent_down", x, latent, network_bias(p)) : x;
  h = squall_routed_ffn(p, h, SQUALL_ROUTED_FFN(.routes = routes, .activation = SQUALL_RELU_SQUARED, .ungated = true));
  if (latent) h = squall_linear(p, "ffn_latent_up", h, squall_columns(x), network_bias(p));
  x = squall_ffn(p, x,
                 SQUALL_FFN(.activation = SQUALL_RELU_SQUARED, .bias = network_bias(p), .ungated = true,
                            .width = squall_key_size(p, "expert_shared_feed_forward_length", 0), .suffix = "_shexp"));
  return squall_residual(p, "ffn_sum", h, x);
}

// GGUF gives the other layers a width of 0.
static bool has_network(squall_planner *p) {
  if (!squall_planner_reads_hugging_face(p)) return squall_key_count(p, "feed_forward_length", 0);
  const bool has = squall_tensor_exists(p, "ffn_up.weight") || squall_tensor_exists(p, "ffn_gate_inp.weight");
  squall_key_derive(p, "feed_forward_length=%d", has ? squall_key_size(p, "feed_forward_length", 0) : 0);
  return has;
}

static squall_value *sublayer(squall_planner *p, squall_value *x) {
  const bool attends = !squall_layer_is_recurrent(p);
  if (!has_network(p))
    return attends ? squall_self_attention(p, x,
                                           SQUALL_SELF_ATTENTION(.qkv_bias = SQUALL_OPTIONAL, .no_rope = true,
                                                                 .output_bias = SQUALL_OPTIONAL))
                   : squall_mamba2(p, x, SQUALL_REQUIRED);
  if (squall_tensor_exists(p, "ffn_gate_inp.weight") && squall_key_count(p, "expert_count", 0)) return experts(p, x);
  return squall_ffn(p, x, SQUALL_FFN(.activation = SQUALL_RELU_SQUARED, .bias = SQUALL_OPTIONAL, .ungated = true));
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  return squall_residual(p, "residual", x, sublayer(p, squall_rms_norm(p, "attn_norm", x)));
}

// A configuration may only list its layers.
static void count_layers(squall_planner *p) {
  int32_t count = 0;
  for (bool exists = true; exists; count += exists) {
    squall_planner_enter_layer(p, count);
    exists = squall_tensor_exists(p, "attn_norm.weight");
    squall_planner_leave_layer(p);
  }
  squall_key_derive(p, "block_count=%d", count);
}

static squall_value *plan(squall_planner *p) {
  if (squall_planner_reads_hugging_face(p) && !squall_key_holds(p, "block_count")) count_layers(p);
  return squall_decoder(p, layer, SQUALL_RMS_NORM);
}

static const squall_alias keys[] = {
    {"attention.layer_norm_rms_epsilon", "layer_norm_epsilon"},
    {"attention.key_length", "attention_head_dim"},
    {"attention.value_length", "attention_head_dim"},
    {"hidden_act", "mlp_hidden_act"},
    {"ssm.conv_kernel", "conv_kernel"},
    {"ssm.state_size", "ssm_state_size"},
    {"ssm.group_count", "n_groups"},
    {"ssm.time_step_rank", "mamba_num_heads"},
    {"ssm.projection_bias", "use_bias"},
    {"expert_shared_feed_forward_length", "moe_shared_expert_intermediate_size"},
    {0},
};

#define MIXER "backbone.layers.*.mixer."

static const squall_alias tensors[] = {
    SQ_BACKBONE_TENSORS,
    {"attn_q", MIXER "q_proj"},
    {"attn_k", MIXER "k_proj"},
    {"attn_v", MIXER "v_proj"},
    {"attn_output", MIXER "o_proj"},
    {"ffn_up", MIXER "up_proj"},
    {"ffn_down", MIXER "down_proj"},
    {"ffn_gate_inp", MIXER "gate"},
    {"exp_probs_b.bias", MIXER "gate.e_score_correction_bias"},
    {"ffn_latent_down", MIXER "fc1_latent_proj"},
    {"ffn_latent_up", MIXER "fc2_latent_proj"},
    {"ffn_up_exps", MIXER "experts.#.up_proj"},
    {"ffn_down_exps", MIXER "experts.#.down_proj"},
    {"ffn_up_shexp", MIXER "shared_experts.up_proj"},
    {"ffn_down_shexp", MIXER "shared_experts.down_proj"},
    {0},
};

#define TINY                                                                                                           \
  SQ_TINY_MAMBA2 "block_count=4 attention.head_count_kv=[0,0,2,0] feed_forward_length=[0,160,0,96] "                   \
                 "ssm.inner_size=144 "

const squall_planner_descriptor sq_nemotron_h_planner = {
    .struct_size = sizeof sq_nemotron_h_planner,
    .architecture = "nemotron_h",
    .description = "Nemotron-H, Nemotron Nano 2",
    .plan = plan,
    .model_types = (const char *const[]){"nemotron_h", NULL},
    .keys = keys,
    .tensors = tensors,
    .shapes = (const squall_shape[]){{"nemotron_h", TINY}, {0}},
};

const squall_planner_descriptor sq_nemotron_h_moe_planner = {
    .struct_size = sizeof sq_nemotron_h_moe_planner,
    .architecture = "nemotron_h_moe",
    .description = "Nemotron 3 Nano and Super",
    .plan = plan,
    .model_types = (const char *const[]){"nemotron_h", NULL},
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = (const char *const[]){"mtp.*", NULL},
    .shapes = (const squall_shape[]){{"nemotron_h_moe",
                                      TINY "expert_count=7 expert_used_count=3 expert_feed_forward_length=64 "
                                           "expert_shared_feed_forward_length=96 expert_weights_norm=true "
                                           "expert_weights_scale=2.5 moe_latent_size=64"},
                                     {0}},
    .folder_mark = "n_routed_experts",
};
