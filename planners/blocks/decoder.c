// The frame of a decoder: the embedding, the stack of layers, and the logits.
#include "planners/blocks/parts.h"
#include "planners/registry.h"

void squall_require_flag(squall_planner *planner, const char *key, bool value) {
  if (squall_key_flag(planner, key, value) != value)
    squall_graph_fail(squall_planner_graph(planner), SQUALL_UNSUPPORTED, "the key %s is %s, which is not supported",
                      key, value ? "false" : "true");
}

// A folder with tied weights may store them under either name.
static const char *table_name(squall_planner *p) {
  const bool as_output = squall_key_flag(p, "tie_word_embeddings", false) && squall_tensor_exists(p, "output.weight") &&
                         !squall_tensor_exists(p, "token_embd.weight");
  return as_output ? "output.weight" : "token_embd.weight";
}

static int32_t vocabulary_size(squall_planner *p) {
  return squall_key_size(p, "vocab_size", (int32_t)squall_tensor_rows(p, table_name(p)));
}

squall_value *sq_token_matrix(squall_planner *p) {
  const int32_t rows = vocabulary_size(p);
  return squall_tensor_matrix(p, table_name(p), rows, squall_key_size(p, "embedding_length", 0));
}

squall_value *squall_embedding(squall_planner *planner) {
  squall_value *rows = squall_gather(squall_planner_graph(planner), "embedding", sq_token_matrix(planner),
                                     squall_planner_step(planner)->tokens);
  return squall_planner_given_embeddings(planner, rows);
}

squall_value *squall_learned_positions(squall_planner *planner, squall_value *x) {
  return sq_add_positions(planner, x, squall_key_size(planner, "context_length", 0));
}

squall_value *sq_add_positions(squall_planner *planner, squall_value *x, int32_t rows) {
  static const char name[] = "position_embd.weight";
  squall_graph *g = squall_planner_graph(planner);
  squall_value *table = squall_tensor_matrix(planner, name, rows, squall_columns(x));
  squall_planner_limit_positions(planner, rows, name);
  return squall_add(g, "positioned", x,
                    squall_gather(g, "position_embedding", table, squall_planner_step(planner)->positions));
}

squall_value *squall_layers(squall_planner *planner, squall_value *x, squall_layer_fn *layer) {
  squall_graph *g = squall_planner_graph(planner);
  const int32_t guessing = squall_key_count(planner, "nextn_predict_layers", 0);
  const int32_t count = squall_key_size(planner, "block_count", 0) - guessing;
  if (count < 1) return squall_graph_fail(g, SQUALL_BAD_FILE, "nextn_predict_layers must be less than block_count");
  squall_tensor_skip_layers(
      planner, count,
      squall_planner_reads_hugging_face(planner) ? squall_key_count(planner, "num_nextn_predict_layers", 0) : guessing);
  for (int32_t i = 0; i < count && !squall_graph_failed(g); i++) {
    squall_planner_enter_layer(planner, i);
    x = squall_planner_layer_result(planner, layer(planner, x));
    squall_planner_leave_layer(planner);
  }
  return squall_gather(g, "output_rows", x, squall_planner_step(planner)->outputs);
}

squall_value *squall_logits(squall_planner *planner, squall_value *x, squall_presence bias) {
  if (squall_planner_takes_states(planner, x)) return x;
  // A folder says whether the two are tied, and may store both all the same. GGUF leaves the output out.
  const bool tied = squall_key_flag(planner, "tie_word_embeddings", !squall_tensor_exists(planner, "output.weight"));
  if (!tied) return squall_linear(planner, "output", x, vocabulary_size(planner), bias);
  squall_tensor_skip(planner, "output.weight");
  squall_value *logits = squall_matmul(squall_planner_graph(planner), "output", x, sq_token_matrix(planner));
  return sq_add_biases(planner, "output", logits, &(sq_part){"output", squall_columns(logits)}, 1, bias);
}

squall_value *squall_decoder(squall_planner *planner, squall_layer_fn *layer, squall_norm_kind norm) {
  squall_value *x = squall_layers(planner, squall_embedding(planner), layer);
  return squall_logits(planner, squall_normalize(planner, "output_norm", x, norm), SQUALL_ABSENT);
}

squall_value *squall_decoder_layer(squall_planner *planner, squall_value *x, squall_norm_kind norm,
                                   const squall_self_attention_options *attention, const squall_ffn_options *ffn) {
  squall_value *h = squall_self_attention(planner, squall_normalize(planner, "attn_norm", x, norm), attention);
  x = squall_residual(planner, "attn_residual", x, h);

  h = squall_ffn(planner, squall_normalize(planner, "ffn_norm", x, norm), ffn);
  return squall_residual(planner, "ffn_residual", x, h);
}

squall_value *squall_sandwich_layer(squall_planner *planner, squall_value *x,
                                    const squall_self_attention_options *attention, const squall_ffn_options *ffn) {
  squall_value *h = squall_self_attention(planner, squall_rms_norm(planner, "attn_norm", x), attention);
  x = squall_residual(planner, "attn_residual", x, squall_rms_norm(planner, "post_attention_norm", h));

  h = squall_ffn(planner, squall_rms_norm(planner, "ffn_norm", x), ffn);
  return squall_residual(planner, "ffn_residual", x, squall_rms_norm(planner, "post_ffw_norm", h));
}
