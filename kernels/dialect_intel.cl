// Intel, in its OpenCL extensions. INTEL is the size of a subgroup, and XMX asks for matrix instructions.
#pragma once

#define WAVE INTEL

#ifdef XMX
// A lane holds one row's weights, and its results. Each token's 32 bytes are spread over the lanes.
#define MATRIX_ROWS WAVE
#define MATRIX_TOKENS 8
enum { WEIGHT_WORDS = 8, TOKEN_WORDS = 8, RESULTS = 8 };
#define WEIGHT_ROW(lane, slot) (lane)
#define WEIGHT_WORD(lane, slot) (slot)
#define TOKEN_NUMBER(lane, slot) (slot)
#define TOKEN_WORD(lane, slot) ((lane) / (WAVE / 8))
#define RESULT_ROW(lane, slot) (lane)
#define RESULT_TOKEN(lane, slot) (slot)
#define WEIGHT_LANE(row, word) (row)
#define WEIGHT_SLOT(row, word) (word)
#define TOKEN_LANE(token, word) ((word)*WAVE / 8)
#define TOKEN_SLOT(token, word) (token)
#endif

// A block read gives a lane the words at lane, lane + WAVE and so on.
#ifdef EMULATE
#define BLOCK_READ(from) (uint4)((from)[lane], (from)[lane + WAVE], (from)[lane + 2 * WAVE], (from)[lane + 3 * WAVE])
#else
#define BLOCK_READ(from) intel_sub_group_block_read4(from)
#endif

#define HAS_COPY
INLINE void copy_to_local(local uint *to, const global uint *from, int words) {
  const int lane = MEMBER % WAVE;
#pragma unroll 1 // unrolled, each store's address would keep a register
  for (int first = (MEMBER - lane) * 4; first < words; first += GROUP * 4) {
    const uint4 block = BLOCK_READ(from + first);
    to[first + lane] = block.x;
    to[first + lane + WAVE] = block.y;
    to[first + lane + 2 * WAVE] = block.z;
    to[first + lane + 3 * WAVE] = block.w;
  }
}

#ifndef EMULATE
#ifndef cl_intel_subgroups
#error this dialect needs cl_intel_subgroups
#endif
#define KERNEL_ATTRIBUTES __attribute__((intel_reqd_sub_group_size(WAVE)))

// dot4 stays in its portable form, in which Intel's compiler finds dp4a. Some drivers announce dot() of bytes and then
// cannot link it.

#ifdef XMX
INLINE void matrix_product(int *results, const int *weights, const int *tokens, int halves, local int *shared) {
#if WAVE == 8
  const int8 left = vload8(0, tokens);
#else
  const short8 left = convert_short8(vload8(0, tokens) << (16 - MEMBER % 2 * 16) >> 16); // two lanes share a word
#endif
  vstore8(intel_sub_group_i8_i8_matrix_mad_k32(left, vload8(0, weights), (int8)0), 0, results);
}
#endif
#endif
