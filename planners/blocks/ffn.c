// The feed-forward network, gated or not.
#include "planners/blocks/parts.h"

// As Hugging Face's hidden_act spells them.
static const struct {
  const char *name;
  squall_activation activation;
} activations[] = {
    {"silu", SQUALL_SILU},          {"swish", SQUALL_SILU},
    {"relu", SQUALL_RELU},          {"relu2", SQUALL_RELU_SQUARED},
    {"gelu", SQUALL_GELU},          {"gelu_pytorch_tanh", SQUALL_GELU_TANH},
    {"gelu_new", SQUALL_GELU_TANH}, {"gelu_fast", SQUALL_GELU_TANH},
    {"silu", SQUALL_CLAMPED_SILU},  {0},
};

static bool is_gelu(squall_activation activation) {
  return activation == SQUALL_GELU || activation == SQUALL_GELU_TANH;
}

squall_activation sq_choose_activation(squall_planner *p, squall_activation ours) {
  const char *theirs = squall_key_text(p, "hidden_act", NULL), *our_name = "another";
  if (!theirs) return ours;
  for (size_t i = 0; activations[i].name; i++) {
    const squall_activation each = activations[i].activation;
    if (strcmp(theirs, activations[i].name) == 0 && (each == ours || (is_gelu(each) && is_gelu(ours)))) return each;
    if (each == ours && (i == 0 || activations[i - 1].activation != ours)) our_name = activations[i].name;
  }
  squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "hidden_act is %s, and this architecture has %s",
                    theirs, our_name);
  return ours;
}

static squall_value *ungated(squall_planner *p, squall_value *x, const squall_ffn_options *o) {
  squall_value *up = squall_linear(p, SUFFIXED("ffn_up", o->suffix), x, o->width, o->bias);
  return squall_activate(squall_planner_graph(p), SUFFIXED("ffn_activation", o->suffix), up, o->activation);
}

static squall_value *gated(squall_planner *p, squall_value *x, const squall_ffn_options *o) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = o->width;
  const sq_part parts[] = {{SUFFIXED("ffn_gate", o->suffix), width}, {SUFFIXED("ffn_up", o->suffix), width}};
  const sq_part fused = {parts[1].name, 2 * width};
  squall_value *both = sq_linears(p, SUFFIXED("ffn_gate_up", o->suffix), x, o->gate_in_up ? &fused : parts,
                                  o->gate_in_up ? 1 : 2, o->bias);
  return squall_glu(g, SUFFIXED("ffn_glu", o->suffix), squall_slice(g, both, 0, width),
                    squall_slice(g, both, width, width), o->activation);
}

// AWQ moves a scale for each column from the activations into ffn_down.
static squall_value *divide_by_scales(squall_planner *p, const char *name, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  float *values;
  squall_value *reciprocals = squall_constant(g, SUFFIXED(name, ".weight"), squall_columns(x), &values);
  squall_tensor_vector(p, "ffn.act.scales", squall_columns(x), values);
  for (int64_t i = 0; reciprocals && i < squall_columns(x); i++) values[i] = 1 / values[i];
  return squall_multiply(g, name, x, reciprocals);
}

squall_value *squall_ffn(squall_planner *planner, squall_value *x, const squall_ffn_options *options) {
  squall_ffn_options o = {0};
  READ_OPTIONS(&o, options);
  if (!o.suffix) o.suffix = "";
  if (!o.width)
    o.width = squall_key_size(planner, "feed_forward_length", o.ungated ? (int32_t)(4 * squall_columns(x)) : 0);
  o.activation = sq_choose_activation(planner, o.activation);

  squall_value *hidden = o.ungated ? ungated(planner, x, &o) : gated(planner, x, &o);
  if (sq_is_present(planner, "ffn.act.scales", o.activation_scales))
    hidden = divide_by_scales(planner, SUFFIXED("ffn_scaled", o.suffix), hidden);
  return squall_linear(planner, SUFFIXED("ffn_down", o.suffix), hidden, squall_columns(x), o.bias);
}
