// The mixers of Mamba and Mamba-2: a causal convolution, a selective scan and a gate.
#include "planners/blocks/parts.h"

#include <float.h>

// Only a folder can have these.
static squall_presence projection_bias(squall_planner *p) {
  return squall_key_flag(p, "ssm.projection_bias", false) ? SQUALL_OPTIONAL : SQUALL_ABSENT;
}

// Folders derive it from other sizes, each in its own way.
static int64_t inner_size(squall_planner *p) {
  const bool folder = squall_planner_reads_hugging_face(p);
  return squall_key_size(p, "ssm.inner_size", folder ? (int32_t)squall_tensor_columns(p, "ssm_out.weight") : 0);
}

static squall_value *convolved(squall_planner *p, squall_value *x) {
  x = squall_causal_convolution(p, "ssm_conv1d", x, squall_key_size(p, "ssm.conv_kernel", 0), SQUALL_OPTIONAL);
  return squall_activate(squall_planner_graph(p), "ssm_activation", x, SQUALL_SILU);
}

static squall_value *scanned(squall_planner *p, squall_value *x, int64_t size, squall_scan_options *scan) {
  scan->places = squall_planner_step(p)->places;
  scan->state = squall_planner_state(p, "ssm_state", squall_columns(x) * size);
  scan->step_bias = squall_vectors(p, "ssm_dt.bias", 0, squall_columns(scan->steps));
  return squall_scan(squall_planner_graph(p), "ssm_scan", x, scan);
}

// Falcon Mamba's norms have no weights, and an epsilon of their own.
static squall_value *selector(squall_planner *p, const char *norm, squall_value *x, bool normed) {
  if (normed) return squall_rms_norm(p, norm, x);
  if (!squall_key_flag(p, "ssm.dt_b_c_rms", false)) return x;
  const float usual = squall_key_real(p, "attention.layer_norm_rms_epsilon", 0);
  return sq_unweighted_norm(p, norm, x, SQUALL_NORM(.epsilon = squall_key_real(p, "ssm.dt_b_c_epsilon", usual)));
}

squall_value *squall_mamba(squall_planner *planner, squall_value *x, bool normed) {
  squall_graph *g = squall_planner_graph(planner);
  const int64_t width = squall_columns(x), size = squall_key_size(planner, "ssm.state_size", 0);
  const int64_t inner = inner_size(planner), rank = squall_key_size(planner, "ssm.time_step_rank", 0);
  squall_value *xz = squall_linear(planner, "ssm_in", x, 2 * inner, projection_bias(planner));
  x = convolved(planner, squall_slice(g, xz, 0, inner));

  squall_value *selectors = squall_linear(planner, "ssm_x", x, rank + 2 * size, SQUALL_ABSENT);
  squall_scan_options scan = {sizeof scan};
  scan.steps = selector(planner, "ssm_dt_norm", squall_slice(g, selectors, 0, rank), normed);
  scan.steps = squall_linear(planner, "ssm_dt", scan.steps, inner, SQUALL_ABSENT);
  scan.b = selector(planner, "ssm_b_norm", squall_slice(g, selectors, rank, size), normed);
  scan.c = selector(planner, "ssm_c_norm", squall_slice(g, selectors, rank + size, size), normed);
  scan.rates = sq_transposed_vectors(planner, "ssm_a", inner, size);
  scan.skip = squall_vectors(planner, "ssm_d", 0, inner);
  x = scanned(planner, x, size, &scan);
  x = squall_glu(g, "ssm_gated", squall_slice(g, xz, inner, inner), x, SQUALL_SILU);
  return squall_linear(planner, "ssm_out", x, width, projection_bias(planner));
}

// A folder has a list of two numbers, or two keys where the second is written as an object.
static void refuse_step_limits(squall_planner *p) {
  float limits[] = {squall_key_real(p, "time_step_limit.0", 0), FLT_MAX};
  squall_key_reals(p, "time_step_limit", 2, limits);
  if (limits[0] > 0 || limits[1] < FLT_MAX)
    squall_graph_fail(squall_planner_graph(p), SQUALL_UNSUPPORTED, "time_step_limit must be from 0 to infinity");
}

static squall_value *group_norm(squall_planner *p, squall_value *x, int64_t groups) {
  const int64_t group = squall_columns(x) / groups;
  return squall_norm(squall_planner_graph(p), "ssm_norm", x,
                     SQUALL_NORM(.weight = squall_vectors(p, "ssm_norm.weight", groups, group), .group = group,
                                 .epsilon = squall_key_real(p, "attention.layer_norm_rms_epsilon", 0)));
}

squall_value *squall_mamba2(squall_planner *planner, squall_value *x, squall_presence norm) {
  squall_graph *g = squall_planner_graph(planner);
  const int64_t width = squall_columns(x), size = squall_key_size(planner, "ssm.state_size", 0);
  const int64_t inner = inner_size(planner), heads = squall_key_size(planner, "ssm.time_step_rank", 0);
  const int64_t groups = squall_key_size(planner, "ssm.group_count", 1), selectors = groups * size;
  refuse_step_limits(planner);
  // The gate, x, b, c and the steps.
  squall_value *all = squall_linear(planner, "ssm_in", x, 2 * inner + 2 * selectors + heads, projection_bias(planner));
  squall_value *xbc = convolved(planner, squall_slice(g, all, inner, inner + 2 * selectors));

  squall_scan_options scan = {sizeof scan, .steps = squall_slice(g, all, 2 * inner + 2 * selectors, heads)};
  scan.b = squall_slice(g, xbc, inner, selectors);
  scan.c = squall_slice(g, xbc, inner + selectors, selectors);
  scan.rates = squall_vectors(planner, "ssm_a", heads, 1);
  scan.skip = squall_vectors(planner, "ssm_d", heads, 1);
  x = scanned(planner, squall_slice(g, xbc, 0, inner), size, &scan);

  const bool normed = sq_is_present(planner, "ssm_norm.weight", norm);
  const bool norm_first = normed && squall_key_flag(planner, "ssm.norm_before_gate", false);
  if (norm_first) x = group_norm(planner, x, groups);
  x = squall_glu(g, "ssm_gated", squall_slice(g, all, 0, inner), x, SQUALL_SILU);
  if (normed && !norm_first) x = group_norm(planner, x, groups);
  return squall_linear(planner, "ssm_out", x, width, projection_bias(planner));
}
