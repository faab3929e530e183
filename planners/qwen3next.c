// Qwen3-Next and Qwen3.5: three layers of the gated delta rule to each one of gated attention.
#include "planners/registry.h"

#include <string.h>

// Each key head serves `share` value heads. They are consecutive, but for Qwen3.5's GGUF, where they are `tiled`.
typedef struct {
  int64_t key_heads, share, size, keys, values; // the last two count columns
  bool tiled;
} delta_heads;

// Qwen3-Next stores parts of these sizes for one key head after another. A tensor takes `count` parts from `first`.
static void order_by_part(squall_planner *p, const char *tensor, delta_heads h, const int64_t parts[4], int first,
                          int count) {
  const int64_t all = parts[0] + parts[1] + parts[2] + parts[3];
  int64_t offset = 0, taken = 0;
  for (int part = 0; part < first + count; part++) *(part < first ? &offset : &taken) += parts[part];
  int32_t *order = squall_tensor_order(p, tensor, taken * h.key_heads);
  for (int part = first; order && part < first + count; offset += parts[part++])
    for (int64_t i = 0; i < h.key_heads * parts[part]; i++)
      *order++ = (int32_t)(i / parts[part] * all + offset + i % parts[part]);
}

// From a folder's order of value heads to the tiled one. Each has `size` indices, after the first `skipped`.
static void tile(squall_planner *p, const char *tensor, delta_heads h, int64_t skipped, int64_t size) {
  const int64_t count = h.key_heads * h.share * size;
  int32_t *order = squall_tensor_order(p, tensor, skipped + count);
  for (int64_t i = 0; order && i < count; i++)
    order[skipped + i] =
        (int32_t)(skipped + (i / size % h.key_heads * h.share + i / size / h.key_heads) * size + i % size);
}

static void order_tensors(squall_planner *p, delta_heads h, int64_t width) {
  if (h.tiled) {
    tile(p, "attn_qkv.weight", h, 2 * h.keys, h.size);
    tile(p, "ssm_conv1d.weight", h, 2 * h.keys, h.size);
    tile(p, "attn_gate.weight", h, 0, h.size);
    tile(p, "ssm_out.weight", h, 0, h.size);
    static const char *const by_head[] = {"ssm_beta.weight", "ssm_alpha.weight", "ssm_dt.bias", "ssm_a", NULL};
    for (const char *const *name = by_head; *name; name++) tile(p, *name, h, 0, 1);
    return;
  }
  const int64_t qkvz[] = {h.size, h.size, h.share * h.size, h.share * h.size}, ba[4] = {h.share, h.share};
  order_by_part(p, "attn_qkv.weight", h, qkvz, 0, 3);
  order_by_part(p, "attn_gate.weight", h, qkvz, 3, 1);
  order_by_part(p, "ssm_beta.weight", h, ba, 0, 1);
  order_by_part(p, "ssm_alpha.weight", h, ba, 1, 1);
  squall_tensor_write_whole(p, "ssm_ba.weight", 2 * h.share * h.key_heads, width);
}

static delta_heads read_heads(squall_planner *p, bool tiled) {
  const int64_t keys = squall_key_size(p, "ssm.group_count", 0), values = squall_key_size(p, "ssm.time_step_rank", 0);
  const int32_t size = squall_key_size(p, "ssm.state_size", 0);
  const int64_t inner = values * squall_key_size(p, "linear_value_head_dim", size);
  if (values % keys == 0 && squall_key_size(p, "ssm.inner_size", (int32_t)inner) == values * size)
    return (delta_heads){keys, values / keys, size, keys * size, values * size, tiled};
  squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED,
                    "the value heads must share the key heads evenly, and have their size");
  return (delta_heads){1, 1, 1, 1, 1, tiled};
}

static squall_value *two_maps(squall_planner *p, const char *name, squall_value *x, const char *first,
                              int64_t first_rows, const char *second, int64_t second_rows) {
  squall_value *weights[2];
  weights[0] = squall_tensor_matrix(p, first, first_rows, squall_columns(x));
  weights[1] = squall_tensor_matrix(p, second, second_rows, squall_columns(x));
  return squall_matmul_stacked(squall_planner_graph(p), name, x, weights, 2);
}

static squall_value *head_norm(squall_planner *p, squall_value *x, delta_heads h) {
  squall_graph *g = squall_planner_graph(p);
  float *values;
  squall_value *weight = squall_constant(g, "ssm_norm.weight", h.values, &values);
  for (int64_t at = 0; weight && at < h.values; at += h.size)
    squall_tensor_vector(p, "ssm_norm.weight", h.size, values + at);
  return squall_norm(g, "ssm_norm", x,
                     SQUALL_NORM(.weight = weight, .group = h.size,
                                 .epsilon = squall_key_real(p, "attention.layer_norm_rms_epsilon", 0)));
}

static squall_value *gated_delta(squall_planner *p, squall_value *x, bool tiled) {
  squall_graph *g = squall_planner_graph(p);
  const delta_heads h = read_heads(p, tiled);
  const int64_t width = squall_columns(x), heads = h.key_heads * h.share, convolved = 2 * h.keys + h.values;
  order_tensors(p, h, width);
  squall_value *in = two_maps(p, "ssm_in", x, "attn_qkv.weight", convolved, "attn_gate.weight", h.values);
  squall_value *gates = two_maps(p, "ssm_gates", x, "ssm_beta.weight", heads, "ssm_alpha.weight", heads);
  x = squall_causal_convolution(p, "ssm_conv1d", squall_slice(g, in, 0, convolved),
                                squall_key_size(p, "ssm.conv_kernel", 0), SQUALL_ABSENT);
  x = squall_activate(g, "ssm_activation", x, SQUALL_SILU);

  squall_delta_rule_options rule = {sizeof rule, .places = squall_planner_step(p)->places, .tiled = tiled};
  rule.state = squall_planner_state(p, "ssm_state", h.size * h.values);
  rule.strengths = squall_slice(g, gates, 0, heads);
  rule.steps = squall_slice(g, gates, heads, heads);
  rule.rates = squall_vectors(p, "ssm_a", 0, heads);
  rule.step_bias = squall_vectors(p, "ssm_dt.bias", 0, heads);
  x = squall_delta_rule(g, "ssm_delta", squall_slice(g, x, 0, h.keys), squall_slice(g, x, h.keys, h.keys),
                        squall_slice(g, x, 2 * h.keys, h.values), &rule);
  x = squall_glu(g, "ssm_gated", squall_slice(g, in, convolved, h.values), head_norm(p, x, h), SQUALL_SILU);
  return squall_linear(p, "ssm_out", x, width, SQUALL_ABSENT);
}

static bool is_recurrent(squall_planner *p) {
  const bool usually = (squall_planner_layer(p) + 1) % squall_key_size(p, "full_attention_interval", 4);
  const char *type = squall_key_text(p, "layer_types", usually ? "linear_attention" : "full_attention");
  return squall_key_flag(p, "attention.recurrent_layers", strcmp(type, "linear_attention") == 0);
}

static squall_value *layer(squall_planner *p, squall_value *x, bool tiled) {
  const squall_presence bias = squall_key_flag(p, "attention_bias", false) ? SQUALL_REQUIRED : SQUALL_ABSENT;
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = is_recurrent(p)
          ? gated_delta(p, h, tiled)
          : squall_self_attention(p, h,
                                  SQUALL_SELF_ATTENTION(.qkv_bias = bias, .qk_norm = SQUALL_RMS_NORM,
                                                        .rope = SQUALL_ROPE_HALVES, .gate = SQUALL_GATE_IN_QUERIES,
                                                        .output_bias = bias));
  x = squall_residual(p, "attn_residual", x, h);

  h = squall_rms_norm(p, "post_attention_norm", x);
  if (!squall_key_count(p, "expert_count", 0) || !squall_tensor_exists(p, "ffn_gate_inp.weight"))
    return squall_residual(p, "ffn_residual", x, squall_ffn(p, h, SQUALL_FFN(.activation = SQUALL_SILU)));
  return squall_moe(p, h,
                    SQUALL_MOE(.residual = x, .activation = SQUALL_SILU,
                               .normalize = squall_key_flag(p, "expert_weights_norm", true), .shared = true,
                               .shared_gate = true));
}

static squall_value *next_layer(squall_planner *p, squall_value *x) { return layer(p, x, false); }
static squall_value *qwen35_layer(squall_planner *p, squall_value *x) { return layer(p, x, true); }
static squall_value *plan_next(squall_planner *p) { return squall_decoder(p, next_layer, SQUALL_RMS_NORM); }
static squall_value *plan_35(squall_planner *p) { return squall_decoder(p, qwen35_layer, SQUALL_RMS_NORM); }

static const squall_alias keys[] = {
    {"ssm.conv_kernel", "linear_conv_kernel_dim"},
    {"ssm.state_size", "linear_key_head_dim"},
    {"ssm.group_count", "linear_num_key_heads"},
    {"ssm.time_step_rank", "linear_num_value_heads"},
    {0},
};

// clang-format off
#define MIXER "model.layers.*.linear_attn."
#define NORMS                                                                             \
    {"attn_norm", "model.layers.*.input_layernorm", {SQUALL_ADD_ONE}},                    \
    {"attn_q_norm", "model.layers.*.self_attn.q_norm", {SQUALL_ADD_ONE}},                 \
    {"attn_k_norm", "model.layers.*.self_attn.k_norm", {SQUALL_ADD_ONE}},                 \
    {"post_attention_norm", "model.layers.*.post_attention_layernorm", {SQUALL_ADD_ONE}}, \
    {"output_norm", "model.norm", {SQUALL_ADD_ONE}},                                      \
    {"ssm_norm", MIXER "norm"}
// clang-format on

static const squall_alias next_tensors[] = {
    NORMS,
    {"attn_qkv", MIXER "in_proj_qkvz", {SQUALL_ORDER_ROWS}},
    {"attn_gate", MIXER "in_proj_qkvz", {SQUALL_ORDER_ROWS}},
    {"ssm_ba", MIXER "in_proj_ba"},
    {"ssm_beta", MIXER "in_proj_ba", {SQUALL_ORDER_ROWS}},
    {"ssm_alpha", MIXER "in_proj_ba", {SQUALL_ORDER_ROWS}},
    {"ssm_conv1d", MIXER "conv1d"},
    {"ssm_dt", MIXER "dt"},
    {"ssm_a", MIXER "A_log", {SQUALL_MINUS_EXP}},
    {"ssm_out", MIXER "out_proj"},
    {0},
};

static const squall_alias next_joined[] = {
    {"attn_qkv", "blk.*.ssm_in", {SQUALL_ORDER_ROWS}},
    {"attn_gate", "blk.*.ssm_in", {SQUALL_ORDER_ROWS}},
    {"ssm_beta", "blk.*.ssm_ba", {SQUALL_ORDER_ROWS}},
    {"ssm_alpha", "blk.*.ssm_ba", {SQUALL_ORDER_ROWS}},
    {0},
};

static const squall_alias qwen35_tensors[] = {
    NORMS,
    {"attn_qkv", MIXER "in_proj_qkv", {SQUALL_ORDER_ROWS}},
    {"attn_gate", MIXER "in_proj_z", {SQUALL_ORDER_ROWS}},
    {"ssm_beta", MIXER "in_proj_b", {SQUALL_ORDER_ROWS}},
    {"ssm_alpha", MIXER "in_proj_a", {SQUALL_ORDER_ROWS}},
    {"ssm_conv1d", MIXER "conv1d", {SQUALL_ORDER_ROWS}},
    {"ssm_dt", MIXER "dt", {SQUALL_ORDER_ROWS}},
    {"ssm_a", MIXER "A_log", {SQUALL_ORDER_ROWS, SQUALL_MINUS_EXP}},
    {"ssm_out", MIXER "out_proj", {SQUALL_ORDER_COLUMNS}},
    {0},
};

static const squall_alias qwen35_joined[] = {
    {"attn_qkv", "blk.*.attn_qkv_gate", {SQUALL_FIRST_ROWS}},
    {"attn_gate", "blk.*.attn_qkv_gate", {SQUALL_LAST_ROWS}},
    {"ssm_beta", "blk.*.ssm_beta_alpha", {SQUALL_FIRST_ROWS}},
    {"ssm_alpha", "blk.*.ssm_beta_alpha", {SQUALL_LAST_ROWS}},
    {0},
};

static const char *const unused[] = {"mtp.*", "visual.*", "model.visual.*", NULL};

#define TINY                                                                                                           \
  SQ_TINY_RMS "block_count=4 full_attention_interval=3 attention.key_length=32 attention.value_length=32 "             \
              "rope.dimension_count=16 ssm.conv_kernel=4 ssm.state_size=16 ssm.group_count=2 ssm.time_step_rank=6 "    \
              "ssm.inner_size=96 "
#define TINY_AXES "rope.dimension_sections=[3,3,2,0] "
#define TINY_EXPERTS                                                                                                   \
  "expert_count=7 expert_used_count=3 expert_feed_forward_length=64 expert_shared_feed_forward_length=96"
#define REAL                                                                                                           \
  "vocab_size=248320 context_length=262144 attention.layer_norm_rms_epsilon=1e-6 rope.freq_base=10000000.0 "           \
  "rope.dimension_count=64 rope.dimension_sections=[11,11,10,0] attention.key_length=256 attention.value_length=256 "  \
  "full_attention_interval=4 ssm.conv_kernel=4 ssm.state_size=128 ssm.group_count=16 optional_tensors=none "
#define AXES "rope.dimension_fraction=0.25 rope.axes=interleaved rope.dimension_sections=[11,11,10]"

const squall_planner_descriptor sq_qwen3next_planner = {
    .struct_size = sizeof sq_qwen3next_planner,
    .architecture = "qwen3next",
    .description = "Qwen3-Next, Qwen3-Coder-Next",
    .plan = plan_next,
    .model_types = (const char *const[]){"qwen3_next", NULL},
    .keys = keys,
    .tensors = next_tensors,
    .older_tensors = next_joined,
    .unused_tensors = unused,
    .shapes = (const squall_shape[]){{"qwen3next", TINY TINY_EXPERTS}, {0}},
    .defaults = "rope.dimension_fraction=0.25",
};

static const squall_shape qwen35_shapes[] = {
    {"qwen35", TINY TINY_AXES},
    {"qwen3.5-0.8b", REAL "block_count=24 embedding_length=1024 feed_forward_length=3584 attention.head_count=8 "
                          "attention.head_count_kv=2 ssm.time_step_rank=16 ssm.inner_size=2048"},
    {"qwen3.5-4b", REAL "block_count=32 embedding_length=2560 feed_forward_length=9216 attention.head_count=16 "
                        "attention.head_count_kv=4 ssm.time_step_rank=32 ssm.inner_size=4096"},
    {0},
};

const squall_planner_descriptor sq_qwen35_planner = {
    .struct_size = sizeof sq_qwen35_planner,
    .architecture = "qwen35",
    .description = "Qwen3.5, dense: the text side",
    .plan = plan_35,
    .model_types = (const char *const[]){"qwen3_5", "qwen3_5_text", NULL},
    .keys = keys,
    .tensors = qwen35_tensors,
    .older_tensors = qwen35_joined,
    .unused_tensors = unused,
    .shapes = qwen35_shapes,
    .defaults = AXES,
};

const squall_planner_descriptor sq_qwen35moe_planner = {
    .struct_size = sizeof sq_qwen35moe_planner,
    .architecture = "qwen35moe",
    .description = "Qwen3.5 with experts: the text side",
    .plan = plan_35,
    .model_types = (const char *const[]){"qwen3_5_moe", "qwen3_5_moe_text", NULL},
    .keys = keys,
    .tensors = qwen35_tensors,
    .older_tensors = qwen35_joined,
    .unused_tensors = unused,
    .shapes = (const squall_shape[]){{"qwen35moe", TINY TINY_AXES TINY_EXPERTS}, {0}},
    .defaults = AXES,
};
