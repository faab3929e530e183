// Activation functions, and the other curves that kernels apply.
#pragma once
#include "kernels/kernel.cl"

INLINE vfloat sigmoid_of(vfloat x) { return 1 / (1 + vexp(-x)); }

// Near zero the difference cancels, which a large soft cap would magnify. There it takes the series.
INLINE vfloat tanh_of(vfloat x) { return blend(vabs(x) < 0.03F, x - x * x * x * (1.F / 3), 2 * sigmoid_of(2 * x) - 1); }

INLINE vfloat soft_capped(vfloat x, float limit) { return limit * tanh_of(x * (1 / limit)); }

// NaN stays NaN.
INLINE vfloat at_most(vfloat x, float limit) { return blend(x > limit, splat(limit), x); }
INLINE vfloat clamped(vfloat x, float limit) { return -at_most(-at_most(x, limit), limit); }

// The normal distribution below x, within 1e-7: formula 7.1.26 of Abramowitz and Stegun.
INLINE vfloat normal_below(vfloat x) {
  const vfloat t = 1 / (1 + 0.231641888F * vabs(x));
  const vfloat series =
      t * (0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
  const vfloat tail = 0.5F * series * vexp(-0.5F * x * x);
  return blend(x < 0.F, tail, 1 - tail);
}

// log(1 + e) is 2 * atanh(e / (2 + e)), and for e up to 1 seven terms of that series are within 2e-8.
INLINE vfloat softplus_of(vfloat x) {
  const vfloat e = vexp(-vabs(x)), z = e / (2 + e), s = z * z;
  const vfloat series =
      1 + s * (1.F / 3 + s * (0.2F + s * (1.F / 7 + s * (1.F / 9 + s * (1.F / 11 + s * (1.F / 13))))));
  return blend(x < 0.F, splat(0), x) + 2 * z * series;
}

INLINE vfloat rsqrt_of(vfloat x) {
  lanes each = {vabs(x)};
  UNROLL for (int i = 0; i < LANES; i++) each.lane[i] = 1 / sqrt(each.lane[i]);
  return each.all;
}

INLINE vfloat activated(int activation, vfloat x) {
  switch (activation) {
  case SQ_SILU: return x / (1 + vexp(-x));
  case SQ_RELU_SQUARED: return blend(x < 0.F, splat(0), x * x);
  case SQ_RELU: return blend(x < 0.F, splat(0), x);
  case SQ_GELU: return x * normal_below(x);
  case SQ_GELU_TANH: return x * sigmoid_of(x * (1.59576912F + 0.0713548163F * x * x));
  case SQ_SIGMOID: return sigmoid_of(x);
  case SQ_TANH: return tanh_of(x);
  case SQ_CLAMPED_SILU: return at_most(x, 7) * sigmoid_of(1.702F * at_most(x, 7));
  case SQ_SOFTPLUS: return softplus_of(x);
  case SQ_RSQRT: return rsqrt_of(x);
  case SQ_EXP: return vexp(x);
  default: return x;
  }
}

// What a GLU multiplies its activated gate by.
INLINE vfloat gated_operand(int activation, vfloat up) {
  if (activation == SQ_CLAMPED_SILU) return clamped(up, 7) + 1;
  return up;
}
