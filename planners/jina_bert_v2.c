// Jina's second BERT: ALiBi in both directions and a GELU gate. The model for code has three more norms in a layer.
#include "planners/bert.h"

static squall_value *layer(squall_planner *p, squall_value *x) {
  const squall_norm_kind qk_norm = squall_tensor_exists(p, "attn_q_norm.weight") ? SQUALL_LAYER_NORM : SQUALL_NO_NORM;
  squall_value *h = sq_bert_attention(
      p, x,
      *SQUALL_SELF_ATTENTION(.no_rope = true, .alibi = 8, .qk_norm = qk_norm, .qk_norm_span = SQUALL_QK_NORM_WHOLE));
  if (squall_tensor_exists(p, "attn_norm_2.weight"))
    h = squall_layer_norm(p, "attn_norm_2", squall_residual(p, "attn_residual_2", h, x));

  const bool has_gate = squall_tensor_exists(p, "ffn_gate.weight");
  const bool ungated =
      !has_gate && squall_tensor_rows(p, "ffn_up.weight") == squall_key_size(p, "feed_forward_length", 0);
  const squall_ffn_options *ffn =
      SQUALL_FFN(.activation = SQUALL_GELU, .bias = SQUALL_OPTIONAL, .ungated = ungated, .gate_in_up = !has_gate);
  return sq_bert_layer_output(p, h, squall_ffn(p, h, ffn));
}

static squall_value *plan(squall_planner *p) { return squall_layers(p, sq_bert_typed(p, squall_embedding(p)), layer); }

#define JINA SQ_TINY_BERT ",attn_q.bias,attn_k.bias,attn_v.bias,attn_output.bias,ffn_down.bias"

static const squall_shape shapes[] = {
    {"jina-bert-v2", JINA ",ffn_gate.weight,cls.weight,cls.bias"},
    {"jina-bert-v2-code",
     JINA ",attn_q_norm.weight,attn_q_norm.bias,attn_k_norm.bias,attn_norm_2.weight,attn_norm_2.bias"},
    {0},
};

const squall_planner_descriptor sq_jina_bert_v2_planner = {
    .struct_size = sizeof sq_jina_bert_v2_planner,
    .architecture = "jina-bert-v2",
    .description = "Jina Embeddings 2, Jina Reranker 1",
    .plan = plan,
    .shapes = shapes,
    .defaults = SQ_BERT_DEFAULTS,
    .encoder = true,
};
