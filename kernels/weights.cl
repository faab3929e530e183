// Reading the weight layouts of layouts.h, LANES rows at a time, through the codecs of base/blocks.h.
#pragma once
#include "kernels/kernel.cl"

// For the preprocessor, which knows no enums.
#define QUANTIZED_LAYOUTS (LAYOUTS >> 3)
#define CODEBOOK_LAYOUTS (LAYOUTS >> 16 & 127)
typedef char the_masks_are_right[SQ_LAYOUT_BF16 == 2 && SQ_LAYOUT_IQ3_S == 16 && SQ_LAYOUT_IQ1_M == 22 ? 1 : -1];

#define CAN_MEET(name) (LAYOUTS >> SQ_LAYOUT_##name & 1)

// Calls `function` with the layout as a constant and four more arguments, so that each layout gets code of its own, if
// the kernel can meet it. A program has at most three, one for each stacked weight.
#define IN_ITS_LAYOUT(layout, function, a, b, c, d)                                                                    \
  do {                                                                                                                 \
    if (!SECOND_LAYOUTS || (layout) == LOWEST(LAYOUTS))                                                                \
      function(LOWEST(LAYOUTS), a, b, c, d);                                                                           \
    else if (!THIRD_LAYOUTS || (layout) == LOWEST(SECOND_LAYOUTS))                                                     \
      function(LOWEST(SECOND_LAYOUTS), a, b, c, d);                                                                    \
    else                                                                                                               \
      function(LOWEST(THIRD_LAYOUTS), a, b, c, d);                                                                     \
  } while (0)
enum { SECOND_LAYOUTS = LAYOUTS & (LAYOUTS - 1), THIRD_LAYOUTS = SECOND_LAYOUTS & (SECOND_LAYOUTS - 1) };
#define LOWEST(bits) BIT_NUMBER((bits) & -(bits))
#define BIT_NUMBER(bit)                                                                                                \
  (!!((bit)&0xaaaaaaaa) | !!((bit)&0xcccccccc) << 1 | !!((bit)&0xf0f0f0f0) << 2 | !!((bit)&0xff00ff00) << 3 |          \
   !!((bit)&0xffff0000) << 4)

// LANES neighbouring rows of a matrix.
typedef struct {
  const global uchar *panel;
  int lane; // of the first, in the panel
} strip;

INLINE strip strip_at(int layout, const global uchar *matrix, int columns, int row) {
  const size_t panel_bytes = (size_t)sq_chunk_count(columns) * sq_chunk_bytes(layout);
  return (strip){matrix + (size_t)(row / SQ_PANEL_ROWS) * panel_bytes, row % SQ_PANEL_ROWS};
}

// Where a chunk starts, or where its share of a larger block would.
INLINE const global uchar *chunk_of(int layout, strip s, int chunk) {
  return s.panel + (size_t)chunk * sq_chunk_bytes(layout);
}

// Column `column` of a chunk, in a float layout.
INLINE vfloat floats_of(int layout, strip s, int chunk, int column) {
  const global uchar *data = chunk_of(layout, s, chunk);
  const int index = column * SQ_PANEL_ROWS + s.lane;
  if (layout == SQ_LAYOUT_F32) return *(const global vfloat *)((const global float *)data + index);
  if (layout == SQ_LAYOUT_F16) return load_aligned_halves((const global ushort *)data + index);
  return from_bits(load_ushorts((const global ushort *)data + index) << 16);
}

// What the codecs need. To them a block is a strip that starts there.
typedef strip sq_block;
typedef vint sq_word;
typedef vfloat sq_real;
#define SQ_CODEC INLINE
#define SQ_IS(name) (CAN_MEET(name) && type == SQ_LAYOUT_##name)
#define sq_real_of to_float
#define sq_real_from_bits from_bits
#define sq_look_up look_up

#if CODEBOOK_LAYOUTS
#include "base/codebooks.h"
#define SQ_ENTRY load_entries
#else
#define SQ_ENTRY(codebook, index) (index)
#endif

INLINE const global uchar *field_at(strip b, int at, int width) {
  return b.panel + at * SQ_PANEL_ROWS + b.lane * width;
}
INLINE strip sq_skip(strip b, uint bytes) { return (strip){b.panel + (size_t)bytes * SQ_PANEL_ROWS, b.lane}; }
INLINE vint sq_byte_at(strip b, int at) { return load_signed_bytes(field_at(b, at, 1)) & 255; }
INLINE vint sq_short_at(strip b, int at) { return load_ushorts((const global ushort *)field_at(b, at, 2)); }
INLINE vfloat sq_half_at(strip b, int at) { return load_aligned_halves((const global ushort *)field_at(b, at, 2)); }

// Lines are aligned to 16 bytes, which is less than the wider vectors.
INLINE vint sq_word_at(strip b, int at) {
  return LANES > 4 ? bits_of(LOAD(global, field_at(b, at, 4))) : *(const global vint *)field_at(b, at, 4);
}

#include "base/blocks.h"

INLINE bool has_signed_levels(int layout) { return sq_format_of(layout).top == 255; }
INLINE int lines_per_scale(int layout) { return sq_format_of(layout).parts == 2 ? 4 : 8; }

// As many as dialect.cl allows.
INLINE int lines_per_run(int layout) {
  const int top = sq_format_of(layout).top;
  return top < 16 ? lines_per_scale(layout) : top < 32 ? 4 : top < 64 ? 2 : 1;
}

// A chunk's place in its block, and that block.
INLINE uint place_of(int layout, int chunk) { return (uint)chunk & (sq_format_of(layout).chunks - 1); }
INLINE strip block_of(int layout, strip s, int chunk) {
  return (strip){chunk_of(layout, s, chunk - (int)place_of(layout, chunk)), s.lane};
}

// The plane of `width` bits, if levels of `bits` bits have one, moved to its place in them.
INLINE vint plane_of(strip planes, int bits, int width, uint line) {
  if (!(bits & width)) return splat_int(0);
  const int first = bits & -2 * width, shift = (int)(line / width * width) - first;
  const vint word = sq_word_at(planes, 4 * (first + (int)(line % width)));
  return (shift < 0 ? word << -shift : word >> shift) & (((1 << width) - 1) << first) * 0x01010101;
}

// The levels of columns 4 * line to 4 * line + 3 of a chunk, a byte each.
INLINE vint levels_of(int layout, strip s, int chunk, int line) {
  const sq_block_format f = sq_format_of(layout);
  const strip b = block_of(layout, s, chunk);
  if (!f.planes) return sq_levels(layout, b, place_of(layout, chunk), line);
  const strip p = sq_skip(b, f.planes_at + 4 * f.planes * place_of(layout, chunk));
  return plane_of(p, f.planes, 4, line) | plane_of(p, f.planes, 2, line) | plane_of(p, f.planes, 1, line);
}

#if GPU_SHAPE
// The same as signed bytes, less the zero. Each byte's top bit, set beforehand, takes the borrow.
INLINE vint signed_levels_of(int layout, strip s, int chunk, int line) {
  const vint v = levels_of(layout, s, chunk, line);
  const int zero = sq_format_of(layout).zero;
  return zero ? as_int4((as_uint4(v) + (uint)(128 - zero) * 0x01010101U) ^ 0x80808080U) : v;
}
#endif

INLINE vfloat scales_of(int layout, strip s, int chunk, int line) {
  return sq_scale(layout, block_of(layout, s, chunk), place_of(layout, chunk), (uint)line / 4);
}

INLINE vfloat minimums_of(int layout, strip s, int chunk, int line) {
  if (!sq_format_of(layout).has_minimums) return splat(0);
  return sq_minimum(layout, block_of(layout, s, chunk), place_of(layout, chunk), (uint)line / 4);
}

// What a prepared chunk's offset is multiplied by.
INLINE vfloat minimum_eighths_of(int layout, strip s, int chunk, int line) {
  return minimums_of(layout, s, chunk, line) * 0.125F;
}
