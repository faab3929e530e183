// CogVLM's text side: Llama, with a second set of matrices, the visual expert, for rows that a batch gives as
// embeddings.
#include "planners/registry.h"

// Without embeddings a file's visual expert stays unread. An invented model has one all the same.
static bool has_visual_expert(squall_planner *p) {
  static const char *const tensors[] = {"vis_attn_qkv.weight", "vis_attn_output.weight", "vis_gate.weight",
                                        "vis_up.weight",       "vis_down.weight",        NULL};
  if (squall_planner_step(p)->token_shares || !squall_tensor_rows(p, "attn_qkv.weight")) return true;
  for (const char *const *name = tensors; *name; name++) squall_tensor_skip(p, *name);
  return false;
}

// Each row takes one of the two, as visual + share * (text - visual).
static squall_value *choose(squall_planner *p, const char *name, squall_value *text, squall_value *visual) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *shares = squall_planner_step(p)->token_shares;
  if (!shares) return text;
  squall_graph_enter(g, name);
  squall_value *gap = squall_add(g, "gap", text, squall_scale(g, "negated", visual, -1));
  gap = squall_multiply(g, "kept", gap, shares);
  squall_graph_leave(g);
  return squall_add(g, name, visual, gap);
}

static squall_value *attend(squall_planner *p, squall_value *x, bool sees) {
  squall_graph *g = squall_planner_graph(p);
  const squall_self_attention_options *options =
      SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .rope = SQUALL_ROPE_HALVES);
  squall_heads heads = {sizeof heads};
  squall_project_heads(p, x, options, &heads);
  if (sees) {
    const int64_t qk = squall_columns(heads.qk), values = squall_columns(heads.values);
    squall_value *visual = squall_linear(p, "vis_attn_qkv", x, qk + values, SQUALL_ABSENT);
    heads.qk = choose(p, "qk_chosen", heads.qk, squall_slice(g, visual, 0, qk));
    heads.values = choose(p, "v_chosen", heads.values, squall_slice(g, visual, qk, values));
  }
  squall_position_heads(p, options, &heads);
  squall_value *mixed = squall_attend(p, options, &heads);
  squall_value *text = squall_linear(p, "attn_output", mixed, squall_columns(x), SQUALL_ABSENT);
  return sees ? choose(p, "attn_chosen", text,
                       squall_linear(p, "vis_attn_output", mixed, squall_columns(x), SQUALL_ABSENT))
              : text;
}

static squall_value *visual_ffn(squall_planner *p, squall_value *x) {
  const int32_t width = squall_key_size(p, "feed_forward_length", 0);
  squall_value *gate = squall_linear(p, "vis_gate", x, width, SQUALL_ABSENT);
  squall_value *up = squall_linear(p, "vis_up", x, width, SQUALL_ABSENT);
  squall_value *hidden = squall_glu(squall_planner_graph(p), "vis_glu", gate, up, SQUALL_SILU);
  return squall_linear(p, "vis_down", hidden, squall_columns(x), SQUALL_ABSENT);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const bool sees = has_visual_expert(p);
  x = squall_residual(p, "attn_residual", x, attend(p, squall_rms_norm(p, "attn_norm", x), sees));

  squall_value *h = squall_rms_norm(p, "ffn_norm", x), *text = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU));
  return squall_residual(p, "ffn_residual", x, sees ? choose(p, "ffn_chosen", text, visual_ffn(p, h)) : text);
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_shape shapes[] = {
    {"cogvlm", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
               "attention.head_count=4 attention.layer_norm_rms_epsilon=1e-6"},
    {0},
};

const squall_planner_descriptor sq_cogvlm_planner = {
    .struct_size = sizeof sq_cogvlm_planner,
    .architecture = "cogvlm",
    .description = "CogVLM: the text side",
    .plan = plan,
    .shapes = shapes,
};
