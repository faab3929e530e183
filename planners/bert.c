// BERT, RoBERTa and DistilBERT: learned positions, and a LayerNorm after each residual. Also what relatives share.
#include "planners/bert.h"

#include <string.h>

squall_value *sq_bert_typed(squall_planner *p, squall_value *x) {
  static const char name[] = "token_types.weight";
  squall_graph *g = squall_planner_graph(p);
  if (squall_tensor_exists(p, name)) {
    const int32_t count = squall_key_size(p, "type_vocab_size", squall_tensor_rows(p, name) == 1 ? 1 : 2);
    float *values;
    squall_value *rows =
        count > 1 ? squall_gather(g, "type_embedding", squall_tensor_matrix(p, name, count, squall_columns(x)),
                                  squall_planner_segments(p))
                  : squall_constant(g, name, squall_columns(x), &values);
    if (rows && count == 1) squall_tensor_vectors(p, name, 1, squall_columns(x), values);
    x = squall_add(g, "typed", x, rows);
  }
  return squall_layer_norm(p, "token_embd_norm", x);
}

squall_value *sq_bert_attention(squall_planner *p, squall_value *x, squall_self_attention_options options) {
  options.qkv_bias = options.output_bias = SQUALL_OPTIONAL;
  x = squall_residual(p, "attn_residual", x, squall_self_attention(p, x, &options));
  return squall_layer_norm(p, "attn_output_norm", x);
}

squall_value *sq_bert_layer_output(squall_planner *p, squall_value *x, squall_value *change) {
  return squall_layer_norm(p, "layer_output_norm", squall_residual(p, "ffn_residual", x, change));
}

squall_value *sq_bert_ffn(squall_planner *p, squall_value *x) {
  return squall_ffn(p, x, SQUALL_FFN(.activation = SQUALL_GELU, .ungated = true, .bias = SQUALL_OPTIONAL));
}

const char *const sq_bert_unused_tensors[] = {"*embeddings.position_ids",
                                              "*embeddings.token_type_ids",
                                              "*embeddings.position_embeddings.weight",
                                              "*pooler.*",
                                              "cls.predictions.*",
                                              "cls.seq_relationship.*",
                                              "lm_head.*",
                                              "vocab_*",
                                              "qa_outputs.*",
                                              NULL};

static squall_value *layer(squall_planner *p, squall_value *x) {
  x = sq_bert_attention(p, x, *SQUALL_SELF_ATTENTION(.no_rope = true));
  return sq_bert_layer_output(p, x, sq_bert_ffn(p, x));
}

// RoBERTa's positions start after its padding token. GGUF leaves out the rows before that.
static int32_t position_count(squall_planner *p) {
  const int32_t rows = squall_key_size(p, "context_length", 0);
  const char *type = squall_planner_reads_hugging_face(p) ? squall_key_text(p, "model_type", "") : "";
  if (!strstr(type, "roberta") && strcmp(type, "camembert") != 0) return rows;
  return rows - 1 - squall_key_count(p, "pad_token_id", 1);
}

static squall_value *plan(squall_planner *p) {
  const char *positions = squall_key_text(p, "position_embedding_type", "absolute");
  if (strcmp(positions, "absolute") != 0)
    return squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED,
                             "position_embedding_type is %s, which is not supported; get a GGUF version of the model",
                             positions);
  squall_require_flag(p, "is_decoder", false);
  squall_value *x = sq_add_positions(p, squall_embedding(p), position_count(p));
  return squall_layers(p, sq_bert_typed(p, x), layer);
}

// DistilBERT is the one without token types.
static squall_value *classify(squall_planner *p, squall_value *pooled) {
  return squall_classifier(p, pooled, squall_tensor_exists(p, "token_types.weight") ? SQUALL_TANH : SQUALL_RELU);
}

static const squall_alias keys[] = {
    {"block_count", "n_layers"},
    {"embedding_length", "dim"},
    {"feed_forward_length", "hidden_dim"},
    {"attention.head_count", "n_heads"},
    {"hidden_act", "hidden_act"},
    {"hidden_act", "activation"},
    {0},
};

// The first checkpoints say gamma and beta.
// clang-format off
#define NORM(gguf, stored) {gguf ".weight", stored ".weight"}, {gguf ".weight", stored ".gamma"}, \
                           {gguf ".bias", stored ".bias"}, {gguf ".bias", stored ".beta"}
// clang-format on

static const squall_alias tensors[] = {
    {"token_embd", "embeddings.word_embeddings"},
    {"token_types", "embeddings.token_type_embeddings"},
    {"position_embd", "embeddings.position_embeddings", {SQUALL_LAST_ROWS}},
    NORM("token_embd_norm", "embeddings.LayerNorm"),
    {"attn_q", "encoder.layer.*.attention.self.query"},
    {"attn_k", "encoder.layer.*.attention.self.key"},
    {"attn_v", "encoder.layer.*.attention.self.value"},
    {"attn_output", "encoder.layer.*.attention.output.dense"},
    NORM("attn_output_norm", "encoder.layer.*.attention.output.LayerNorm"),
    {"ffn_up", "encoder.layer.*.intermediate.dense"},
    {"ffn_down", "encoder.layer.*.output.dense"},
    NORM("layer_output_norm", "encoder.layer.*.output.LayerNorm"),
    {"attn_q", "transformer.layer.*.attention.q_lin"},
    {"attn_k", "transformer.layer.*.attention.k_lin"},
    {"attn_v", "transformer.layer.*.attention.v_lin"},
    {"attn_output", "transformer.layer.*.attention.out_lin"},
    {"attn_output_norm", "transformer.layer.*.sa_layer_norm"},
    {"ffn_up", "transformer.layer.*.ffn.lin1"},
    {"ffn_down", "transformer.layer.*.ffn.lin2"},
    {"layer_output_norm", "transformer.layer.*.output_layer_norm"},
    {"cls", "classifier.dense"},
    {"cls", "pre_classifier"},
    {"cls", "pooler.dense"},
    {"cls.output", "classifier.out_proj"},
    {"cls.output", "classifier"},
    {0},
};

#define BERT SQ_TINY_BERT SQ_BERT_BIASES

static const squall_shape shapes[] = {
    {"bert", BERT ",cls.weight,cls.bias,cls.output.weight,cls.output.bias"},
    {"bert-base", BERT " vocab_size=30524 context_length=512 block_count=12 embedding_length=768 "
                       "feed_forward_length=3072 attention.head_count=12"},
    {0},
};

const squall_planner_descriptor sq_bert_planner = {
    .struct_size = sizeof sq_bert_planner,
    .architecture = "bert",
    .description = "BERT, RoBERTa, XLM-RoBERTa, DistilBERT: MiniLM, BGE, E5",
    .plan = plan,
    .model_types = (const char *const[]){"bert", "roberta", "xlm-roberta", "camembert", "distilbert", NULL},
    .keys = keys,
    .tensors = tensors,
    .unused_tensors = sq_bert_unused_tensors,
    .shapes = shapes,
    .defaults = SQ_BERT_DEFAULTS,
    .stored_prefixes = (const char *const[]){"bert.", "roberta.", "distilbert.", NULL},
    .encoder = true,
    .classify = classify,
};
