// Causal convolution, with the state that holds a sequence's last inputs.
#include "planners/blocks/parts.h"

#include <stdlib.h>

squall_value *sq_transposed_vectors(squall_planner *p, const char *tensor, int64_t columns, int64_t size) {
  squall_graph *g = squall_planner_graph(p);
  float *values;
  squall_value *row = squall_constant(g, tensor, columns * size, &values);
  float *stored = row ? malloc((size_t)(columns * size) * sizeof *stored) : NULL;
  if (!stored) return squall_graph_fail(g, SQUALL_OUT_OF_MEMORY, "out of memory");
  squall_tensor_vectors(p, tensor, columns, size, stored);
  for (int64_t i = 0; i < columns * size && !squall_graph_failed(g); i++)
    values[i % size * columns + i / size] = stored[i];
  free(stored);
  return row;
}

squall_value *squall_causal_convolution(squall_planner *planner, const char *name, squall_value *x, int32_t taps,
                                        squall_presence bias) {
  squall_graph *g = squall_planner_graph(planner);
  const int64_t columns = squall_columns(x);
  if (taps < 2) return squall_graph_fail(g, SQUALL_UNSUPPORTED, "%s has %d taps, and needs at least 2", name, taps);
  squall_convolve_options options = {sizeof options, .places = squall_planner_step(planner)->places};
  options.weight = sq_transposed_vectors(planner, SUFFIXED(name, ".weight"), columns, taps);
  options.state = squall_planner_state(planner, SUFFIXED(name, "_state"), (taps - 1) * columns);
  if (sq_is_present(planner, SUFFIXED(name, ".bias"), bias))
    options.bias = squall_vectors(planner, SUFFIXED(name, ".bias"), 0, columns);
  return squall_convolve(g, name, x, &options);
}

// Configurations say it in many ways, and the tensors must agree with each.
bool squall_layer_is_recurrent(squall_planner *planner) {
  if (!squall_planner_reads_hugging_face(planner)) return !squall_key_count(planner, "attention.head_count_kv", 1);
  if (squall_tensor_exists(planner, "attn_output.weight")) return false;
  squall_key_derive(planner, "attention.head_count_kv=0");
  return true;
}
