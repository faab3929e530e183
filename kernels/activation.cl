// Activation functions.
#pragma once
#include "kernels/kernel.cl"

INLINE vfloat activated(int activation, vfloat x) {
  if (activation == SQ_SILU) return x / (1 + vexp(-x));
  if (activation == SQ_RELU_SQUARED) return blend(x < 0.F, splat(0), x * x);
  return x;
}
