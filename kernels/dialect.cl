// Dialects: all that differs between processors and between vendors of GPUs is in these few primitives.
//
// The dot product of four bytes. Each lane of `weights` holds four bytes of one row, and `activations` holds four
// signed bytes for all rows:
//   dot_levels(run, ...)   adds products of unsigned weights, below 128, to a run, which starts at zero
//   end_run(run)           gives a run's sum. The weights of a run must add up to at most 256 in each pair of bytes
//   dot_signed(sum, ...)   adds products of whole bytes to a sum. Each is a signed weight + SIGNED_OFFSET
//
// And for the types whose codes stand for other numbers:
//   look_up(codes, a, b, c, d)   replaces each byte, below 16, by that byte of four words
// The GPU shape builds those on dot4, and has more primitives: see dialect_gpu.cl.
#pragma once

#if GPU_SHAPE
#include "kernels/dialect_gpu.cl"
#else
#include "kernels/dialect_cpu.cl"
#endif

#ifndef HAS_LOOK_UP
// Each byte from `clear` or from `set`, by bit `bit` of that byte of `codes`.
INLINE vint choose_bytes(vint codes, int bit, vint clear, vint set) {
  const vint ones = codes >> bit & 0x01010101;
  return clear ^ ((clear ^ set) & ((ones << 8) - ones));
}

INLINE vint look_up_in_word(vint codes, int word) {
#define EVERY_BYTE(i) splat_int((int)((word >> 8 * (i)&255) * 0x01010101U))
  return choose_bytes(codes, 1, choose_bytes(codes, 0, EVERY_BYTE(0), EVERY_BYTE(1)),
                      choose_bytes(codes, 0, EVERY_BYTE(2), EVERY_BYTE(3)));
}

INLINE vint look_up(vint codes, int a, int b, int c, int d) {
  return choose_bytes(codes, 3, choose_bytes(codes, 2, look_up_in_word(codes, a), look_up_in_word(codes, b)),
                      choose_bytes(codes, 2, look_up_in_word(codes, c), look_up_in_word(codes, d)));
}
#endif
