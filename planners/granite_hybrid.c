// Granite 4 and Bamba: Granite, with Mamba-2's mixer in place of most of its attention.
#include "planners/granite.h"
#include "planners/mamba.h"

#include <string.h>

// GGUF gives this key a second meaning.
static bool has_rope(squall_planner *p) {
  const bool bamba = strcmp(squall_key_text(p, "model_type", "bamba"), "bamba") == 0;
  const bool usually = bamba || strcmp(squall_key_text(p, "position_embedding_type", ""), "rope") == 0;
  return squall_key_flag(p, "rope.scaling.finetuned", usually);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_layer_is_recurrent(p) ? squall_mamba2(p, h, SQUALL_REQUIRED) : sq_granite_attention(p, h, has_rope(p));
  return sq_granite_feed_forward(p, sq_granite_residual(p, "attn_residual", x, h));
}

// Without experts, a folder's shared network is the only one.
static squall_value *plan(squall_planner *p) {
  const int32_t shared = squall_key_count(p, "shared_intermediate_size", 0);
  if (shared && !squall_key_count(p, "expert_count", 0)) squall_key_derive(p, "feed_forward_length=%d", shared);
  return sq_granite_decoder(p, layer);
}

static const squall_alias tensors[] = {
    SQ_GRANITE_TENSORS,
    SQ_JAMBA_TENSORS,
    {"ffn_norm", "model.layers.*.post_attention_layernorm"},
    {"ffn_gate", "model.layers.*.shared_mlp.input_linear", {SQUALL_FIRST_ROWS}},
    {"ffn_up", "model.layers.*.shared_mlp.input_linear", {SQUALL_LAST_ROWS}},
    {"ffn_down", "model.layers.*.shared_mlp.output_linear"},
    {"output_norm", "model.norm"},
    {0},
};

const squall_planner_descriptor sq_granitehybrid_planner = {
    .struct_size = sizeof sq_granitehybrid_planner,
    .architecture = "granitehybrid",
    .description = "Granite 4 H, Bamba",
    .plan = plan,
    .model_types = (const char *const[]){"granitemoehybrid", "bamba", NULL},
    .keys = (const squall_alias[]){SQ_GRANITE_KEYS, SQ_JAMBA_KEYS, {0}},
    .tensors = tensors,
    .shapes =
        (const squall_shape[]){
            {"granitehybrid",
             SQ_TINY_MAMBA2 "block_count=3 attention.head_count_kv=[0,2,0] embedding_scale=3.0 residual_scale=0.6 "
                            "logit_scale=2.5 attention.scale=0.4 feed_forward_length=64 expert_count=7 "
                            "expert_used_count=2 expert_shared_feed_forward_length=96 rope.scaling.finetuned=false"},
            {0}},
};
