// Building blocks that planners share. Each reads its own hyperparameters and tensors, under GGUF's usual names.
#ifndef SQUALL_BLOCKS_H
#define SQUALL_BLOCKS_H

#include <squall/planner.h>

// Whether a model has a tensor.
typedef enum { SQUALL_ABSENT, SQUALL_OPTIONAL, SQUALL_REQUIRED } squall_presence;

// The rows of token_embd for the step's tokens.
SQUALL_API squall_value *squall_embedding(squall_planner *planner);

// Takes x through each layer, and then keeps the rows that need logits.
typedef squall_value *squall_layer_fn(squall_planner *planner, squall_value *x);
SQUALL_API squall_value *squall_layers(squall_planner *planner, squall_value *x, squall_layer_fn *layer);

// The product with the output matrix, or with token_embd if the model ties them.
SQUALL_API squall_value *squall_logits(squall_planner *planner, squall_value *x, squall_presence bias);

// These use the tensors name.weight and name.bias.
SQUALL_API squall_value *squall_rms_norm(squall_planner *planner, const char *name, squall_value *x);
SQUALL_API squall_value *squall_layer_norm(squall_planner *planner, const char *name, squall_value *x);
SQUALL_API squall_value *squall_linear(squall_planner *planner, const char *name, squall_value *x, int64_t outputs,
                                       squall_presence bias);

SQUALL_API squall_value *squall_residual(squall_planner *planner, const char *name, squall_value *x,
                                         squall_value *change);

// Rope as the metadata describes it: its base, its width, and linear, YaRN or Llama 3 scaling. `factors` is whether the
// tensor rope_freqs divides the frequencies.
SQUALL_API squall_value *squall_rotary(squall_planner *planner, const char *name, squall_value *x, int32_t head_size,
                                       squall_rope_pairing pairing, squall_presence factors);

typedef enum { SQUALL_NO_NORM, SQUALL_RMS_NORM, SQUALL_LAYER_NORM } squall_norm_kind;

// How a model stores the weights of its queries, keys and values.
typedef enum {
  SQUALL_QKV_SEPARATE, // attn_q, attn_k and attn_v
  SQUALL_QKV_STACKED,  // attn_qkv: all queries, all keys, all values, as in Phi-3
  SQUALL_QKV_BY_HEAD,  // attn_qkv: for each key head its queries, its key and its value, as in Persimmon and GPT-NeoX
} squall_qkv_layout;

typedef struct {
  size_t struct_size;
  squall_rope_pairing rope;
  squall_presence rope_factors, qkv_bias, output_bias;
  squall_norm_kind qk_norm; // of each head, before rope
  int32_t window;           // default: none
  squall_qkv_layout qkv;
} squall_self_attention_options;
#define SQUALL_SELF_ATTENTION(...) SQUALL_STRUCT(squall_self_attention_options, __VA_ARGS__)

// The tasks qkv, qkv_bias, qkv_regroup, qk_norm, rope, attention_store, attention and attn_output, as far as the
// options call for them.
SQUALL_API squall_value *squall_self_attention(squall_planner *planner, squall_value *x,
                                               const squall_self_attention_options *options);

typedef struct {
  size_t struct_size;
  squall_activation activation;
  squall_presence bias;
  bool ungated; // down(activation(up(x))), and not down(activation(gate(x)) * up(x))
} squall_ffn_options;
#define SQUALL_FFN(...) SQUALL_STRUCT(squall_ffn_options, __VA_ARGS__)

// The tasks ffn_gate_up and ffn_glu, or ffn_up and ffn_activation; and then ffn_down.
SQUALL_API squall_value *squall_ffn(squall_planner *planner, squall_value *x, const squall_ffn_options *options);

#endif
