// The codecs of blocks.h for one block as a file holds it, at any alignment: for the host, and for users' kernels.
// Types are known by GGUF's numbers.
#ifndef SQ_BASE_BLOCKS_SCALAR_H
#define SQ_BASE_BLOCKS_SCALAR_H

#ifndef __OPENCL_VERSION__
#include "base/types.h"
#endif

#include "base/codebooks.h"

#define SQ_CODEC static inline __attribute__((always_inline))
#define SQ_IS(name) (type == SQUALL_##name)
#define SQ_ENTRY(codebook, index) (codebook)[index]

typedef unsigned sq_word;
typedef float sq_real;
#ifdef __OPENCL_VERSION__
typedef const global uchar *sq_block;
#else
typedef const uint8_t *sq_block;
#endif

SQ_CODEC sq_block sq_skip(sq_block b, unsigned bytes) { return b + bytes; }
SQ_CODEC sq_word sq_byte_at(sq_block b, int at) { return b[at]; }
SQ_CODEC sq_word sq_short_at(sq_block b, int at) { return sq_byte_at(b + at, 0) | sq_byte_at(b + at, 1) << 8; }
SQ_CODEC sq_word sq_word_at(sq_block b, int at) { return sq_short_at(b + at, 0) | sq_short_at(b + at, 2) << 16; }

SQ_CODEC float sq_half_at(sq_block b, int at) {
#ifdef __OPENCL_VERSION__
  return vload_half(0, (const global half *)(b + at));
#else
  return sq_half_to_float((uint16_t)sq_short_at(b, at));
#endif
}

SQ_CODEC float sq_real_of(sq_word integer) { return (float)(int)integer; }

SQ_CODEC float sq_real_from_bits(sq_word bits) {
  const union {
    sq_word bits;
    float value;
  } both = {bits};
  return both.value;
}

SQ_CODEC sq_word sq_look_up(sq_word codes, int a, int b, int c, int d) {
  const int table[] = {a, b, c, d};
  sq_word levels = 0;
  for (int bit = 0; bit < 32; bit += 8)
    levels |= ((sq_word)table[codes >> bit >> 2 & 3] >> (codes >> bit & 3) * 8 & 255) << bit;
  return levels;
}

#include "base/blocks.h"

#endif
