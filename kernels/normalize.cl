// The norm that several kernels apply to their input.
#pragma once
#include "kernels/kernel.cl"

// normalised = (x - mean) * scale * weight + bias
typedef struct {
  int kind;
  bool has_bias;
  const global float *weight, *bias;
  float mean, scale;
} normalizer;

// Measures `count` columns of x, whose weights start at `first`. All members must call it.
#define NORMALIZER(a, x, first, count, shared)                                                                         \
  measure(                                                                                                             \
      (normalizer){(a)->norm_kind, (a)->has_norm_bias, (a)->norm_weight + (first), (a)->norm_bias + (first), 0, 1}, x, \
      count, (a)->epsilon, shared)

INLINE normalizer measure(normalizer n, const global float *x, int count, float epsilon, shared_space float *shared) {
  if (n.kind == SQ_NO_NORM) return n;
  if (n.kind == SQ_LAYER_NORM) {
    vfloat sums = splat(0);
    FOR_COLUMNS(i, count) sums += load_some(x + i, count - i);
    n.mean = group_sum(sum_lanes(sums), shared) / (float)count;
  }
  vfloat squares = splat(0);
  FOR_COLUMNS(i, count) {
    vfloat v = load_some(x + i, count - i);
    if (n.kind == SQ_LAYER_NORM) v = blend(lane_numbers() < (float)(count - i), v - n.mean, splat(0));
    squares += v * v;
  }
  n.scale = 1 / sqrt(group_sum(sum_lanes(squares), shared) / (float)count + epsilon);
  return n;
}

// A vector from column i of `count`. Lanes past the end are zero.
INLINE vfloat normalized(normalizer n, const global float *x, int i, int count) {
  vfloat v = load_some(x + i, count - i);
  if (n.kind != SQ_NO_NORM) v = (v - n.mean) * n.scale * load_some(n.weight + i, count - i);
  if (n.has_bias) v += load_some(n.bias + i, count - i);
  return v;
}

INLINE float normalized_one(normalizer n, const global float *x, int i) {
  const float v = n.kind != SQ_NO_NORM ? (x[i] - n.mean) * n.scale * n.weight[i] : x[i];
  return n.has_bias ? v + n.bias[i] : v;
}
