// RWKV 6, and Qwen2 with its time mix: linear attention, whose decays and token shift depend on the token.
#include "planners/rwkv.h"

#include <math.h>

enum { DECAY, KEY, VALUE, RECEPTANCE, GATE, MIXES };

static const squall_activation tanh_between = SQUALL_TANH;

// The first GGUF files have a tensor for each mix.
static squall_value *usual_shares(squall_planner *p, int64_t width) {
  static const char *const apart[] = {"time_mix_lerp_w.weight", "time_mix_lerp_k.weight", "time_mix_lerp_v.weight",
                                      "time_mix_lerp_r.weight", "time_mix_lerp_g.weight"};
  const char *fused = "time_mix_lerp_fused.weight";
  const bool is_fused = squall_tensor_exists(p, fused) || !squall_tensor_exists(p, apart[0]);
  float *values;
  squall_value *shares = squall_constant(squall_planner_graph(p), fused, MIXES * width, &values);
  if (shares && is_fused) squall_tensor_floats(p, fused, (int64_t[]){MIXES, 1, 1, width}, values);
  for (int i = 0; shares && !is_fused && i < MIXES; i++) squall_tensor_vector(p, apart[i], width, values + i * width);
  return shares;
}

static void mix_with_last_token(squall_planner *p, squall_value *x, squall_value *mixes[MIXES]) {
  static const sq_rwkv_shares parts[] = {{"time_mix_lerp_x.weight", 1}, {NULL, MIXES}};
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x), rank = squall_key_size(p, "time_mix_extra_dim", 0);
  squall_value *copies = sq_rwkv_repeat(p, "time_mix_copies", x, width, 1 + MIXES);
  squall_value *shifted = sq_rwkv_shift(p, "time_mix_shift", copies, parts, 2);

  x = squall_linear(p, "time_mix_w1", squall_slice(g, shifted, 0, width), MIXES * rank, SQUALL_ABSENT);
  x = squall_activate(g, "time_mix_w1_activation", x, SQUALL_TANH);
  x = squall_matmul_heads(g, "time_mix_w2", x, squall_tensor_matrices(p, "time_mix_w2.weight", MIXES, width, rank));
  x = squall_add(g, "time_mix_shares", x, usual_shares(p, width));
  x = squall_multiply(g, "time_mix_changes", x, squall_slice(g, shifted, width, MIXES * width));
  x = squall_add(g, "time_mix_mixed", x, squall_slice(g, copies, width, MIXES * width));
  for (int i = 0; i < MIXES; i++) mixes[i] = squall_slice(g, x, i * width, width);
}

static squall_linear_attention_options decaying(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x);
  x = sq_rwkv_low_rank(p, "time_mix_decay_w", x, squall_key_size(p, "time_decay_extra_dim", 0), &tanh_between);
  x = squall_add(g, "time_mix_decay", x, squall_vectors(p, "time_mix_decay.weight", 0, width));
  x = squall_scale(g, "time_mix_log_decays", squall_activate(g, "time_mix_rates", x, SQUALL_EXP), -1);
  squall_linear_attention_options options = {sizeof options, .places = squall_planner_step(p)->places};
  options.decays = squall_activate(g, "time_mix_decays", x, SQUALL_EXP);
  options.state = squall_planner_state(p, "wkv_state", squall_key_size(p, "wkv.head_size", 0) * width);
  return options;
}

static squall_value *gated_output(squall_planner *p, squall_value *x, squall_value *mix, squall_activation activation) {
  const int64_t width = squall_columns(mix);
  x = squall_glu(squall_planner_graph(p), "time_mix_gated",
                 squall_linear(p, "time_mix_gate", mix, width, SQUALL_ABSENT), x, activation);
  return squall_linear(p, "time_mix_output", x, width, SQUALL_ABSENT);
}

static squall_value *time_mix(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x), size = squall_key_size(p, "wkv.head_size", 0);
  squall_value *mixes[MIXES];
  mix_with_last_token(p, x, mixes);
  squall_linear_attention_options wkv = decaying(p, mixes[DECAY]);
  wkv.reads_first = true;
  wkv.bonus = squall_vectors(p, "time_mix_first.weight", width / size, size);
  squall_value *r = squall_linear(p, "time_mix_receptance", mixes[RECEPTANCE], width, SQUALL_ABSENT);
  squall_value *k = squall_linear(p, "time_mix_key", mixes[KEY], width, SQUALL_ABSENT);
  x = squall_linear_attention(g, "wkv", r, k, squall_linear(p, "time_mix_value", mixes[VALUE], width, SQUALL_ABSENT),
                              &wkv);
  x = squall_add(g, "wkv_bonus", squall_slice(g, x, 0, width), squall_slice(g, x, width, width));
  return gated_output(p, sq_rwkv_head_norm(p, x), mixes[GATE], SQUALL_SILU);
}

// Heads share keys and values, and a key counts for as much as its decay takes away.
static squall_value *qwen_time_mix(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x), size = squall_key_size(p, "wkv.head_size", 0);
  const int64_t key_heads = squall_key_count(p, "attention.head_count_kv", 0),
                shared = key_heads ? key_heads * size : width;
  squall_value *mixes[MIXES];
  mix_with_last_token(p, x, mixes);
  const squall_linear_attention_options wkv = decaying(p, mixes[DECAY]);
  if (squall_graph_failed(g)) return NULL;
  squall_value *r = squall_linear(p, "time_mix_receptance", mixes[RECEPTANCE], width, SQUALL_OPTIONAL);
  squall_value *k = squall_linear(p, "time_mix_key", mixes[KEY], shared, SQUALL_OPTIONAL);
  squall_value *v = squall_linear(p, "time_mix_value", mixes[VALUE], shared, SQUALL_OPTIONAL);
  k = sq_rwkv_repeat(p, "time_mix_keys", k, size, width / shared);
  v = sq_rwkv_repeat(p, "time_mix_values", v, size, width / shared);
  k = squall_scaled_residual(p, "time_mix_keys_kept", k, squall_multiply(g, "time_mix_keys_decayed", k, wkv.decays),
                             -1);
  x = squall_scale(g, "wkv_scaled", squall_linear_attention(g, "wkv", r, k, v, &wkv), 1 / sqrtf((float)size));
  return gated_output(p, x, mixes[GATE], SQUALL_SIGMOID);
}

// A file's weights may be scaled down, so that 16-bit floats would hold the residual.
static squall_value *layer(squall_planner *p, squall_value *x) {
  const int32_t period = squall_key_count(p, "rescale_every_n_layers", 0);
  x = sq_rwkv_layer(p, x, time_mix, true);
  return period && (squall_planner_layer(p) + 1) % period == 0
             ? squall_scale(squall_planner_graph(p), "rescaled", x, 0.5F)
             : x;
}

static squall_value *qwen_layer(squall_planner *p, squall_value *x) { return sq_rwkv_qwen_layer(p, x, qwen_time_mix); }
static squall_value *plan(squall_planner *p) { return sq_rwkv_decoder(p, layer); }
static squall_value *plan_qwen(squall_planner *p) { return squall_decoder(p, qwen_layer, SQUALL_RMS_NORM); }

#define RANKS "time_mix_extra_dim=32 time_decay_extra_dim=64 "

const squall_planner_descriptor sq_rwkv6_planner = {
    .struct_size = sizeof sq_rwkv6_planner,
    .architecture = "rwkv6",
    .description = "RWKV 6 (Finch)",
    .plan = plan,
    .shapes =
        (const squall_shape[]){
            {"rwkv6", SQ_TINY_RWKV RANKS "attention.layer_norm_epsilon=1e-5 rescale_every_n_layers=2"}, {0}},
};

const squall_planner_descriptor sq_rwkv6qwen2_planner = {
    .struct_size = sizeof sq_rwkv6qwen2_planner,
    .architecture = "rwkv6qwen2",
    .description = "QRWKV 6",
    .plan = plan_qwen,
    .shapes =
        (const squall_shape[]){{"rwkv6qwen2", SQ_TINY_RWKV_QWEN RANKS "embedding_length=128 attention.head_count_kv=2"},
                               {0}},
};
