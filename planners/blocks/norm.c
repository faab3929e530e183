// RMS norm and LayerNorm, of whole rows or of each head.
#include "planners/blocks/parts.h"

#include <math.h>

static squall_value *repeated(squall_planner *p, const char *name, const char *suffix, int64_t columns,
                              const sq_part *parts, size_t count, int64_t group) {
  float *values;
  squall_value *vector = squall_constant(squall_planner_graph(p), SUFFIXED(name, suffix), columns, &values);
  for (size_t i = 0; vector && i < count; values += parts[i++].size) {
    squall_tensor_vector(p, SUFFIXED(parts[i].name, suffix), group, values);
    for (int64_t column = group; column < parts[i].size; column++) values[column] = values[column - group];
  }
  return vector;
}

squall_value *sq_norms(squall_planner *p, const char *name, squall_value *x, const sq_part *parts, size_t count,
                       int64_t group, squall_norm_kind kind) {
  const bool centered = kind == SQUALL_LAYER_NORM;
  squall_norm_options options = {sizeof options, .group = group, .centered = centered};
  options.epsilon =
      squall_key_real(p, centered ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon", NAN);
  options.weight = repeated(p, name, ".weight", squall_columns(x), parts, count, group);
  if (centered && squall_tensor_exists(p, SUFFIXED(parts[0].name, ".bias")))
    options.bias = repeated(p, name, ".bias", squall_columns(x), parts, count, group);
  return squall_norm(squall_planner_graph(p), name, x, &options);
}

squall_value *squall_rms_norm(squall_planner *planner, const char *name, squall_value *x) {
  return sq_norms(planner, name, x, &(sq_part){name, squall_columns(x)}, 1, squall_columns(x), SQUALL_RMS_NORM);
}

squall_value *squall_layer_norm(squall_planner *planner, const char *name, squall_value *x) {
  return sq_norms(planner, name, x, &(sq_part){name, squall_columns(x)}, 1, squall_columns(x), SQUALL_LAYER_NORM);
}
