// Jamba: Mamba's mixer or attention without positions, and then a dense network or experts.
#include "planners/mamba.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_layer_is_recurrent(p) ? squall_mamba(p, h, true)
                                   : squall_self_attention(p, h, SQUALL_SELF_ATTENTION(.no_rope = true));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "ffn_norm", x);
  if (!squall_tensor_exists(p, "ffn_gate_inp.weight"))
    return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU)));
  return squall_moe(
      p, h,
      SQUALL_MOE(.residual = x, .activation = SQUALL_SILU, .width = squall_key_size(p, "feed_forward_length", 0)));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

#define EXPERTS "model.layers.*.feed_forward.experts."

static const squall_alias tensors[] = {
    SQ_JAMBA_TENSORS,
    {"ffn_gate_inp", "model.layers.*.feed_forward.router"},
    {"ffn_gate_exps", EXPERTS "#.gate_proj"},
    {"ffn_gate_exps", EXPERTS "gate_up_proj", {SQUALL_FIRST_ROWS}},
    {"ffn_up_exps", EXPERTS "#.up_proj"},
    {"ffn_up_exps", EXPERTS "gate_up_proj", {SQUALL_LAST_ROWS}},
    {"ffn_down_exps", EXPERTS "#.down_proj"},
    {"ffn_down_exps", EXPERTS "down_proj"},
    {0},
};

const squall_planner_descriptor sq_jamba_planner = {
    .struct_size = sizeof sq_jamba_planner,
    .architecture = "jamba",
    .description = "Jamba",
    .plan = plan,
    .model_types = (const char *const[]){"jamba", NULL},
    .keys = (const squall_alias[]){SQ_JAMBA_KEYS, {0}},
    .tensors = tensors,
    .shapes =
        (const squall_shape[]){{"jamba", SQ_TINY_MAMBA "block_count=3 attention.head_count_kv=[0,2,0] "
                                                       "feed_forward_length=64 expert_count=5 expert_used_count=2"},
                               {0}},
};
