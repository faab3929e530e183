// RMS norm and LayerNorm, of whole rows or of each head.
#include "planners/blocks/parts.h"

#include <math.h>

// Each part has a norm of its own, over groups of its columns.
typedef struct {
  squall_norm_kind kind;
  const sq_part *parts;
  size_t count;
  int64_t group;
  bool own_weights; // a part has a vector for each group, and not one for all
} norms;

// The parts' weights or biases, as wide as the parts.
static squall_value *vectors(squall_planner *p, const char *name, const char *suffix, int64_t columns, const norms *n) {
  float *values;
  squall_value *vector = squall_constant(squall_planner_graph(p), SUFFIXED(name, suffix), columns, &values);
  for (const sq_part *part = n->parts; vector && part < n->parts + n->count; values += part++->size) {
    if (n->own_weights) {
      squall_tensor_vectors(p, SUFFIXED(part->name, suffix), part->size / n->group, n->group, values);
      continue;
    }
    squall_tensor_vector(p, SUFFIXED(part->name, suffix), n->group, values);
    for (int64_t column = n->group; column < part->size; column++) values[column] = values[column - n->group];
  }
  return vector;
}

static float epsilon(squall_planner *p, bool centered) {
  return squall_key_real(p, centered ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon", NAN);
}

static squall_value *normalize(squall_planner *p, const char *name, squall_value *x, const norms *n) {
  const bool centered = n->kind == SQUALL_LAYER_NORM;
  squall_norm_options options = {sizeof options, .epsilon = epsilon(p, centered), .group = n->group,
                                 .centered = centered};
  options.weight = vectors(p, name, ".weight", squall_columns(x), n);
  if (centered && squall_tensor_exists(p, SUFFIXED(n->parts[0].name, ".bias")))
    options.bias = vectors(p, name, ".bias", squall_columns(x), n);
  return squall_norm(squall_planner_graph(p), name, x, &options);
}

squall_value *squall_normalize(squall_planner *planner, const char *name, squall_value *x, squall_norm_kind kind) {
  if (kind == SQUALL_NO_NORM) return x;
  return normalize(planner, name, x, &(norms){kind, &(sq_part){name, squall_columns(x)}, 1, squall_columns(x)});
}

squall_value *squall_rms_norm(squall_planner *planner, const char *name, squall_value *x) {
  return squall_normalize(planner, name, x, SQUALL_RMS_NORM);
}

squall_value *squall_layer_norm(squall_planner *planner, const char *name, squall_value *x) {
  return squall_normalize(planner, name, x, SQUALL_LAYER_NORM);
}

squall_value *sq_qk_norm(squall_planner *p, squall_value *x, const sq_part *parts, size_t count, int64_t key_size,
                         squall_norm_kind kind, squall_qk_norm_span span) {
  if (span == SQUALL_QK_NORM_UNWEIGHTED) return squall_plain_norm(p, "qk_norm", x, kind, key_size);
  squall_graph *g = squall_planner_graph(p);
  const int64_t q = parts[0].size, k = parts[count - 1].size, group = span == SQUALL_QK_NORM_WHOLE ? q : key_size;
  if (group <= k)
    return normalize(p, "qk_norm", x, &(norms){kind, parts, count, group, span == SQUALL_QK_NORM_OWN_WEIGHTS});

  // One task has groups of one size.
  squall_value *both[2];
  both[0] = squall_normalize(p, parts[0].name, squall_slice(g, x, 0, q), kind);
  both[1] = squall_normalize(p, parts[1].name, squall_slice(g, x, q, k), kind);
  return squall_join(g, "qk_norm", both, 2, NULL);
}

squall_value *sq_unweighted_norm(squall_planner *p, const char *name, squall_value *x,
                                 const squall_norm_options *options) {
  squall_graph *g = squall_planner_graph(p);
  squall_norm_options o = *options;
  float *values;
  o.weight = squall_constant(g, SUFFIXED(name, ".weight"), squall_columns(x), &values);
  for (int64_t i = 0; o.weight && i < squall_columns(x); i++) values[i] = 1;
  return squall_norm(g, name, x, &o);
}

squall_value *squall_plain_norm(squall_planner *planner, const char *name, squall_value *x, squall_norm_kind kind,
                                int64_t group) {
  if (kind == SQUALL_NO_NORM) return x;
  const bool centered = kind == SQUALL_LAYER_NORM;
  return sq_unweighted_norm(planner, name, x,
                            SQUALL_NORM(.epsilon = epsilon(planner, centered), .group = group, .centered = centered));
}
