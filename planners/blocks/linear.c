// Linear maps and residuals.
#include "planners/blocks/parts.h"

enum { MAX_PARTS = 3 };

squall_value *sq_add_biases(squall_planner *p, const char *name, squall_value *x, const sq_part *parts, size_t count,
                            squall_presence bias) {
  squall_graph *g = squall_planner_graph(p);
  squall_value *biases = NULL;
  float *values = NULL;
  for (int64_t i = 0, column = 0; i < (int64_t)count; column += parts[i++].size) {
    const char *tensor = SUFFIXED(parts[i].name, ".bias");
    if (!sq_is_present(p, tensor, bias)) continue;
    if (!biases && !(biases = squall_constant(g, SUFFIXED(name, ".bias"), squall_columns(x), &values))) return NULL;
    squall_tensor_vector(p, tensor, parts[i].size, values + column);
  }
  return biases ? squall_add(g, SUFFIXED(name, "_bias"), x, biases) : x;
}

squall_value *sq_linears(squall_planner *p, const char *name, squall_value *x, const sq_part *parts, size_t count,
                         squall_presence bias) {
  squall_value *weights[MAX_PARTS];
  for (size_t i = 0; i < count; i++)
    weights[i] = squall_tensor_matrix(p, SUFFIXED(parts[i].name, ".weight"), parts[i].size, squall_columns(x));
  return sq_add_biases(p, name, squall_matmul_stacked(squall_planner_graph(p), name, x, weights, count), parts, count,
                       bias);
}

squall_value *squall_linear(squall_planner *planner, const char *name, squall_value *x, int64_t outputs,
                            squall_presence bias) {
  return sq_linears(planner, name, x, &(sq_part){name, outputs}, 1, bias);
}

squall_value *squall_vectors(squall_planner *planner, const char *tensor, int64_t count, int64_t size) {
  float *values;
  squall_value *row = squall_constant(squall_planner_graph(planner), tensor, (count ? count : 1) * size, &values);
  if (row && count) squall_tensor_vectors(planner, tensor, count, size, values);
  if (row && !count) squall_tensor_vector(planner, tensor, size, values);
  return row;
}

squall_value *squall_residual(squall_planner *planner, const char *name, squall_value *x, squall_value *change) {
  return squall_add(squall_planner_graph(planner), name, x, change);
}

// A mix of one part fuses with the sum, and a task that scales does not.
squall_value *squall_scaled_residual(squall_planner *planner, const char *name, squall_value *x, squall_value *change,
                                     float scale) {
  if (scale == 1) return squall_residual(planner, name, x, change);
  squall_graph *g = squall_planner_graph(planner);
  float *value;
  squall_value *weight = squall_constant(g, SUFFIXED(name, ".scale"), 1, &value);
  if (weight) *value = scale;
  return squall_residual(planner, name, x, squall_mix(g, SUFFIXED(name, "_scaled"), change, weight, 1));
}
