// The primitives of the GPU shape. A vendor's file defines those that it can do better, and the rest are here, in plain
// OpenCL C 1.2. With EMULATE, a vendor's file keeps its lane layouts and uses no instruction of its own, so that the
// kernel around it runs on any device.
//
//   dot4(a, b, sum)      adds the products of four pairs of signed bytes
//   look_up4             look_up for one word; only if HAS_LOOK_UP is defined
//   wave_reduce          the sum or the largest over the WAVE members that run together; only if WAVE is defined
//   copy_to_local        all members copy words, a multiple of 64, from global memory
//   matrix_product       a wave multiplies MATRIX_ROWS rows of weights by MATRIX_TOKENS tokens, over one chunk of 8
//   words
//
// For matrix_product each lane brings WEIGHT_WORDS and TOKEN_WORDS words, and gets RESULTS sums. Macros of (lane, slot)
// say which: WEIGHT_ROW and WEIGHT_WORD, TOKEN_NUMBER and TOKEN_WORD, RESULT_ROW and RESULT_TOKEN. Each must be
// a part for the lane plus a part for the slot, and the slot alone must say which half of the chunk a weight is in.
// Their inverses, WEIGHT_LANE and WEIGHT_SLOT of (row, word) and TOKEN_LANE and TOKEN_SLOT, are for the emulation.
#pragma once

#if defined(NVIDIA)
#include "kernels/dialect_nvidia.cl"
#elif defined(AMD)
#include "kernels/dialect_amd.cl"
#elif defined(INTEL)
#include "kernels/dialect_intel.cl"
#endif

#ifndef KERNEL_ATTRIBUTES
#define KERNEL_ATTRIBUTES
#endif

#ifndef HAS_DOT4
INLINE int dot4(int a, int b, int sum) {
  const char4 x = as_char4(a), y = as_char4(b);
  return sum + x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w;
}
#endif

enum { SIGNED_OFFSET = 0 };

INLINE vint dot_signed(vint sum, vint weights, int activations) {
  return (vint)(dot4(weights.x, activations, sum.x), dot4(weights.y, activations, sum.y),
                dot4(weights.z, activations, sum.z), dot4(weights.w, activations, sum.w));
}
INLINE vint dot_levels(vint run, vint weights, int activations) { return dot_signed(run, weights, activations); }
INLINE vint end_run(vint run) { return run; }

#ifdef HAS_LOOK_UP
INLINE vint look_up(vint codes, int a, int b, int c, int d) {
  return (vint)(look_up4(codes.x, a, b, c, d), look_up4(codes.y, a, b, c, d), look_up4(codes.z, a, b, c, d),
                look_up4(codes.w, a, b, c, d));
}
#endif

// wave_reduce may use the first GROUP shared floats.
#if defined(WAVE) && defined(EMULATE)
#define WAVE_NUMBER (MEMBER / WAVE)
#define WAVE_COUNT (GROUP / WAVE)

INLINE float wave_reduce(float value, local float *shared, bool largest) {
  shared[MEMBER] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  value = shared[WAVE_NUMBER * WAVE];
  for (int lane = 1; lane < WAVE; lane++) value = combine(value, shared[WAVE_NUMBER * WAVE + lane], largest);
  barrier(CLK_LOCAL_MEM_FENCE);
  return value;
}
#elif defined(WAVE) && !defined(WAVE_NUMBER)
// OpenCL's own subgroups, of whatever size the compiler chooses.
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define WAVE_NUMBER ((int)get_sub_group_id())
#define WAVE_COUNT ((int)get_num_sub_groups())
#define WAVE_LANE ((int)get_sub_group_local_id())

INLINE float wave_reduce(float value, local float *shared, bool largest) {
  return largest ? sub_group_reduce_max(value) : sub_group_reduce_add(value);
}
#endif

#ifndef WAVE_LANE
#define WAVE_LANE (MEMBER % WAVE)
#endif

#ifndef HAS_COPY
INLINE void copy_to_local(local uint *to, const global uint *from, int words) {
  for (int i = MEMBER; i < words / 4; i += GROUP) ((local uint4 *)to)[i] = ((const global uint4 *)from)[i];
}
#endif

// `halves` has a bit for each half of the chunk in which the weights are not all zero.
#ifndef MATRIX_ROWS
// Without matrix instructions, each member is a wave of its own, with one row and one token.
#define MATRIX_WAVE 1
#define MATRIX_ROWS 1
#define MATRIX_TOKENS 1
enum { WEIGHT_WORDS = 8, TOKEN_WORDS = 8, RESULTS = 1, MATRIX_SHARED_WORDS = 0 };
#define WEIGHT_ROW(lane, slot) 0
#define WEIGHT_WORD(lane, slot) (slot)
#define TOKEN_NUMBER(lane, slot) 0
#define TOKEN_WORD(lane, slot) (slot)
#define RESULT_ROW(lane, slot) 0
#define RESULT_TOKEN(lane, slot) 0

INLINE void matrix_product(int *results, const int *weights, const int *tokens, int halves, local int *shared) {
  results[0] = 0;
  UNROLL for (int word = 0; word < 8; word++) {
    if (halves >> word / 4 & 1) results[0] = dot4(weights[word], tokens[word], results[0]);
  }
}
#elif defined(EMULATE)
#define MATRIX_WAVE WAVE
enum { LANE_WORDS = WEIGHT_WORDS + TOKEN_WORDS, MATRIX_SHARED_WORDS = GROUP * LANE_WORDS };

INLINE void matrix_product(int *results, const int *weights, const int *tokens, int halves, local int *shared) {
  const int lane = MEMBER % WAVE;
  local int *wave = shared + (MEMBER - lane) * LANE_WORDS;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int slot = 0; slot < WEIGHT_WORDS; slot++) wave[lane * LANE_WORDS + slot] = weights[slot];
  for (int slot = 0; slot < TOKEN_WORDS; slot++) wave[lane * LANE_WORDS + WEIGHT_WORDS + slot] = tokens[slot];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int slot = 0; slot < RESULTS; slot++) {
    const int row = RESULT_ROW(lane, slot), token = RESULT_TOKEN(lane, slot);
    results[slot] = 0;
    for (int word = 0; word < 8; word++)
      results[slot] =
          dot4(wave[WEIGHT_LANE(row, word) * LANE_WORDS + WEIGHT_SLOT(row, word)],
               wave[TOKEN_LANE(token, word) * LANE_WORDS + WEIGHT_WORDS + TOKEN_SLOT(token, word)], results[slot]);
  }
}
#else
#define MATRIX_WAVE WAVE
enum { MATRIX_SHARED_WORDS = 0 };
#endif
