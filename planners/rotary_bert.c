// BERT with rope in place of learned positions: Nomic's, with SwiGLU or with experts, and Jina's third.
#include "planners/bert.h"

static squall_value *attend(squall_planner *p, squall_value *x) {
  return sq_bert_attention(p, x, *SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES));
}

static squall_value *nomic_layer(squall_planner *p, squall_value *x) {
  x = attend(p, x);
  return sq_bert_layer_output(p, x, squall_ffn(p, x, SQUALL_FFN(.activation = SQUALL_SILU, .bias = SQUALL_OPTIONAL)));
}

// Jina's has no experts.
static squall_value *gelu_layer(squall_planner *p, squall_value *x) {
  const int32_t period = squall_key_count(p, "moe_every_n_layers", 0);
  x = attend(p, x);
  if (!period || squall_planner_layer(p) % period != 1) return sq_bert_layer_output(p, x, sq_bert_ffn(p, x));
  const squall_routed_ffn_options *experts =
      SQUALL_ROUTED_FFN(.routes = squall_router(p, x, NULL), .activation = SQUALL_GELU, .ungated = true,
                        .width = squall_key_size(p, "feed_forward_length", 0));
  return sq_bert_layer_output(p, x, squall_routed_ffn(p, x, experts));
}

static squall_value *plan_nomic(squall_planner *p) {
  static const char *const variants[] = {"prenorm", "parallel_block", "use_rms_norm", "rotary_emb_interleaved", NULL};
  for (const char *const *key = variants; *key; key++) squall_require_flag(p, *key, false);
  if (squall_key_count(p, "moe_every_n_layers", 0))
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED,
                             "Nomic's experts are read only from a GGUF file of the architecture nomic-bert-moe");
  return squall_layers(p, sq_bert_typed(p, squall_embedding(p)), nomic_layer);
}

static squall_value *plan_gelu(squall_planner *p) {
  return squall_layers(p, sq_bert_typed(p, squall_embedding(p)), gelu_layer);
}

// Of the folders from before transformers had the model.
static const squall_alias nomic_keys[] = {
    {"block_count", "n_layer"},
    {"context_length", "max_trained_positions"},
    {"embedding_length", "n_embd"},
    {"feed_forward_length", "n_inner"},
    {"attention.head_count", "n_head"},
    {"attention.layer_norm_epsilon", "layer_norm_epsilon"},
    {"rope.freq_base", "rotary_emb_base"},
    {"rope.dimension_fraction", "rotary_emb_fraction"},
    {0},
};

// The published names, and then those that transformers has in memory, where they are not Llama's.
static const squall_alias tensors[] = {
    {"token_embd", "embeddings.word_embeddings"},
    {"token_types", "embeddings.token_type_embeddings"},
    {"token_embd_norm", "emb_ln"},
    {"attn_qkv", "encoder.layers.*.attn.Wqkv"},
    {"attn_qkv", "encoder.layers.*.mixer.Wqkv"},
    {"attn_output", "encoder.layers.*.attn.out_proj"},
    {"attn_output", "encoder.layers.*.mixer.out_proj"},
    {"attn_output_norm", "encoder.layers.*.norm1"},
    {"ffn_gate", "encoder.layers.*.mlp.fc12"},
    {"ffn_up", "encoder.layers.*.mlp.fc11"},
    {"ffn_up", "encoder.layers.*.mlp.fc1"},
    {"ffn_down", "encoder.layers.*.mlp.fc2"},
    {"layer_output_norm", "encoder.layers.*.norm2"},
    {"token_embd_norm", "embeddings.LayerNorm"},
    {"attn_output_norm", "layers.*.post_attention_layernorm"},
    {"ffn_up", "layers.*.mlp.fc1"},
    {"ffn_down", "layers.*.mlp.fc2"},
    {"layer_output_norm", "layers.*.post_mlp_layernorm"},
    {"cls", "classifier.dense"},
    {"cls", "pooler.dense"},
    {"cls.output", "classifier.out_proj"},
    {"cls.output", "classifier"},
    {0},
};

static const char *const prefixes[] = {"nomic_bert.", "bert.", "roberta.", NULL};

const squall_planner_descriptor sq_nomic_bert_planner = {
    .struct_size = sizeof sq_nomic_bert_planner,
    .architecture = "nomic-bert",
    .description = "Nomic Embed 1 and 1.5",
    .plan = plan_nomic,
    .model_types = (const char *const[]){"nomic_bert", NULL},
    .keys = nomic_keys,
    .tensors = tensors,
    .unused_tensors = sq_bert_unused_tensors,
    .shapes = (const squall_shape[]){{"nomic-bert", SQ_TINY_BERT ",attn_qkv.weight rope.freq_base=1000.0"}, {0}},
    .defaults = SQ_BERT_DEFAULTS "rope.freq_base=1000.0",
    .stored_prefixes = prefixes,
    .encoder = true,
};

#define TINY_GELU SQ_TINY_BERT SQ_BERT_BIASES ",attn_qkv.weight,attn_qkv.bias rope.freq_base=2000.0"

const squall_planner_descriptor sq_nomic_bert_moe_planner = {
    .struct_size = sizeof sq_nomic_bert_moe_planner,
    .architecture = "nomic-bert-moe",
    .description = "Nomic Embed 2",
    .plan = plan_gelu,
    .shapes = (const squall_shape[]){{"nomic-bert-moe", TINY_GELU
                                      " block_count=3 moe_every_n_layers=2 expert_count=5 expert_used_count=2"},
                                     {0}},
    .defaults = SQ_BERT_DEFAULTS,
    .encoder = true,
};

const squall_planner_descriptor sq_jina_bert_v3_planner = {
    .struct_size = sizeof sq_jina_bert_v3_planner,
    .architecture = "jina-bert-v3",
    .description = "Jina Embeddings 3",
    .plan = plan_gelu,
    .model_types = (const char *const[]){"jina_embeddings_v3", NULL},
    .tensors = tensors,
    .unused_tensors = sq_bert_unused_tensors,
    .shapes = (const squall_shape[]){{"jina-bert-v3", TINY_GELU}, {0}},
    .defaults = SQ_BERT_DEFAULTS "attention.layer_norm_epsilon=1e-5 rope.freq_base=20000.0",
    .stored_prefixes = prefixes,
    .encoder = true,
};
