// Rope's rotation of one pair.
#pragma once
#include "kernels/cached_row.cl"

typedef struct {
  float cosine, sine;
} rotation;

// Drivers' own sines are slow or rough for large angles. This takes out quarter turns exactly, and sums the series.
INLINE rotation rotation_by(float angle, float magnitude) {
  const float shifted = angle * 0.636619772F + ROUNDER, quarters = shifted - ROUNDER;
  const float r = fma(quarters, 4.37113883e-8F, fma(quarters, -1.57079637F, angle)), s = r * r;
  const float sine = r + r * s * (-1.F / 6 + s * (1.F / 120 + s * (-1.F / 5040 + s * (1.F / 362880))));
  const float cosine = 1 + s * (-0.5F + s * (1.F / 24 + s * (-1.F / 720 + s * (1.F / 40320 - s * (1.F / 3628800)))));
  const int quadrant = as_int(shifted);
  if (quadrant & 2) magnitude = -magnitude;
  return (rotation){(quadrant & 1 ? -sine : cosine) * magnitude, (quadrant & 1 ? cosine : sine) * magnitude};
}

// Turns (u, v), columns i and j of a head, into `out`, and into `key` as store_element does.
INLINE void turn_pair(rotation r, float u, float v, int i, int j, global float *out, cached_row key) {
  const float turned_u = u * r.cosine - v * r.sine, turned_v = u * r.sine + v * r.cosine;
  out[i] = turned_u;
  out[j] = turned_v;
  store_element(key, i, turned_u);
  store_element(key, j, turned_v);
}
