// Building blocks that planners share. Each reads its own hyperparameters and tensors, under GGUF's usual names.
#ifndef SQUALL_BLOCKS_H
#define SQUALL_BLOCKS_H

#include <squall/planner.h>

// Whether a model has a tensor.
typedef enum { SQUALL_ABSENT, SQUALL_OPTIONAL, SQUALL_REQUIRED } squall_presence;

// Refuses a model whose key, if it is there, has the other value: a variant that the planner does not compute.
SQUALL_API void squall_require_flag(squall_planner *planner, const char *key, bool value);

// The rows of token_embd for the step's tokens.
SQUALL_API squall_value *squall_embedding(squall_planner *planner);

// Adds the rows of position_embd, which has context_length of them. A later position is then an error.
SQUALL_API squall_value *squall_learned_positions(squall_planner *planner, squall_value *x);

// Takes x through each layer, and then keeps the rows that need logits. Layers that guess further tokens are left
// unread: the last nextn_predict_layers, or the num_nextn_predict_layers that a folder has beyond its count.
typedef squall_value *squall_layer_fn(squall_planner *planner, squall_value *x);
SQUALL_API squall_value *squall_layers(squall_planner *planner, squall_value *x, squall_layer_fn *layer);

// The product with the output matrix, or with token_embd if the model ties them.
SQUALL_API squall_value *squall_logits(squall_planner *planner, squall_value *x, squall_presence bias);

// A score for each label: the tensor cls with its activation, cls.norm and cls.output, as far as the model has them.
SQUALL_API squall_value *squall_classifier(squall_planner *planner, squall_value *pooled, squall_activation activation);

typedef enum { SQUALL_NO_NORM, SQUALL_RMS_NORM, SQUALL_LAYER_NORM } squall_norm_kind;

// A whole decoder of the usual kind: the embedding, the layers, output_norm, and logits without a bias.
SQUALL_API squall_value *squall_decoder(squall_planner *planner, squall_layer_fn *layer, squall_norm_kind norm);

// These use the tensors name.weight and name.bias. A LayerNorm may lack its bias.
SQUALL_API squall_value *squall_normalize(squall_planner *planner, const char *name, squall_value *x,
                                          squall_norm_kind kind);
SQUALL_API squall_value *squall_rms_norm(squall_planner *planner, const char *name, squall_value *x);
SQUALL_API squall_value *squall_layer_norm(squall_planner *planner, const char *name, squall_value *x);
SQUALL_API squall_value *squall_linear(squall_planner *planner, const char *name, squall_value *x, int64_t outputs,
                                       squall_presence bias);

// The tensor of that whole name, [size] or [count, size], as one row of floats. A count of 0 asks for [size].
SQUALL_API squall_value *squall_vectors(squall_planner *planner, const char *tensor, int64_t count, int64_t size);

// A norm without weights, of each `group` of columns; 0 for whole rows.
SQUALL_API squall_value *squall_plain_norm(squall_planner *planner, const char *name, squall_value *x,
                                           squall_norm_kind kind, int64_t group);

SQUALL_API squall_value *squall_residual(squall_planner *planner, const char *name, squall_value *x,
                                         squall_value *change);
// x + scale * change
SQUALL_API squall_value *squall_scaled_residual(squall_planner *planner, const char *name, squall_value *x,
                                                squall_value *change, float scale);

typedef struct {
  size_t struct_size;
  int32_t head_size;
  squall_rope_pairing pairing;
  squall_presence factors;      // the tensor rope_freqs, which divides the frequencies
  squall_presence long_factors; // LongRoPE's: rope_factors_short, or beyond the original context rope_factors_long
  int32_t width;                // of the part of a head that turns, in place of the metadata's
  float unscaled_base; // in place of the metadata's base and of all its scaling, as in Gemma 3's sliding layers
} squall_rotary_options;
#define SQUALL_ROTARY(...) SQUALL_STRUCT(squall_rotary_options, __VA_ARGS__)

// Rope as the metadata describes it: its base, its width, and linear, YaRN, LongRoPE, Llama 3 or proportional scaling.
// Where the key rope.axes is "sections" or "interleaved", rope.dimension_sections shares the pairs among the axes.
SQUALL_API squall_value *squall_rotary(squall_planner *planner, const char *name, squall_value *x,
                                       const squall_rotary_options *options);
// For unscaled_base, where sliding layers have a rope of their own: rope.freq_base_swa, or else `fallback`.
SQUALL_API float squall_sliding_rope_base(squall_planner *planner, float fallback);

// What the norms attn_q_norm and attn_k_norm take in.
typedef enum {
  SQUALL_QK_NORM_HEADS,       // each head, with one weight for all heads
  SQUALL_QK_NORM_OWN_WEIGHTS, // each head, with a weight of its own: [heads, key size]
  SQUALL_QK_NORM_WHOLE,       // all the queries together, and all the keys
  SQUALL_QK_NORM_UNWEIGHTED,  // each head, and there are no such tensors
} squall_qk_norm_span;

// How a model stores the weights of its queries, keys and values.
typedef enum {
  SQUALL_QKV_SEPARATE, // attn_q, attn_k and attn_v; or stacked, in a file that has attn_qkv in their place
  SQUALL_QKV_STACKED,  // attn_qkv: all queries, all keys, all values, as in Phi-3
  SQUALL_QKV_BY_HEAD,  // attn_qkv: for each key head its queries, its key and its value, as in Persimmon and GPT-NeoX
} squall_qkv_layout;

// Where the gate comes from whose sigmoid multiplies what the heads give.
typedef enum {
  SQUALL_NO_GATE,
  SQUALL_OWN_GATE,        // the matrix attn_gate
  SQUALL_GATE_IN_QUERIES, // attn_q holds each head's query and then its gate, as in Qwen3-Next
} squall_attention_gate;

// Sharpens attention far into a sequence: a query is multiplied by
// 1 + scale * log(1 + floor((position + offset) / period)). The layers that have a temperature all have the same.
typedef struct {
  float scale; // 0 for none
  int32_t period, offset;
} squall_temperature;

// In the order in which they act.
typedef struct {
  size_t struct_size;

  squall_qkv_layout qkv;
  squall_presence qkv_bias;
  int32_t key_heads;   // where attention.head_count_kv is missing; default: one for each query head
  int32_t head_size;   // of keys and values, in place of the metadata's
  bool keys_as_values; // there is no attn_v, and the keys serve as values before their norm and rope
  float clamp;         // the largest magnitude of a query's, key's or value's element; default: none

  squall_norm_kind qk_norm;
  squall_qk_norm_span qk_norm_span;
  bool qk_norm_after_rope;
  bool value_norm; // an RMS norm without weights, on each head

  bool no_rope;
  squall_rope_pairing rope; // these five as in squall_rotary_options
  squall_presence rope_factors, rope_long_factors;
  int32_t rope_width;
  float rope_unscaled_base;

  // Attends to the cache of the layer this many before, which has the same window, and computes only queries.
  int32_t cache_layers_back;
  squall_temperature temperature;
  int32_t window; // these four as in squall_attention_options
  bool chunked;
  float scale, soft_cap;
  float alibi;           // ALiBi's largest bias, usually 8: the slopes fall towards 2^-alibi; default: none
  squall_presence sinks; // the tensor attn_sinks: for each head, the score of a token that has no value

  squall_attention_gate gate;
  squall_presence output_bias;
} squall_self_attention_options;
#define SQUALL_SELF_ATTENTION(...) SQUALL_STRUCT(squall_self_attention_options, __VA_ARGS__)

// squall_project_heads, squall_position_heads, squall_attend, and then the task attn_output.
SQUALL_API squall_value *squall_self_attention(squall_planner *planner, squall_value *x,
                                               const squall_self_attention_options *options);

// What self-attention hands from step to step. An unusual model takes those steps itself, and puts its own among them.
typedef struct {
  size_t struct_size;
  int32_t count, key_count, key_size, value_size;
  squall_value *qk;     // all queries and then all keys, so that one task serves both
  squall_value *values; // a layer that shares a cache has no keys or values
  squall_value *gate;   // optional
} squall_heads;

// Fills `heads`, whose struct_size is set. The tasks attn_gate, qkv, qkv_bias, qkv_regroup and qkv_clamp, as far as the
// options call for them.
SQUALL_API void squall_project_heads(squall_planner *planner, squall_value *x,
                                     const squall_self_attention_options *options, squall_heads *heads);
// The tasks qk_norm, rope and v_norm.
SQUALL_API void squall_position_heads(squall_planner *planner, const squall_self_attention_options *options,
                                      squall_heads *heads);
// The tasks q_tempered, attention_store, attention and attn_gated. Returns what attn_output takes.
SQUALL_API squall_value *squall_attend(squall_planner *planner, const squall_self_attention_options *options,
                                       const squall_heads *heads);

// The current layer's attention.sliding_window, or else `fallback`, if the layer slides; 0 if not. A folder's
// layer_types says which do, or attention.sliding_window_pattern: a flag for each layer, or a period, by default
// `period`, of which all but the last layer slide.
SQUALL_API int32_t squall_sliding_window(squall_planner *planner, int32_t period, int32_t fallback);

typedef struct {
  size_t struct_size;
  squall_rope_pairing rope;
  squall_presence bias; // of the maps from x, and of attn_output
  squall_presence rope_long_factors;
  squall_temperature temperature;
  bool joined; // GGUF files have attn_kv_b, which older_tensors splits, and their usual keys describe the heads
} squall_latent_attention_options;
#define SQUALL_LATENT_ATTENTION(...) SQUALL_STRUCT(squall_latent_attention_options, __VA_ARGS__)

// DeepSeek's attention, whose cache holds attention.kv_lora_rank + rope.dimension_count values a token. The tasks qkv,
// attn_q_a_norm, attn_q_b, attn_kv_a_norm, attn_k_b, qk, rope, attention_store, attention, attn_v_b and attn_output.
SQUALL_API squall_value *squall_latent_attention(squall_planner *planner, squall_value *x,
                                                 const squall_latent_attention_options *options);

typedef struct {
  size_t struct_size;
  squall_activation activation; // a folder's hidden_act must agree, though it may choose the other form of GELU
  squall_presence bias;
  bool ungated;    // down(activation(up(x))), and not down(activation(gate(x)) * up(x))
  bool gate_in_up; // ffn_up holds the gate's rows and then its own, as in Phi-3
  int32_t width;   // default: feed_forward_length, which for an ungated network is by default 4 times x's width
  squall_presence activation_scales; // the tensor ffn.act.scales, which divides what ffn_down takes
  const char *suffix;                // of the names of tensors and tasks: "_shexp" gives ffn_up_shexp
} squall_ffn_options;
#define SQUALL_FFN(...) SQUALL_STRUCT(squall_ffn_options, __VA_ARGS__)

// The tasks ffn_gate_up and ffn_glu, or ffn_up and ffn_activation; ffn_scaled; and then ffn_down.
SQUALL_API squall_value *squall_ffn(squall_planner *planner, squall_value *x, const squall_ffn_options *options);

// Llama's layer: attn_norm, self-attention and attn_residual; then ffn_norm, the network and ffn_residual.
SQUALL_API squall_value *squall_decoder_layer(squall_planner *planner, squall_value *x, squall_norm_kind norm,
                                              const squall_self_attention_options *attention,
                                              const squall_ffn_options *ffn);
// The same with RMS norms, and with post_attention_norm and post_ffw_norm before the residuals, as in Gemma 2.
SQUALL_API squall_value *squall_sandwich_layer(squall_planner *planner, squall_value *x,
                                               const squall_self_attention_options *attention,
                                               const squall_ffn_options *ffn);

typedef struct {
  size_t struct_size;
  squall_presence bias;           // of ffn_gate_inp
  bool sigmoid;                   // the scores are no softmax, unless expert_gating_func says otherwise
  squall_presence selection_bias; // the tensor exp_probs_b.bias, which sways the choice and not the weights
  bool grouped;                   // choose within the best expert_group_used_count of expert_group_count, if any
  bool normalize;                 // the chosen weights add up to 1, before expert_weights_scale
  float margin;                   // as in squall_route_options
  squall_presence expert_scales;  // the tensor ffn_down_exps.scale, which then multiplies each expert's weight
} squall_router_options;
#define SQUALL_ROUTER(...) SQUALL_STRUCT(squall_router_options, __VA_ARGS__)

// Each token's expert_used_count of expert_count experts, as squall_route has them. The tasks ffn_router and
// ffn_routes.
SQUALL_API squall_value *squall_router(squall_planner *planner, squall_value *x, const squall_router_options *options);

typedef struct {
  size_t struct_size;
  squall_value *routes; // they may come from another input than x
  squall_activation activation;
  squall_presence bias;
  bool ungated;       // as in squall_ffn_options
  bool weighs_inputs; // a route's weight multiplies what its expert takes, and not what it gives, as in Llama 4
  int32_t width;      // of an expert, where expert_feed_forward_length is missing

  // A second bank of experts has a suffix other than "_exps", and its own count and width in place of the keys'.
  const char *suffix;
  int32_t count;
} squall_routed_ffn_options;
#define SQUALL_ROUTED_FFN(...) SQUALL_STRUCT(squall_routed_ffn_options, __VA_ARGS__)

// The weighted sum of what each token's experts make of it. The tasks ffn_gate_up_exps and ffn_glu_exps, or ffn_up_exps
// and ffn_activation_exps; ffn_down_exps and ffn_mix_exps. A GGUF file may hold gate and up as ffn_gate_up_exps.
SQUALL_API squall_value *squall_routed_ffn(squall_planner *planner, squall_value *x,
                                           const squall_routed_ffn_options *options);

typedef struct {
  size_t struct_size;
  squall_value *residual; // is added to the result, which saves a launch where there is a shared expert
  squall_activation activation;
  int32_t width;        // of an expert, where expert_feed_forward_length is missing
  squall_presence bias; // of the router and of the experts that it chooses among

  bool sigmoid; // these four as in squall_router_options
  squall_presence selection_bias;
  bool grouped, normalize;

  bool shared; // every token also takes expert_shared_count experts, or one of expert_shared_feed_forward_length
  int32_t shared_width; // of an expert that every token takes, in ffn_up_shexp and its kin; in place of those
  bool shared_gate;     // the sigmoid of ffn_gate_inp_shexp weighs it
} squall_moe_options;
#define SQUALL_MOE(...) SQUALL_STRUCT(squall_moe_options, __VA_ARGS__)

// The usual mixture: squall_router and a gated squall_routed_ffn, both of x; a shared expert, whose tasks end in
// "_shexp"; and ffn_residual. A model that is otherwise composes those blocks itself.
SQUALL_API squall_value *squall_moe(squall_planner *planner, squall_value *x, const squall_moe_options *options);

// The task `name`: causal convolution with name.weight, [columns, taps], and name.bias. Its state is name_state.
SQUALL_API squall_value *squall_causal_convolution(squall_planner *planner, const char *name, squall_value *x,
                                                   int32_t taps, squall_presence bias);

// Whether the current layer has experts: it follows the first leading_dense_block_count, and is the last of each
// interleave_moe_layer_step. A folder's mlp_layer_types overrules that.
SQUALL_API bool squall_layer_is_sparse(squall_planner *planner);
// squall_moe if the layer has experts. Otherwise squall_ffn, with the same activation and residual.
SQUALL_API squall_value *squall_moe_or_ffn(squall_planner *planner, squall_value *x, const squall_moe_options *options);
// squall_decoder_layer with RMS norms, and with squall_moe_or_ffn as its network. It supplies the residual.
SQUALL_API squall_value *squall_moe_layer(squall_planner *planner, squall_value *x,
                                          const squall_self_attention_options *attention,
                                          const squall_moe_options *moe);

// Whether the current layer of a hybrid lacks attention. GGUF gives such a layer no key heads.
SQUALL_API bool squall_layer_is_recurrent(squall_planner *planner);

// Mamba's mixer. The tasks ssm_in, ssm_conv1d, ssm_activation, ssm_x, ssm_dt, ssm_scan, ssm_gated and ssm_out. With
// `normed`, or without weights where ssm.dt_b_c_rms says so, there are also ssm_dt_norm, ssm_b_norm and ssm_c_norm.
SQUALL_API squall_value *squall_mamba(squall_planner *planner, squall_value *x, bool normed);
// Mamba-2's. The tasks ssm_in, ssm_conv1d, ssm_activation, ssm_scan, ssm_gated, ssm_norm and ssm_out.
SQUALL_API squall_value *squall_mamba2(squall_planner *planner, squall_value *x, squall_presence norm);

#endif
