// NVIDIA, in inline PTX. NVIDIA is the least compute capability, times ten, that the dialect needs.
#pragma once

#define WAVE 32

#if NVIDIA >= 75
// The fragments of mma.m16n8k32: four lanes in a row hold neighbouring words, and the eight fours hold the rows.
#define MATRIX_ROWS 16
#define MATRIX_TOKENS 8
enum { WEIGHT_WORDS = 4, TOKEN_WORDS = 2, RESULTS = 4 };
#define WEIGHT_ROW(lane, slot) ((lane) / 4 + (slot) % 2 * 8)
#define WEIGHT_WORD(lane, slot) ((lane) % 4 + (slot) / 2 * 4)
#define TOKEN_NUMBER(lane, slot) ((lane) / 4)
#define TOKEN_WORD(lane, slot) ((lane) % 4 + (slot)*4)
#define RESULT_ROW(lane, slot) ((lane) / 4 + (slot) / 2 * 8)
#define RESULT_TOKEN(lane, slot) ((lane) % 4 * 2 + (slot) % 2)
#define WEIGHT_LANE(row, word) ((row) % 8 * 4 + (word) % 4)
#define WEIGHT_SLOT(row, word) ((row) / 8 + (word) / 4 * 2)
#define TOKEN_LANE(token, word) ((token)*4 + (word) % 4)
#define TOKEN_SLOT(token, word) ((word) / 4)
#endif

#ifndef EMULATE
#define WAVE_NUMBER (MEMBER / WAVE)
#define WAVE_COUNT (GROUP / WAVE)

INLINE float wave_reduce(float value, local float *shared, bool largest) {
  UNROLL for (int distance = WAVE / 2; distance > 0; distance /= 2) {
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(other) : "f"(value), "r"(distance));
    value = combine(value, other, largest);
  }
  return value;
}

// Four of eight bytes, by the low four nibbles of `choices`.
INLINE int permute(int low, int high, int choices) {
  int result;
  __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(choices));
  return result;
}

#define HAS_LOOK_UP
INLINE int look_up4(int codes, int a, int b, int c, int d) {
  const int nibbles = permute(codes | codes >> 4, 0, 0x20), places = nibbles & 0x7777;
  return permute(permute(a, b, places), permute(c, d, places), 0x3210 | (nibbles >> 1 & 0x4444));
}

#if NVIDIA >= 61
#define HAS_DOT4
INLINE int dot4(int a, int b, int sum) {
  int result;
  __asm__("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(sum));
  return result;
}
#endif

#if NVIDIA >= 75
INLINE void matrix_product(int *results, const int *weights, const int *tokens, int halves, local int *shared) {
  UNROLL for (int slot = 0; slot < RESULTS; slot++) results[slot] = 0;
#if NVIDIA >= 80
  __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
                   "{%0, %1, %2, %3};"
                   : "+r"(results[0]), "+r"(results[1]), "+r"(results[2]), "+r"(results[3])
                   : "r"(weights[0]), "r"(weights[1]), "r"(weights[2]), "r"(weights[3]), "r"(tokens[0]),
                     "r"(tokens[1]));
#else
  // Turing's instruction takes 8 rows by half a chunk: one of the four words of weights.
  UNROLL for (int slot = 0; slot < WEIGHT_WORDS; slot++) {
    if (!(halves >> slot / 2 & 1)) continue;
    __asm__ volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : "+r"(results[slot % 2 * 2]), "+r"(results[slot % 2 * 2 + 1])
                     : "r"(weights[slot]), "r"(tokens[slot / 2]));
  }
#endif
}
#endif
#endif
