// BitNet b1.58: Llama with ternary weights, and a norm before the last matrix of each sublayer.
#include "planners/registry.h"

#include <stdio.h>
#include <string.h>

// Older files keep a matrix's scale beside it. x holds the product with `first` in its first `size` columns, and with
// `second` in any others.
static squall_value *rescale(squall_planner *p, squall_value *x, const char *first, int64_t size, const char *second) {
  squall_graph *g = squall_planner_graph(p);
  char scale[32], task[32];
  snprintf(scale, sizeof scale, "%s.scale", first);
  snprintf(task, sizeof task, "%s_scaled", first);
  if (!squall_tensor_exists(p, scale)) return x;
  float *values;
  squall_value *scales = squall_constant(g, scale, squall_columns(x), &values);
  for (int64_t i = 0; scales && i < squall_columns(x); i++) {
    if (i == size) snprintf(scale, sizeof scale, "%s.scale", second);
    if (i == 0 || i == size)
      squall_tensor_vector(p, scale, 1, values + i);
    else
      values[i] = values[i - 1];
  }
  return squall_multiply(g, task, x, scales);
}

static squall_value *last_matrix(squall_planner *p, const char *norm, const char *name, squall_value *h) {
  const int32_t width = squall_key_size(p, "embedding_length", 0);
  return rescale(p, squall_linear(p, name, squall_rms_norm(p, norm, h), width, SQUALL_ABSENT), name, width, "");
}

static squall_value *attend(squall_planner *p, squall_value *x) {
  const squall_self_attention_options *options = SQUALL_SELF_ATTENTION(.rope = SQUALL_ROPE_HALVES);
  squall_heads heads = {sizeof heads};
  squall_project_heads(p, x, options, &heads);
  heads.qk = rescale(p, heads.qk, "attn_q", (int64_t)heads.count * heads.key_size, "attn_k");
  heads.values = rescale(p, heads.values, "attn_v", squall_columns(heads.values), "");
  squall_position_heads(p, options, &heads);
  return last_matrix(p, "attn_sub_norm", "attn_output", squall_attend(p, options, &heads));
}

// The first reproductions, which GGUF files hold, have SiLU. Microsoft's 2B model has a squared ReLU.
static squall_value *feed_forward(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const char *activation = squall_key_text(p, "hidden_act", "silu");
  const bool squared = strcmp(activation, "relu2") == 0;
  if (!squared && strcmp(activation, "silu") != 0)
    return squall_graph_fail(g, SQUALL_UNSUPPORTED, "hidden_act is %s, and this architecture has relu2 or silu",
                             activation);
  const int32_t width = squall_key_size(p, "feed_forward_length", 0);
  squall_value *weights[2];
  weights[0] = squall_tensor_matrix(p, "ffn_gate.weight", width, squall_columns(x));
  weights[1] = squall_tensor_matrix(p, "ffn_up.weight", width, squall_columns(x));
  squall_value *h = rescale(p, squall_matmul_stacked(g, "ffn_gate_up", x, weights, 2), "ffn_gate", width, "ffn_up");
  h = squall_glu(g, "ffn_glu", squall_slice(g, h, 0, width), squall_slice(g, h, width, width),
                 squared ? SQUALL_RELU_SQUARED : SQUALL_SILU);
  return last_matrix(p, "ffn_sub_norm", "ffn_down", h);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  x = squall_residual(p, "attn_residual", x, attend(p, squall_rms_norm(p, "attn_norm", x)));
  return squall_residual(p, "ffn_residual", x, feed_forward(p, squall_rms_norm(p, "ffn_norm", x)));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

static const squall_alias tensors[] = {
    {"attn_sub_norm", "model.layers.*.self_attn.attn_sub_norm"},
    {"ffn_sub_norm", "model.layers.*.mlp.ffn_sub_norm"},
    {0},
};

const squall_planner_descriptor sq_bitnet_planner = {
    .struct_size = sizeof sq_bitnet_planner,
    .architecture = "bitnet",
    .description = "BitNet b1.58",
    .plan = plan,
    .model_types = (const char *const[]){"bitnet", NULL},
    .tensors = tensors,
    .shapes =
        (const squall_shape[]){
            {"bitnet",
             SQ_TINY_RMS "optional_tensors=attn_q.scale,attn_v.scale,attn_output.scale,ffn_gate.scale,ffn_down.scale"},
            {0}},
    .defaults = "hidden_act=relu2 rope.freq_base=500000.0",
    .gguf_defaults = "hidden_act=silu " SQ_GGUF_ROPE,
};
