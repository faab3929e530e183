// RWKV 7, and Qwen2 with its time mix: linear attention in which each token also erases along a key of its own.
#include "planners/rwkv.h"

#include "planners/blocks/parts.h"

#include <math.h>

enum { RECEPTANCE, DECAY, KEY, VALUE, RATE, GATE, MIXES };

static const squall_activation tanh_between = SQUALL_TANH, sigmoid_between = SQUALL_SIGMOID;

// The sigmoid of the low-rank map name1 and name2, plus name0.
static squall_value *share(squall_planner *p, const char *name, squall_value *x, const char *rank,
                           const squall_activation *activation) {
  squall_graph *g = squall_planner_graph(p);
  x = sq_rwkv_low_rank(p, name, x, squall_key_size(p, rank, 0), activation);
  x = squall_add(g, SUFFIXED(name, "0"), x, squall_vectors(p, SUFFIXED(name, "0.weight"), 0, squall_columns(x)));
  return squall_activate(g, name, x, SQUALL_SIGMOID);
}

// Later layers mix in the values of the first, which has the tensors for that to no purpose.
static squall_value *values(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x), rank = squall_key_size(p, "attention.iclr_lora_rank", 0);
  squall_value *v = squall_linear(p, "time_mix_value", x, width, SQUALL_ABSENT);
  if (squall_planner_layer(p) == 0) {
    squall_tensor_write_whole(p, "time_mix_v0.weight", 1, width);
    squall_tensor_write_whole(p, "time_mix_v1.weight", rank, width);
    squall_tensor_write_whole(p, "time_mix_v2.weight", width, rank);
    return v;
  }
  squall_value *change =
      squall_scaled_residual(p, "time_mix_v_difference", squall_graph_find(g, "blk.0.time_mix_value"), v, -1);
  change = squall_multiply(g, "time_mix_v_change", change,
                           share(p, "time_mix_v", x, "attention.value_residual_mix_lora_rank", NULL));
  return squall_add(g, "time_mix_values", v, change);
}

// Each head of the keys times time_mix_k_k, at a length of 1.
static squall_value *probes(squall_planner *p, squall_value *k, int64_t size) {
  squall_graph *g = squall_planner_graph(p);
  k = squall_multiply(g, "time_mix_k_k", k, squall_vectors(p, "time_mix_k_k.weight", 0, squall_columns(k)));
  float *values;
  squall_value *weight = squall_constant(g, "time_mix_probes.weight", squall_columns(k), &values);
  for (int64_t i = 0; weight && i < squall_columns(k); i++) values[i] = 1 / sqrtf((float)size);
  return squall_norm(g, "time_mix_probes", k,
                     SQUALL_NORM(.weight = weight, .group = size, .epsilon = 1e-24F / (float)size));
}

static squall_value *time_mix(squall_planner *p, squall_value *x) {
  squall_graph *g = squall_planner_graph(p);
  const int64_t width = squall_columns(x), size = squall_key_size(p, "wkv.head_size", 0);
  const sq_rwkv_shares shares = {"time_mix_lerp_fused.weight",
                                 squall_tensor_exists(p, "time_mix_g1.weight") ? MIXES : GATE};
  x = sq_rwkv_shift(p, "time_mix_shift", sq_rwkv_repeat(p, "time_mix_copies", x, width, shares.count), &shares, 1);
  squall_value *mixes[MIXES] = {0};
  for (int i = 0; i < shares.count; i++) mixes[i] = squall_slice(g, x, i * width, width);

  squall_value *r = squall_linear(p, "time_mix_receptance", mixes[RECEPTANCE], width, SQUALL_ABSENT);
  squall_value *k = squall_linear(p, "time_mix_key", mixes[KEY], width, SQUALL_ABSENT);
  squall_value *rates = share(p, "time_mix_a", mixes[RATE], "attention.iclr_lora_rank", NULL);
  squall_linear_attention_options wkv = {sizeof wkv, .places = squall_planner_step(p)->places};
  wkv.state = squall_planner_state(p, "wkv_state", size * width);
  x = share(p, "time_mix_w", mixes[DECAY], "attention.decay_lora_rank", &tanh_between);
  wkv.decays =
      squall_activate(g, "time_mix_decays", squall_scale(g, "time_mix_log_decays", x, -expf(-0.5F)), SQUALL_EXP);
  wkv.probes = probes(p, k, size);
  wkv.erasures = squall_multiply(g, "time_mix_erasures", wkv.probes, rates);
  wkv.bonus = squall_vectors(p, "time_mix_r_k.weight", 0, width);

  // k (1 + k_a (rates - 1))
  x = squall_multiply(g, "time_mix_k_a", k, squall_vectors(p, "time_mix_k_a.weight", 0, width));
  k = squall_scaled_residual(p, "time_mix_k_fixed", k, x, -1);
  k = squall_add(g, "time_mix_keys", k, squall_multiply(g, "time_mix_k_rated", x, rates));
  squall_value *both = squall_linear_attention(g, "wkv", r, k, values(p, mixes[VALUE]), &wkv);

  x = squall_slice(g, both, 0, width);
  if (squall_tensor_exists(p, "time_mix_ln.weight")) x = sq_rwkv_head_norm(p, x);
  x = squall_add(g, "wkv_bonus", x, squall_slice(g, both, width, width));
  if (mixes[GATE])
    x = squall_multiply(g, "time_mix_gated", x,
                        sq_rwkv_low_rank(p, "time_mix_g", mixes[GATE],
                                         squall_key_size(p, "attention.gate_lora_rank", 0), &sigmoid_between));
  return squall_linear(p, "time_mix_output", x, width, SQUALL_ABSENT);
}

static squall_value *layer(squall_planner *p, squall_value *x) { return sq_rwkv_layer(p, x, time_mix, false); }
static squall_value *qwen_layer(squall_planner *p, squall_value *x) { return sq_rwkv_qwen_layer(p, x, time_mix); }
static squall_value *plan(squall_planner *p) { return sq_rwkv_decoder(p, layer); }
static squall_value *plan_qwen(squall_planner *p) { return squall_decoder(p, qwen_layer, SQUALL_RMS_NORM); }

static const char *const unused[] = {"blk.0.time_mix_v[012].weight", NULL};

#define RANKS                                                                                                          \
  "attention.decay_lora_rank=32 attention.iclr_lora_rank=64 attention.value_residual_mix_lora_rank=32 "                \
  "attention.gate_lora_rank=96 "

const squall_planner_descriptor sq_rwkv7_planner = {
    .struct_size = sizeof sq_rwkv7_planner,
    .architecture = "rwkv7",
    .description = "RWKV 7 (Goose)",
    .plan = plan,
    .unused_tensors = unused,
    .shapes = (const squall_shape[]){{"rwkv7", SQ_TINY_RWKV RANKS
                                      "attention.layer_norm_epsilon=1e-5 embedding_length=128 wkv.head_size=64"},
                                     {0}},
};

const squall_planner_descriptor sq_arwkv7_planner = {
    .struct_size = sizeof sq_arwkv7_planner,
    .architecture = "arwkv7",
    .description = "ARWKV 7",
    .plan = plan_qwen,
    .unused_tensors = unused,
    .shapes = (const squall_shape[]){{"arwkv7", SQ_TINY_RWKV_QWEN RANKS "embedding_length=128 wkv.head_size=64"}, {0}},
};
