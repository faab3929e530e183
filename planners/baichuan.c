// Baichuan and Refact: Llama's layer, with ALiBi in place of rope in all but Baichuan 7B.
#include "planners/registry.h"

static squall_value *layer(squall_planner *p, squall_value *x, const squall_self_attention_options *attention) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  x = squall_residual(p, "attn_residual", x, squall_self_attention(p, h, attention));

  h = squall_rms_norm(p, "ffn_norm", x);
  return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU)));
}

static squall_value *rope_layer(squall_planner *p, squall_value *x) {
  return layer(p, x, SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_ADJACENT));
}

static squall_value *alibi_layer(squall_planner *p, squall_value *x) {
  return layer(p, x, SQUALL_SELF_ATTENTION(.no_rope = true, .alibi = 8));
}

static squall_value *plan(squall_planner *p, squall_layer_fn *each_layer) {
  squall_value *x = squall_layers(p, squall_embedding(p), each_layer);
  return squall_logits(p, squall_rms_norm(p, "output_norm", x), SQUALL_ABSENT);
}

// No key tells Baichuan 13B from 7B.
static squall_value *plan_baichuan(squall_planner *p) {
  enum { LAYERS_OF_13B = 40 };
  return plan(p, squall_key_size(p, "block_count", 0) == LAYERS_OF_13B ? alibi_layer : rope_layer);
}

static squall_value *plan_refact(squall_planner *p) { return plan(p, alibi_layer); }

#define TINY                                                                                                           \
  "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "                       \
  "attention.head_count=6 attention.layer_norm_rms_epsilon=1e-6"

const squall_planner_descriptor sq_baichuan_planner = {
    .struct_size = sizeof sq_baichuan_planner,
    .architecture = "baichuan",
    .description = "Baichuan 1 and 2",
    .plan = plan_baichuan,
    .shapes = (const squall_shape[]){{"baichuan", TINY}, {0}},
};

const squall_planner_descriptor sq_refact_planner = {
    .struct_size = sizeof sq_refact_planner,
    .architecture = "refact",
    .description = "Refact 1.6B",
    .plan = plan_refact,
    .shapes = (const squall_shape[]){{"refact", TINY " attention.head_count_kv=1"}, {0}},
};
