// Choosing a row's experts. Each candidate counts those that beat it, so the members of a group need not take turns.
#pragma once
#include "kernels/activation.cl"

// The shared floats that it needs: the routes, a key for each group, and one for each expert.
#define ROUTER_FLOATS(experts) (3 * SQ_MOST_CHOICES + (experts))

// How many keys come before key `own`, counted up to `limit`.
INLINE int rank_of(const shared_space float *keys, int count, int own, int limit) {
  int rank = 0;
  for (int i = 0; i < count && (GPU_SHAPE || rank < limit); i++)
    rank += keys[i] > keys[own] || (keys[i] == keys[own] && i < own);
  return rank;
}

INLINE float group_key(const shared_space float *keys, int count, int best) {
  float first = -FLT_MAX, second = -FLT_MAX;
  for (int i = 0; i < count; i++) {
    second = combine(second, keys[i] < first ? keys[i] : first, true);
    first = combine(first, keys[i], true);
  }
  return best == 2 ? first + second : first;
}

// score = e^(logit - peak) * scale, or the sigmoid
typedef struct {
  const global float *logits;
  bool sigmoid;
  float peak, scale;
} scoring;

INLINE float score_of(scoring s, int expert) {
  const vfloat logit = splat(s.logits[expert]);
  return s.sigmoid ? lane_of(sigmoid_of(logit), 0) : lane_of(vexp(logit - s.peak), 0) * s.scale;
}

INLINE scoring measure_logits(const route_arguments *a, int row, shared_space float *shared) {
  scoring s = {a->logits + (size_t)row * a->logits_stride, a->sigmoid, -INFINITY, 1};
  float total = 0;
  FOR_SHARE(i, a->candidates) s.peak = combine(s.logits[i], s.peak, true);
  s.peak = group_max(s.peak, shared);
  FOR_SHARE(i, a->candidates) total += score_of(s, i);
  s.scale = 1 / group_sum(total, shared);
  return s;
}

// An expert's share of the softmax over itself and those just behind it.
INLINE float share_within_margin(const float margin, const global float *logits, int count, int own) {
  float total = 0;
  for (int i = 0; i < count; i++) {
    const float gap = logits[own] - logits[i], size = combine(logits[own], combine(logits[i], -logits[i], true), true);
    if ((gap > 0 || (gap == 0 && i >= own)) && gap <= margin * size) total += lane_of(vexp(splat(-gap)), 0);
  }
  return 1 / total;
}

// Leaves the experts' numbers at shared[choices], and if `keeps`, writes the routes out. All members must call it.
INLINE void find_routes(const route_arguments *a, int row, bool keeps, shared_space float *shared) {
  shared_space float *group_keys = shared + 2 * (size_t)SQ_MOST_CHOICES, *keys = group_keys + SQ_MOST_CHOICES;
  const int size = a->candidates / a->expert_groups, groups = a->expert_groups > 1 ? a->expert_groups : 0;
  const scoring s = measure_logits(a, row, shared);
  meet();
  FOR_SHARE(i, a->candidates) {
    const float key = score_of(s, i) + (a->has_choice_bias ? a->choice_bias[i] : 0);
    keys[i] = key > -1e30F ? (key < 1e30F ? key : 1e30F) : -1e30F; // a number, so that every rank is taken once
  }
  meet();
  FOR_SHARE(i, groups) group_keys[i] = group_key(keys + (size_t)i * size, size, a->group_best);
  meet();
  FOR_SHARE(i, groups ? a->candidates : 0) {
    if (rank_of(group_keys, groups, i / size, a->kept_groups) >= a->kept_groups) keys[i] = -INFINITY;
  }
  meet();
  FOR_SHARE(i, a->candidates) {
    const int rank = rank_of(keys, a->candidates, i, a->choices);
    if (rank >= a->choices) continue;
    shared[rank] =
        a->route_margin > 0 ? share_within_margin(a->route_margin, s.logits, a->candidates, i) : score_of(s, i);
    shared[a->choices + rank] = (float)i;
  }
  meet();
  float total = a->normalizes ? 1e-20F : 1;
  for (int i = 0; a->normalizes && i < a->choices; i++) total += shared[i];
  FOR_SHARE(i, keeps ? 2 * a->choices : 0) {
    const float own = a->has_expert_scales && i < a->choices ? a->expert_scales[(int)shared[a->choices + i]] : 1;
    a->new_routes[(size_t)row * 2 * a->choices + i] = shared[i] * (i < a->choices ? own * a->route_scale / total : 1);
  }
}
