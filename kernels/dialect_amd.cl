// AMD, in clang's built-in functions. AMD_DOT asks for a dot instruction, and one of these for matrix instructions:
// WMMA=11 or 12, the generation of RDNA 3 or 4; MFMA=16 or 32, the columns of CDNA's instruction.
// In all of them the tokens are the left matrix, so that lanes side by side get results that lie side by side.
#pragma once

#ifdef WMMA
#define WAVE 32
#else
#define WAVE 64 // without matrix instructions only the emulation relies on it
#endif

#if defined(WMMA) || defined(MFMA)
#define MATRIX_ROWS 16
#define MATRIX_TOKENS 16
#define WEIGHT_ROW(lane, slot) ((lane) % 16)
#define RESULT_ROW(lane, slot) ((lane) % 16)
#define TOKEN_NUMBER WEIGHT_ROW
#define TOKEN_WORD WEIGHT_WORD
#define TOKEN_LANE WEIGHT_LANE
#define TOKEN_SLOT WEIGHT_SLOT
#endif

#if defined(MFMA)
enum { WEIGHT_WORDS = 2, TOKEN_WORDS = 2, RESULTS = 4 };
#define WEIGHT_WORD(lane, slot) ((lane) / 16 + (slot)*4)
#define RESULT_TOKEN(lane, slot) ((lane) / 16 * 4 + (slot))
#define WEIGHT_LANE(row, word) ((row) + (word) % 4 * 16)
#define WEIGHT_SLOT(row, word) ((word) / 4)
#elif defined(WMMA) && WMMA == 11
// Both halves of the wave hold the whole of each operand.
enum { WEIGHT_WORDS = 8, TOKEN_WORDS = 8, RESULTS = 8 };
#define WEIGHT_WORD(lane, slot) (slot)
#define RESULT_TOKEN(lane, slot) ((slot)*2 + (lane) / 16)
#define WEIGHT_LANE(row, word) ((row) + (word) % 2 * 16)
#define WEIGHT_SLOT(row, word) (word)
#elif defined(WMMA)
enum { WEIGHT_WORDS = 4, TOKEN_WORDS = 4, RESULTS = 8 };
#define WEIGHT_WORD(lane, slot) ((slot) / 2 * 4 + (lane) / 16 * 2 + (slot) % 2)
#define RESULT_TOKEN(lane, slot) ((lane) / 16 * 8 + (slot))
#define WEIGHT_LANE(row, word) ((row) + (word) % 4 / 2 * 16)
#define WEIGHT_SLOT(row, word) ((word) / 4 * 2 + (word) % 2)
#endif

#ifndef EMULATE
#ifndef __AMDGCN__
#error this dialect needs the compiler of ROCm
#endif
#if defined(MATRIX_ROWS) && defined(__AMDGCN_WAVEFRONT_SIZE) && __AMDGCN_WAVEFRONT_SIZE != WAVE
#error the matrix instructions need another size of wave
#endif

#if !defined(__GFX6__) && !defined(__GFX7__)
// The instruction picks four of eight bytes, and takes the high word first.
#define HAS_LOOK_UP
INLINE int look_up4(int codes, int a, int b, int c, int d) {
  const int places = codes & 0x07070707;
  return __builtin_amdgcn_perm(__builtin_amdgcn_perm(d, c, places), __builtin_amdgcn_perm(b, a, places),
                               0x03020100 | (codes >> 1 & 0x04040404));
}
#endif

#ifdef AMD_DOT
#define HAS_DOT4
INLINE int dot4(int a, int b, int sum) {
#if defined(WMMA) || AMD_DOT == 11
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#endif
}
#endif

#ifdef MATRIX_ROWS
#define PAIR(words, slot) (int2)(words[slot], words[(slot) + 1])
#define QUAD(words, slot) (int4)(PAIR(words, slot), PAIR(words, (slot) + 2))

INLINE void matrix_product(int *results, const int *weights, const int *tokens, int halves, local int *shared) {
#ifdef MFMA
  int4 sums = 0;
#else
  int8 sums = 0;
#endif
#if defined(MFMA) && MFMA == 32
  sums = __builtin_amdgcn_mfma_i32_16x16x32_i8(as_long(PAIR(tokens, 0)), as_long(PAIR(weights, 0)), sums, 0, 0, 0);
#else
  UNROLL for (int part = 0; part < 2; part++) {
    if (!(halves >> part & 1)) continue;
#if defined(MFMA)
    sums = __builtin_amdgcn_mfma_i32_16x16x16i8(tokens[part], weights[part], sums, 0, 0, 0);
#elif WMMA == 11
    sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, QUAD(tokens, 4 * part), true, QUAD(weights, 4 * part), sums,
                                                      false);
#else
    sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, PAIR(tokens, 2 * part), true, PAIR(weights, 2 * part),
                                                            sums, false);
#endif
  }
#endif
  UNROLL for (int slot = 0; slot < RESULTS; slot++) results[slot] = sums[slot];
}
#endif
#endif
