// Adept's Persimmon as a plug-in: LayerNorm on rows and on heads, rope on half of each head, and squared ReLU.
#include <squall/blocks.h>
#include <squall/plugin.h>

static squall_value *layer(squall_planner *p, squall_value *x) {
  const squall_norm_kind qk_norm = squall_key_flag(p, "qk_layernorm", true) ? SQUALL_LAYER_NORM : SQUALL_NO_NORM;

  squall_value *h = squall_layer_norm(p, "attn_norm", x);
  h = squall_self_attention(p, h,
                            SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_BY_HEAD, .qkv_bias = SQUALL_REQUIRED,
                                                  .qk_norm = qk_norm, .rope = SQUALL_ROPE_HALVES,
                                                  .output_bias = SQUALL_REQUIRED));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_layer_norm(p, "ffn_norm", x);
  h = squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_RELU_SQUARED, .ungated = true, .bias = SQUALL_REQUIRED));
  return squall_residual(p, "ffn_residual", x, h);
}

static squall_value *plan(squall_planner *p) {
  squall_value *x = squall_layers(p, squall_embedding(p), layer);
  return squall_logits(p, squall_layer_norm(p, "output_norm", x), SQUALL_ABSENT);
}

// The Hugging Face names that are not Llama's.
static const squall_alias tensors[] = {
    {.gguf = "attn_qkv", .stored = "model.layers.*.self_attn.query_key_value"},
    {.gguf = "attn_q_norm", .stored = "model.layers.*.self_attn.q_layernorm"},
    {.gguf = "attn_k_norm", .stored = "model.layers.*.self_attn.k_layernorm"},
    {.gguf = "attn_output", .stored = "model.layers.*.self_attn.dense"},
    {.gguf = "ffn_up", .stored = "model.layers.*.mlp.dense_h_to_4h"},
    {.gguf = "ffn_down", .stored = "model.layers.*.mlp.dense_4h_to_h"},
    {.gguf = "output_norm", .stored = "model.final_layernorm"},
    {0},
};

// What `squall synth` can invent.
static const squall_shape shapes[] = {
    {"persimmon", "vocab_size=300 context_length=256 block_count=2 embedding_length=96 feed_forward_length=160 "
                  "attention.head_count=4"},
    {"persimmon-8b", "vocab_size=262144 context_length=16384 block_count=36 embedding_length=4096 "
                     "feed_forward_length=16384 attention.head_count=64 rope.freq_base=25000.0"},
    {0},
};

static const squall_planner_descriptor persimmon = {
    .struct_size = sizeof persimmon,
    .architecture = "persimmon",
    .description = "Adept's Persimmon",
    .plan = plan,
    .defaults = "rope.dimension_fraction=0.5 attention.layer_norm_epsilon=1e-5",
    .model_types = (const char *const[]){"persimmon", NULL},
    .tensors = tensors,
    .shapes = shapes,
};

SQUALL_PLUGIN(&persimmon)
