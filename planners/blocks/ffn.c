// The feed-forward network, gated or not.
#include "planners/blocks/parts.h"

squall_value *squall_ffn(squall_planner *planner, squall_value *x, const squall_ffn_options *options) {
  static const char *const hugging_face_names[] = {[SQUALL_SILU] = "silu", [SQUALL_RELU_SQUARED] = "relu2"};
  squall_ffn_options o = {0};
  READ_OPTIONS(&o, options);
  squall_graph *g = squall_planner_graph(planner);
  const int64_t width = squall_key_size(planner, "feed_forward_length", 0);

  squall_value *hidden;
  if (o.ungated) {
    hidden = squall_activate(g, "ffn_activation", squall_linear(planner, "ffn_up", x, width, o.bias), o.activation);
  } else {
    const sq_part parts[] = {{"ffn_gate", width}, {"ffn_up", width}};
    squall_value *both = sq_linears(planner, "ffn_gate_up", x, parts, 2, o.bias);
    hidden =
        squall_glu(g, "ffn_glu", squall_slice(g, both, 0, width), squall_slice(g, both, width, width), o.activation);
  }
  if (!hidden) return NULL;

  const char *ours = hugging_face_names[o.activation], *theirs = squall_key_text(planner, "hidden_act", ours);
  if (strcmp(theirs, "swish") == 0) theirs = "silu";
  if (strcmp(ours, theirs) != 0)
    return squall_graph_fail(g, SQUALL_UNSUPPORTED, "hidden_act is %s, and this architecture has %s", theirs, ours);
  return squall_linear(planner, "ffn_down", hidden, squall_columns(x), o.bias);
}
