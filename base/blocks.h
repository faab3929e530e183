// The codec of each quantised type: where a file's block keeps its levels, scales and minimums. It is written once, in
// what C and OpenCL C share, for one row at a time (blocks_scalar.h) and for a vector of rows (kernels/weights.cl).
//
// Those files first define:
//   sq_block, sq_word, sq_real   a block, and 32 bits or a float of each of its rows. Shifts may be signed
//   SQ_CODEC, SQ_IS(name)        how functions are declared, and whether `type` is that one
//   sq_word_at, sq_short_at, sq_byte_at, sq_half_at   a block's field, by its offset in the file
//   sq_skip                      a block less its first bytes, so that offsets from there can be constants
//   sq_real_of, sq_real_from_bits                     conversions
//   sq_look_up                   replaces each byte, below 16, by that byte of four words
//   SQ_ENTRY(codebook, index)    a word of codebooks.h
//
// A line is 4 neighbouring weights of a chunk, a byte each. A part is a half of a chunk.
#ifndef SQ_BASE_BLOCKS_H
#define SQ_BASE_BLOCKS_H

#include "base/formats.h"

SQ_CODEC sq_block_format sq_format_of(int type) {
#define SQ_FORMAT_CASE(name, number, chunks, bytes, parts, minimums, rest)                                             \
  if (SQ_IS(name)) return (sq_block_format){chunks, bytes, parts, minimums, SQ_SEVEN rest};
  SQ_FORMATS(SQ_FORMAT_CASE)
  return (sq_block_format){1};
}

// `count` bits, which lie within one word, from bit `bit` of the words at byte `at`.
SQ_CODEC sq_word sq_bits(sq_block b, int at, unsigned bit, int count) {
  return sq_word_at(b, at + (int)(bit / 32 * 4)) >> (int)(bit % 32) & ((1 << count) - 1);
}

// Bits `shift` and up of each byte of a word.
SQ_CODEC sq_word sq_byte_bits(sq_word word, unsigned shift, int count) {
  return word >> (int)shift & ((1 << count) - 1) * 0x01010101;
}

// 16 bytes, with a chunk's first half in their low nibbles.
SQ_CODEC sq_word sq_nibbles(sq_block b, int at, unsigned line) {
  return sq_byte_bits(sq_word_at(b, at + (int)(line % 4 * 4)), line / 4 * 4, 4);
}

// Runs of 32 bytes, each of which holds `count` bits of as many chunks as fit.
SQ_CODEC sq_word sq_runs(sq_block b, int at, int count, unsigned chunk, unsigned line) {
  const unsigned bit = chunk * (unsigned)count;
  return sq_byte_bits(sq_word_at(b, at + (int)(bit / 8 * 32 + line * 4)), bit % 8, count);
}

// Four bits, one to each byte.
SQ_CODEC sq_word sq_spread(sq_word bits) { return bits * 0x00204081 & 0x01010101; }

// A byte is a fraction of 256, whose first five digits in base 3 are levels. The last word's bytes hold only four.
SQ_CODEC sq_word sq_trits(sq_block b, unsigned chunk, unsigned line) {
  const unsigned late = chunk * 8 + line - 40; // lines past the first 32 bytes' digits
  const unsigned word = chunk < 5 ? line : late < 20 ? 8 + late % 4 : 12;
  const unsigned digit = chunk < 5 ? chunk : late < 20 ? late / 4 : late - 20;
  const int power = digit == 4 ? 81 : 0x1b090301 >> digit * 8 & 255;
  const sq_word bytes = sq_word_at(b, (int)word * 4);
  const sq_word even = (bytes & 0x00ff00ff) * power & 0x00ff00ff, odd = (bytes >> 8 & 0x00ff00ff) * power & 0x00ff00ff;
  return (even * 3 >> 8 & 0x00030003) | (odd * 3 & 0x03000300);
}

// A line's signs, where 8 weights store seven, and the last makes the count of minuses even.
SQ_CODEC sq_word sq_even_signs(sq_word seven, unsigned side) {
  sq_word parity = seven ^ seven << 4;
  parity ^= parity << 2;
  parity ^= parity << 1;
  return (seven | (parity & 128)) >> (int)(side * 4) & 15;
}

// Codes of four bits: a sign, over one half of a codebook's entry.
SQ_CODEC sq_word sq_signed_codes(sq_word entry, unsigned side, sq_word signs) {
  return sq_byte_bits(entry, side * 4, 3) | sq_spread(signs) << 3;
}

// Codes stand for 16 values, which become levels once `zero` is added.
#define SQ_FOUR_LEVELS(zero, a, b, c, d)                                                                               \
  (int)((((a) + (zero)) & 255U) | (((b) + (zero)) & 255U) << 8 | (((c) + (zero)) & 255U) << 16 |                       \
        (((d) + (zero)) & 255U) << 24)
#define SQ_LEVELS(codes, zero, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)                                         \
  sq_look_up(codes, SQ_FOUR_LEVELS(zero, a, b, c, d), SQ_FOUR_LEVELS(zero, e, f, g, h),                                \
             SQ_FOUR_LEVELS(zero, i, j, k, l), SQ_FOUR_LEVELS(zero, m, n, o, p))
#define SQ_SIGNED_LEVELS(codes, zero, a, b, c, d, e, f, g, h)                                                          \
  SQ_LEVELS(codes, zero, a, b, c, d, e, f, g, h, -(a), -(b), -(c), -(d), -(e), -(f), -(g), -(h))

// The types whose blocks hold indices into a codebook, which has entries of 8 weights, or of 4 for IQ3.
SQ_CODEC sq_word sq_codebook_codes(int type, sq_block b, unsigned chunk, unsigned line) {
  const unsigned pair = line / 2, side = line % 2;
  const sq_block by_4 = sq_skip(b, 4 * chunk), by_8 = sq_skip(b, 8 * chunk); // for fields of that many bytes a chunk
  if (SQ_IS(IQ3_S)) {
    const sq_word index = sq_bits(by_8, 2, 8 * line, 8) | (sq_bits(b, 66, 8 * chunk, 8) >> (int)line & 1) << 8;
    return sq_signed_codes(SQ_ENTRY(sq_iq3_s, index), 0, sq_bits(by_4, 74, 4 * line, 4));
  }
  if (SQ_IS(IQ3_XXS))
    return sq_signed_codes(SQ_ENTRY(sq_iq3_xxs, sq_bits(by_8, 2, 8 * line, 8)), 0,
                           sq_even_signs(sq_bits(by_4, 66, 7 * pair, 7), side));
  if (SQ_IS(IQ2_S)) {
    const sq_word index = sq_bits(by_4, 2, 8 * pair, 8) | (sq_bits(b, 66, 8 * chunk, 8) >> (int)(2 * pair) & 3) << 8;
    return sq_signed_codes(SQ_ENTRY(sq_iq2_s, index), side, sq_bits(by_4, 34, 4 * line, 4));
  }
  if (SQ_IS(IQ2_XS))
    return sq_signed_codes(SQ_ENTRY(sq_iq2_xs, sq_bits(by_8, 2, 16 * pair, 9)), side,
                           sq_even_signs(sq_bits(by_8, 2, 16 * pair + 9, 7), side));
  if (SQ_IS(IQ2_XXS))
    return sq_signed_codes(SQ_ENTRY(sq_iq2_xxs, sq_bits(by_8, 2, 8 * pair, 8)), side,
                           sq_even_signs(sq_bits(by_8, 6, 7 * pair, 7), side));
  // IQ1 has one sign for several weights: that of an eighth, which is added to them.
  if (SQ_IS(IQ1_S)) {
    const sq_word more = sq_bits(b, 34, 16 * chunk, 16);
    const sq_word index = sq_bits(by_4, 2, 8 * pair, 8) | (more >> (int)(3 * pair) & 7) << 8;
    return sq_byte_bits(SQ_ENTRY(sq_iq1, index), 4 * side, 2) | (more >> 15) * 0x08080808;
  }
  if (SQ_IS(IQ1_M)) {
    const sq_word more = sq_bits(b, 32, 16 * chunk, 16) >> (int)(4 * pair);
    const sq_word index = sq_bits(by_4, 0, 8 * pair, 8) | (more & 7) << 8;
    return sq_byte_bits(SQ_ENTRY(sq_iq1, index), 4 * side, 2) | (more & 8) * 0x01010101;
  }
  return sq_word_at(b, 0);
}

SQ_CODEC sq_word sq_levels(int type, sq_block b, unsigned chunk, unsigned line) {
  if (SQ_IS(Q8_0)) return sq_word_at(b, 2 + 4 * (int)line);
  if (SQ_IS(Q4_0)) return sq_nibbles(b, 2, line);
  if (SQ_IS(Q4_1)) return sq_nibbles(b, 4, line);
  if (SQ_IS(Q5_0)) return sq_nibbles(b, 6, line) | sq_spread(sq_bits(b, 2, 4 * line, 4)) << 4;
  if (SQ_IS(Q5_1)) return sq_nibbles(b, 8, line) | sq_spread(sq_bits(b, 4, 4 * line, 4)) << 4;
  if (SQ_IS(Q2_K)) return sq_runs(b, 16, 2, chunk, line);
  if (SQ_IS(Q3_K)) return sq_runs(b, 32, 2, chunk, line) | sq_runs(b, 0, 1, chunk, line) << 2;
  if (SQ_IS(Q4_K)) return sq_runs(b, 16, 4, chunk, line);
  if (SQ_IS(Q5_K)) return sq_runs(b, 48, 4, chunk, line) | sq_runs(b, 16, 1, chunk, line) << 4;
  if (SQ_IS(Q6_K)) // of each four chunks, the middle two change places among the nibbles
    return sq_runs(b, 0, 4, (chunk & 4) | chunk % 2 * 2 | chunk / 2 % 2, line) | sq_runs(b, 128, 2, chunk, line) << 4;
  if (SQ_IS(TQ2_0)) return sq_runs(b, 0, 2, chunk, line);
  if (SQ_IS(TQ1_0)) return sq_trits(b, chunk, line);
  if (SQ_IS(MXFP4)) return SQ_SIGNED_LEVELS(sq_nibbles(b, 1, line), 12, 0, 1, 2, 3, 4, 6, 8, 12);
  if (SQ_IS(IQ4_NL) || SQ_IS(IQ4_XS))
    return SQ_LEVELS(sq_nibbles(sq_skip(b, 16 * chunk), SQ_IS(IQ4_NL) ? 2 : 8, line), 0, -127, -104, -83, -65, -49, -35,
                     -22, -10, 1, 13, 25, 38, 53, 69, 89, 113);

  const sq_word codes = sq_codebook_codes(type, b, chunk, line);
  if (SQ_IS(IQ3_S)) return SQ_SIGNED_LEVELS(codes, 15, 1, 3, 5, 7, 9, 11, 13, 15);
  if (SQ_IS(IQ3_XXS)) return SQ_SIGNED_LEVELS(codes, 62, 4, 12, 20, 28, 36, 44, 52, 62);
  if (SQ_IS(IQ2_S) || SQ_IS(IQ2_XS) || SQ_IS(IQ2_XXS)) return SQ_SIGNED_LEVELS(codes, 43, 8, 25, 43, 0, 0, 0, 0, 0);
  if (SQ_IS(IQ1_S) || SQ_IS(IQ1_M)) return SQ_LEVELS(codes, 9, -7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7, 0, 0, 0, 0, 0);
  return codes;
}

// The six bits of a chunk's scale (0) or minimum (1) in Q4_K and Q5_K.
SQ_CODEC sq_word sq_six_bits(sq_block b, unsigned chunk, int which) {
  const int shift = (int)(chunk % 4 * 8);
  const sq_word bits = sq_word_at(b, 4 + 4 * which) >> shift;
  if (chunk < 4) return bits & 63;
  return (bits >> 2 & 48) | (sq_word_at(b, 12) >> shift >> 4 * which & 15);
}

SQ_CODEC sq_real sq_power_of_two(sq_word biased_exponent) { return sq_real_from_bits(biased_exponent << 23); }

// IQ1_M keeps its half scale in the top nibbles of four shorts.
SQ_CODEC sq_real sq_scattered_half(sq_block b) {
  const sq_word bits =
      sq_bits(b, 48, 12, 4) | sq_bits(b, 48, 28, 4) << 4 | sq_bits(b, 48, 44, 4) << 8 | sq_bits(b, 48, 60, 4) << 12;
  const sq_word exponent = bits >> 10 & 31, normal = (exponent + 31) >> 5, infinite = (exponent + 1) >> 5;
  const sq_word power = (bits >> 15) << 8 | (exponent + 103 - normal + infinite * 122);
  return sq_real_of((bits & 1023) | normal << 10) * sq_power_of_two(power);
}

SQ_CODEC sq_real sq_odd(sq_word bits) { return sq_real_of(2 * bits + 1); }

SQ_CODEC sq_real sq_scale(int type, sq_block b, unsigned chunk, unsigned part) {
  const unsigned i = 2 * chunk + part;
  if (SQ_IS(MXFP4)) { // 2^(byte - 128), in two factors that are both normal
    const sq_word exponent = sq_byte_at(b, 0) + 126;
    return sq_power_of_two(exponent >> 1) * sq_power_of_two((exponent + 1) >> 1);
  }
  if (SQ_IS(IQ1_M)) return sq_scattered_half(b) * 0.125F * sq_odd(sq_bits(b, 48, i / 4 * 16 + i % 4 * 3, 3));

  const sq_real scale = sq_half_at(b, sq_format_of(type).scale_at);
  if (SQ_IS(Q2_K)) return scale * sq_real_of(sq_bits(b, 0, 8 * i, 4));
  if (SQ_IS(Q3_K))
    return scale *
           sq_real_of((sq_bits(b, 96, i % 8 * 8 + i / 8 * 4, 4) | sq_bits(b, 104, i % 4 * 8 + i / 4 * 2, 2) << 4) - 32);
  if (SQ_IS(Q4_K) || SQ_IS(Q5_K)) return scale * sq_real_of(sq_six_bits(b, chunk, 0));
  if (SQ_IS(Q6_K)) return scale * sq_real_of((sq_bits(b, 192, 8 * i, 8) ^ 128) - 128);
  if (SQ_IS(IQ4_XS))
    return scale * sq_real_of((sq_bits(b, 4, 4 * chunk, 4) | (sq_short_at(b, 2) >> (int)(2 * chunk) & 3) << 4) - 32);
  if (SQ_IS(IQ3_S)) return scale * sq_odd(sq_bits(b, 106, 4 * chunk, 4));
  if (SQ_IS(IQ3_XXS)) return scale * 0.25F * sq_odd(sq_bits(b, 66, 32 * chunk + 28, 4));
  if (SQ_IS(IQ2_S)) return scale * 0.125F * sq_odd(sq_bits(b, 74, 4 * i, 4));
  if (SQ_IS(IQ2_XS)) return scale * 0.125F * sq_odd(sq_bits(b, 66, 4 * i, 4));
  if (SQ_IS(IQ2_XXS)) return scale * 0.125F * sq_odd(sq_bits(b, 6, 64 * chunk + 28, 4));
  if (SQ_IS(IQ1_S)) return scale * 0.125F * sq_odd(sq_bits(b, 34, 16 * chunk + 12, 3));
  return scale;
}

// Only for the types that have minimums. The others take zero.
SQ_CODEC sq_real sq_minimum(int type, sq_block b, unsigned chunk, unsigned part) {
  const sq_real scale = sq_half_at(b, sq_format_of(type).scale_at + 2);
  if (SQ_IS(Q2_K)) return scale * sq_real_of(sq_bits(b, 0, 16 * chunk + 8 * part + 4, 4));
  if (SQ_IS(Q4_K) || SQ_IS(Q5_K)) return scale * sq_real_of(sq_six_bits(b, chunk, 1));
  return -scale;
}

// The weight at byte `place` of a line's levels.
SQ_CODEC sq_real sq_weight(int type, sq_word levels, unsigned place, sq_real scale, sq_real minimum) {
  const sq_block_format format = sq_format_of(type);
  const sq_word level = levels >> (int)(8 * place) & 255;
  return scale * sq_real_of(format.top == 255 ? (level ^ 128) - 128 : level - format.zero) - minimum;
}

#endif
