// What the RWKV models share: token shift, low-rank maps, the channel mix and the layers.
#include "planners/rwkv.h"

#include "planners/blocks/parts.h"

squall_value *sq_rwkv_repeat(squall_planner *p, const char *name, squall_value *x, int64_t size, int64_t count) {
  if (count == 1) return x;
  squall_graph *g = squall_planner_graph(p);
  const int64_t columns = squall_columns(x) * count;
  float *values;
  squall_value *order = squall_constant(g, SUFFIXED(name, ".order"), columns, &values);
  for (int64_t i = 0; order && i < columns; i++) {
    const int64_t group = i / (size * count);
    values[i] = (float)(group * size + i % size);
  }
  return squall_join(g, name, &x, 1, order);
}

squall_value *sq_rwkv_shift(squall_planner *p, const char *name, squall_value *copies, const sq_rwkv_shares *shares,
                            size_t count) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t columns = squall_columns(copies), width = squall_key_size(p, "embedding_length", 0);
  float *before;
  squall_value *taps = squall_constant(g, SUFFIXED(name, ".taps"), 2 * columns, &before);
  for (const sq_rwkv_shares *s = shares; taps && s < shares + count; before += s++->count * width) {
    const int64_t shape[4] = {s->count, 1, 1, width};
    if (s->tensor) squall_tensor_floats(p, s->tensor, shape, before);
    for (int64_t i = 0; i < s->count * width; i++) {
      before[columns + i] = s->tensor ? 1 - before[i] : -1;
      if (!s->tensor) before[i] = 1;
    }
  }
  return squall_convolve(g, name, copies,
                         SQUALL_CONVOLVE(.state = squall_planner_state(p, SUFFIXED(name, "_state"), columns),
                                         .places = squall_planner_step(p)->places, .weight = taps));
}

squall_value *sq_rwkv_low_rank(squall_planner *p, const char *name, squall_value *x, int64_t rank,
                               const squall_activation *activation) {
  squall_value *low = squall_linear(p, SUFFIXED(name, "1"), x, rank, SQUALL_ABSENT);
  if (activation) low = squall_activate(squall_planner_graph(p), SUFFIXED(name, "1_activation"), low, *activation);
  return squall_linear(p, SUFFIXED(name, "2"), low, squall_columns(x), SQUALL_ABSENT);
}

squall_value *sq_rwkv_head_norm(squall_planner *p, squall_value *x) {
  squall_norm_options norm = {sizeof norm, .epsilon = 64e-5F, .group = squall_key_size(p, "wkv.head_size", 0),
                              .centered = true};
  norm.weight = squall_vectors(p, "time_mix_ln.weight", 0, squall_columns(x));
  norm.bias = squall_vectors(p, "time_mix_ln.bias", 0, squall_columns(x));
  return squall_norm(squall_planner_graph(p), "time_mix_ln", x, &norm);
}

static squall_value *channel_mix(squall_planner *p, squall_value *x, bool gated) {
  static const sq_rwkv_shares shares[] = {{"channel_mix_lerp_k.weight", 1}, {"channel_mix_lerp_r.weight", 1}};
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x);
  x = sq_rwkv_shift(p, "channel_mix_shift", sq_rwkv_repeat(p, "channel_mix_copies", x, width, 1 + gated), shares,
                    1 + (size_t)gated);
  squall_value *h = squall_linear(p, "channel_mix_key", squall_slice(g, x, 0, width),
                                  squall_key_size(p, "feed_forward_length", 0), SQUALL_ABSENT);
  h = squall_linear(p, "channel_mix_value", squall_activate(g, "channel_mix_activation", h, SQUALL_RELU_SQUARED), width,
                    SQUALL_ABSENT);
  if (!gated) return h;
  squall_value *gate =
      squall_linear(p, "channel_mix_receptance", squall_slice(g, x, width, width), width, SQUALL_ABSENT);
  return squall_glu(g, "channel_mix_gated", gate, h, SQUALL_SIGMOID);
}

squall_value *sq_rwkv_layer(squall_planner *p, squall_value *x, squall_layer_fn *time_mix, bool gated) {
  x = squall_residual(p, "attn_residual", x, time_mix(p, squall_layer_norm(p, "attn_norm", x)));
  return squall_residual(p, "ffn_residual", x, channel_mix(p, squall_layer_norm(p, "attn_norm_2", x), gated));
}

squall_value *sq_rwkv_qwen_layer(squall_planner *p, squall_value *x, squall_layer_fn *time_mix) {
  x = squall_residual(p, "attn_residual", x, time_mix(p, squall_rms_norm(p, "attn_norm", x)));
  return squall_residual(p, "ffn_residual", x,
                         squall_ffn(p, squall_rms_norm(p, "ffn_norm", x), SQUALL_FFN(.activation = SQUALL_SILU)));
}

squall_value *sq_rwkv_decoder(squall_planner *p, squall_layer_fn *layer) {
  squall_value *x = squall_layers(p, squall_layer_norm(p, "token_embd_norm", squall_embedding(p)), layer);
  return squall_logits(p, squall_layer_norm(p, "output_norm", x), SQUALL_ABSENT);
}
