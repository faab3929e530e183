// PLaMo 2: attention, or Mamba's mixer with a rate for each head; and norms on both sides of each sublayer.
#include "planners/mamba.h"

// ssm_in holds each head's gate and then its input. This gives all the gates, and then all the inputs.
static squall_value *gates_first(squall_planner *p, squall_value *both, int64_t head_size) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t inner = squall_columns(both) / 2;
  float *from;
  squall_value *order = squall_constant(g, "ssm_regroup.order", 2 * inner, &from);
  for (int64_t i = 0; order && i < 2 * inner; i++) {
    const int64_t column = (i % inner / head_size * 2 + i / inner) * head_size + i % head_size;
    from[i] = (float)column;
  }
  return squall_join(g, "ssm_regroup", &both, 1, order);
}

static squall_value *mixer(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x), rank = width / 16 > 64 ? width / 16 : 64;
  const int64_t inner = squall_key_size(p, "ssm.inner_size", 0), size = squall_key_size(p, "ssm.state_size", 0);
  const int64_t heads = squall_key_size(p, "ssm.time_step_rank", 0);
  if (inner % heads) return squall_graph_fail(g, SQUALL_BAD_FILE, "ssm.time_step_rank does not divide ssm.inner_size");
  squall_value *both = gates_first(p, squall_linear(p, "ssm_in", x, 2 * inner, SQUALL_ABSENT), inner / heads);
  x = squall_causal_convolution(p, "ssm_conv1d", squall_slice(g, both, inner, inner),
                                squall_key_size(p, "ssm.conv_kernel", 0), SQUALL_ABSENT);
  x = squall_activate(g, "ssm_activation", x, SQUALL_SILU);

  squall_value *selectors = squall_linear(p, "ssm_x", x, 2 * size + rank, SQUALL_ABSENT);
  squall_scan_options scan = {sizeof scan, squall_planner_state(p, "ssm_state", inner * size),
                              squall_planner_step(p)->places};
  scan.b = sq_bare_rms_norm(p, "ssm_b_norm", squall_slice(g, selectors, 0, size));
  scan.c = sq_bare_rms_norm(p, "ssm_c_norm", squall_slice(g, selectors, size, size));
  scan.steps = sq_bare_rms_norm(p, "ssm_dt_norm", squall_slice(g, selectors, 2 * size, rank));
  scan.steps = squall_linear(p, "ssm_dt", scan.steps, heads, SQUALL_REQUIRED);
  scan.rates = squall_vectors(p, "ssm_a", 0, heads);
  scan.skip = squall_vectors(p, "ssm_d", 0, heads);
  x = squall_glu(g, "ssm_gated", squall_slice(g, both, 0, inner), squall_scan(g, "ssm_scan", x, &scan), SQUALL_SILU);
  return squall_linear(p, "ssm_out", x, width, SQUALL_ABSENT);
}

static squall_value *layer(squall_planner *p, squall_value *x) {
  squall_value *h = squall_rms_norm(p, "attn_norm", x);
  h = squall_layer_is_recurrent(p)
          ? mixer(p, h)
          : squall_self_attention(p, h,
                                  SQUALL_SELF_ATTENTION(.qkv = SQUALL_QKV_STACKED, .qk_norm = SQUALL_RMS_NORM,
                                                        .qk_norm_span = SQUALL_QK_NORM_OWN_WEIGHTS,
                                                        .rope = SQUALL_ROPE_HALVES));
  x = squall_residual(p, "attn_residual", x, sq_bare_rms_norm(p, "post_attention_norm", h));

  h = squall_ffn(p, squall_rms_norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_SILU, .gate_in_up = true));
  return squall_residual(p, "ffn_residual", x, sq_bare_rms_norm(p, "post_ffw_norm", h));
}

static squall_value *plan(squall_planner *p) { return squall_decoder(p, layer, SQUALL_RMS_NORM); }

const squall_planner_descriptor sq_plamo2_planner = {
    .struct_size = sizeof sq_plamo2_planner,
    .architecture = "plamo2",
    .description = "PLaMo 2",
    .plan = plan,
    .shapes = (const squall_shape[]){{"plamo2", SQ_TINY_MAMBA "block_count=3 attention.head_count_kv=[0,2,0] "
                                                              "ssm.group_count=0"},
                                     {0}},
};
