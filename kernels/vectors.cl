// Arithmetic on vectors of LANES floats, over the primitives of either language. A mask is -1 or 0 in each lane.
#pragma once

#if defined(__OPENCL_VERSION__) && (GPU_SHAPE || defined(DIALECT_PORTABLE))
#include "kernels/vectors_opencl.cl"
#else
#include "kernels/vectors_gnu.cl"
#endif

typedef union {
  vfloat all;
  float lane[LANES];
} lanes;

INLINE int smaller(int a, int b) { return a < b ? a : b; }
INLINE int larger(int a, int b) { return a > b ? a : b; }
INLINE float combine(float a, float b, bool largest) { return largest ? (a > b ? a : b) : a + b; }
INLINE int within(int x, int count) { return smaller(larger(x, 0), count - 1); }

INLINE vfloat blend(vint mask, vfloat yes, vfloat no) {
  return from_bits((mask & bits_of(yes)) | (~mask & bits_of(no)));
}
INLINE vfloat vmax(vfloat a, vfloat b) { return blend(a > b, a, b); }
INLINE vfloat vabs(vfloat v) { return from_bits(bits_of(v) & 0x7fffffff); }

INLINE vfloat lane_numbers(void) {
  lanes numbers;
  UNROLL for (int i = 0; i < LANES; i++) numbers.lane[i] = (float)i;
  return numbers.all;
}

INLINE float lane_of(vfloat v, int lane) {
#if GPU_SHAPE
  return lane < 2 ? (lane == 0 ? v.x : v.y) : (lane == 2 ? v.z : v.w);
#else
  return ((lanes){v}).lane[lane];
#endif
}

// Both fold halves together, which keeps the chain of dependent operations short.
#define FOLD_LANES(v, operation)                                                                                       \
  lanes folded = {v};                                                                                                  \
  UNROLL for (int step = 1; step <= 4; step++) {                                                                       \
    UNROLL for (int i = 0; i < LANES / 2; i++) {                                                                       \
      if (i >= LANES >> step) continue;                                                                                \
      const float a = folded.lane[i], b = folded.lane[i + (LANES >> step)];                                            \
      folded.lane[i] = operation;                                                                                      \
    }                                                                                                                  \
  }                                                                                                                    \
  return folded.lane[0]

INLINE float sum_lanes(vfloat v) { FOLD_LANES(v, a + b); }
INLINE float max_lanes(vfloat v) { FOLD_LANES(v, a > b ? a : b); }

// A GPU keeps an array in registers only if every index is a constant.
#if GPU_SHAPE
#define FOR_SOME_LANES(i, count) UNROLL for (int i = 0; i < LANES - 1; i++) if (i < (count))
#else
#define FOR_SOME_LANES(i, count) for (int i = 0; i < (count); i++)
#endif

// Reads the first `count` lanes, which may be any number; the others are zero.
INLINE vfloat load_some(const global float *from, int count) {
  if (count >= LANES) return LOAD(global, from);
  lanes some = {splat(0)};
  FOR_SOME_LANES(i, count) some.lane[i] = from[i];
  return some.all;
}

INLINE void store_some(global float *to, vfloat v, int count) {
  if (count >= LANES) {
    STORE(global, to, v);
    return;
  }
  const lanes some = {v};
  FOR_SOME_LANES(i, count) to[i] = some.lane[i];
}

// Adding this rounds a small float to the nearest integer, and leaves that integer in the low bits.
#define ROUNDER 0x1.8p23F

INLINE vfloat vexp(vfloat x) {
#if GPU_SHAPE
  return exp(x);
#else
  // e^x = 2^n * e^r with |r| <= ln(2) / 2, where six terms of the series are within 2e-7.
  const vfloat shifted = x * 1.44269504F + ROUNDER, n = shifted - ROUNDER;
  const vfloat r = x - n * 0.693359375F + n * 2.12194440e-4F;
  const vfloat series = 1 + r * (1 + r * (0.5F + r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720))))));
  const vfloat power = from_bits(((bits_of(shifted) + 127) & 255) << 23);
  // Stopping short of the subnormal numbers keeps what follows at full speed.
  return blend(x < -70.F, splat(0), blend(x > 88.F, splat(INFINITY), series * power));
#endif
}
