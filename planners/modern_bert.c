// ModernBERT: LayerNorm before each sublayer, rope and a GELU gate. Two layers of three see only a window each way.
#include "planners/registry.h"

#include <string.h>

static squall_activation activation(squall_planner *p, const char *key) {
  const char *name = squall_key_text(p, key, "gelu");
  if (strcmp(name, "silu") == 0) return SQUALL_SILU;
  if (strncmp(name, "gelu", strlen("gelu")) != 0)
    squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "%s is %s, which is not supported", key, name);
  return SQUALL_GELU;
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t index = squall_planner_layer(p), span = squall_key_count(p, "attention.sliding_window", 0);
  const bool slides = span && sq_layer_slides(p, index % squall_key_size(p, "attention.sliding_window_pattern", 3));
  squall_value *h = index || squall_tensor_exists(p, "attn_norm.weight") ? squall_layer_norm(p, "attn_norm", x) : x;
  const float local_base = slides ? squall_key_real(p, "rope.freq_base_swa", 10000) : 0;
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .rope = SQUALL_ROPE_HALVES,
                                                  .window = slides ? span / 2 + 1 : 0, .rope_unscaled_base = local_base,
                                                  .qkv_bias = SQUALL_OPTIONAL, .output_bias = SQUALL_OPTIONAL));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_layer_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h,
                 SQUALL_FFN(.activation = activation(p, "hidden_act"), .gate_in_up = true, .bias = SQUALL_OPTIONAL));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layer_norm(p, "token_embd_norm", squall_embedding(p));
  return squall_layer_norm(p, "output_norm", squall_layers(p, x, layer));
}

static squall_value *classify(squall_planner *p, squall_value *pooled) {
  return squall_classifier(p, pooled, activation(p, "classifier_activation"));
}

static const squall_alias keys[] = {
    {"attention.layer_norm_epsilon", "norm_eps"},
    {"attention.sliding_window", "local_attention"},
    {"attention.sliding_window_pattern", "global_attn_every_n_layers"},
    {"rope.freq_base", "global_rope_theta"},
    {"rope.freq_base_swa", "rope_parameters.sliding_attention.rope_theta"},
    {"rope.freq_base_swa", "local_rope_theta"},
    {"hidden_act", "hidden_activation"},
    {0},
};

static const squall_alias tensors[] = {
    {"token_embd", "model.embeddings.tok_embeddings"},
    {"token_embd_norm", "model.embeddings.norm"},
    {"attn_norm", "model.layers.*.attn_norm"},
    {"attn_qkv", "model.layers.*.attn.Wqkv"},
    {"attn_output", "model.layers.*.attn.Wo"},
    {"ffn_norm", "model.layers.*.mlp_norm"},
    {"ffn_up", "model.layers.*.mlp.Wi"},
    {"ffn_down", "model.layers.*.mlp.Wo"},
    {"output_norm", "model.final_norm"},
    {"cls", "head.dense"},
    {"cls.norm", "head.norm"},
    {"cls.output", "classifier"},
    {0},
};

static const squall_shape shapes[] = {
    {"modern-bert", "vocab_size=300 context_length=256 block_count=4 embedding_length=96 feed_forward_length=160 "
                    "attention.head_count=4 attention.sliding_window=38 rope.freq_base=5000.0 rope.freq_base_swa=200.0 "
                    "attention.layer_norm_epsilon=1e-5 attention.causal=false pooling_type=2 "
                    "optional_tensors=cls.weight,cls.norm.weight,cls.output.weight,cls.output.bias"},
    {0},
};

const squall_planner_descriptor sq_modern_bert_planner = {
    .struct_size = sizeof sq_modern_bert_planner,
    .architecture = "modern-bert",
    .description = "ModernBERT, mmBERT, Granite Embedding R2",
    .plan = plan,
    .model_types = (const char *const[]){"modernbert", NULL},
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = (const char *const[]){"decoder.*", NULL},
    .shapes = shapes,
    .defaults = "attention.causal=false attention.layer_norm_epsilon=1e-5 attention.sliding_window=128 "
                "rope.freq_base=160000.0 classifier_pooling=cls",
    .gguf_defaults = "attention.sliding_window=0 classifier_pooling=mean",
    .encoder = true,
    .classify = classify,
};
