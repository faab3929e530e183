// The quantised types that Squall runs, a row each. The host and the kernels both include this.
//
// Every one of them is cut into chunks of 32 weights, in which weight = scale * (level - zero) - minimum.
// blocks.h reads those from a file's block.
#ifndef SQ_BASE_FORMATS_H
#define SQ_BASE_FORMATS_H

typedef struct {
  int chunks, bytes; // of a block
  int parts;         // 2 if each half of a chunk has a scale of its own
  int has_minimums;
  int zero, top;           // levels run from 0 to top. With a top of 255 they are signed bytes instead
  int scale_at;            // the block's half scale, or -1. That of its minimums follows
  int words_at, words_end; // the bytes between these are read as 32-bit words, and the others as narrower fields
  int planes_at, planes;   // where a device wants the levels in another order: their first byte, and their bits
} sq_block_format;

// X(name, GGUF's number, the fields of sq_block_format). OpenCL C has no variadic macros, so the last seven are one
// argument.
// clang-format off
#define SQ_SEVEN(a, b, c, d, e, f, g) a, b, c, d, e, f, g
#define SQ_FORMATS(X) \
  /*              block     parts minimums  levels    scale  words    planes */ \
  X(Q8_0,     8,  1,  34,   1,    0,       ( 0, 255,    0,   2,  34,   0, 0)) \
  X(Q4_0,     2,  1,  18,   1,    0,       ( 8,  15,    0,   2,  18,   0, 0)) \
  X(Q4_1,     3,  1,  20,   1,    1,       ( 0,  15,    0,   4,  20,   0, 0)) \
  X(Q5_0,     6,  1,  22,   1,    0,       (16,  31,    0,   2,  22,   2, 5)) \
  X(Q5_1,     7,  1,  24,   1,    1,       ( 0,  31,    0,   4,  24,   4, 5)) \
  X(Q2_K,    10,  8,  84,   2,    1,       ( 0,   3,   80,   0,  80,  16, 2)) \
  X(Q3_K,    11,  8, 110,   2,    0,       ( 4,   7,  108,   0, 108,   0, 3)) \
  X(Q4_K,    12,  8, 144,   1,    1,       ( 0,  15,    0,   4, 144,  16, 4)) \
  X(Q5_K,    13,  8, 176,   1,    1,       ( 0,  31,    0,   4, 176,  16, 5)) \
  X(Q6_K,    14,  8, 210,   2,    0,       (32,  63,  208,   0, 208,   0, 6)) \
  X(MXFP4,   39,  1,  17,   1,    0,       (12,  24,   -1,   1,  17,   0, 0)) \
  X(IQ4_NL,  20,  1,  18,   1,    0,       ( 0, 255,    0,   2,  18,   0, 0)) \
  X(IQ4_XS,  23,  8, 136,   1,    0,       ( 0, 255,    0,   4, 136,   0, 0)) \
  X(IQ3_S,   21,  8, 110,   1,    0,       (15,  30,    0,   2, 110,   0, 0)) \
  X(IQ3_XXS, 18,  8,  98,   1,    0,       (62, 124,    0,   2,  98,   0, 0)) \
  X(IQ2_S,   22,  8,  82,   2,    0,       (43,  86,    0,   2,  82,   0, 0)) \
  X(IQ2_XS,  17,  8,  74,   2,    0,       (43,  86,    0,   2,  74,   0, 0)) \
  X(IQ2_XXS, 16,  8,  66,   1,    0,       (43,  86,    0,   2,  66,   0, 0)) \
  X(IQ1_S,   19,  8,  50,   1,    0,       ( 9,  18,    0,   2,  50,   0, 0)) \
  X(IQ1_M,   29,  8,  56,   2,    0,       ( 9,  18,   -1,   0,  56,   0, 0)) \
  X(TQ2_0,   35,  8,  66,   1,    0,       ( 1,   3,   64,   0,  64,   0, 2)) \
  X(TQ1_0,   34,  8,  54,   1,    0,       ( 1,   2,   52,   0,  52,   0, 0))
// clang-format on

#endif
