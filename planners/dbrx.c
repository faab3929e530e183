// DBRX: LayerNorm without biases, and clamped queries, keys and values.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED,
                                                  .clamp = squall_key_real(p, "attention.clamp_kqv", 0),
                                                  .rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_layer_norm(p, "attn_output_norm", x);
  return squall_moe(p, h,
                    SQUALL_MOE(.residual = x, .activation = SQUALL_SILU, .normalize = true,
                               .width = squall_key_size(p, "feed_forward_length", 0)));
}

static squall_value *plan(squall_planner *p) {
  static const char norm[] = "ffn_config.moe_normalize_expert_weights";
  if (squall_planner_reads_hugging_face(p) && squall_key_real(p, norm, 1) != 1)
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "%s must be 1", norm);
  return squall_decoder(p, layer, SQUALL_LAYER_NORM);
}

static const squall_alias keys[] = {
    {"block_count", "n_layers"},
    {"context_length", "max_seq_len"},
    {"embedding_length", "d_model"},
    {"attention.head_count", "n_heads"},
    {"attention.head_count_kv", "attn_config.kv_n_heads"},
    {"attention.clamp_kqv", "attn_config.clip_qkv"},
    {"rope.freq_base", "attn_config.rope_theta"},
    {"feed_forward_length", "ffn_config.ffn_hidden_size"},
    {"expert_count", "ffn_config.moe_num_experts"},
    {"expert_used_count", "ffn_config.moe_top_k"},
    {"hidden_act", "ffn_config.ffn_act_fn.name"},
    {0},
};

static const squall_alias tensors[] = {
    {"token_embd", "transformer.wte"},
    {"attn_norm", "transformer.blocks.*.norm_attn_norm.norm_1"},
    {"attn_qkv", "transformer.blocks.*.norm_attn_norm.attn.Wqkv"},
    {"attn_output", "transformer.blocks.*.norm_attn_norm.attn.out_proj"},
    {"attn_output_norm", "transformer.blocks.*.norm_attn_norm.norm_2"},
    {"ffn_gate_inp", "transformer.blocks.*.ffn.router.layer"},
    {"ffn_gate_exps", "transformer.blocks.*.ffn.experts.mlp.w1"},
    {"ffn_up_exps", "transformer.blocks.*.ffn.experts.mlp.v1"},
    {"ffn_down_exps", "transformer.blocks.*.ffn.experts.mlp.w2", {SQUALL_TRANSPOSE}},
    {"output_norm", "transformer.norm_f"},
    {0},
};

const squall_planner_descriptor sq_dbrx_planner = {
    .struct_size = sizeof sq_dbrx_planner,
    .architecture = "dbrx",
    .description = "DBRX",
    .plan = plan,
    .model_types = (const char *const[]){"dbrx", NULL},
    .shapes =
        (const squall_shape[]){{"dbrx", SQ_TINY_LAYER_NORM "expert_count=7 expert_used_count=3 feed_forward_length=64 "
                                                           "attention.clamp_kqv=1.5 optional_tensors=output.weight"},
                               {0}},
    .keys = keys,
    .tensors = tensors,
    .defaults = "attention.layer_norm_epsilon=1e-5",
};
