// Reading the weight layouts of layouts.h, LANES rows at a time. A new layout is a case in each of these functions.
#pragma once
#include "kernels/kernel.cl"

#define QUANTIZED_LAYOUTS (LAYOUTS >> 3) // for the preprocessor, which knows no enums

// Calls `function` with the layout as a constant and four more arguments, so that each layout gets code of its own, if
// the kernel can meet it.
#define IN_ITS_LAYOUT(layout, function, a, b, c, d)                                                                    \
  do {                                                                                                                 \
    IF_LAYOUT(F32, layout) function(SQ_LAYOUT_F32, a, b, c, d);                                                        \
    IF_LAYOUT(F16, layout) function(SQ_LAYOUT_F16, a, b, c, d);                                                        \
    IF_LAYOUT(BF16, layout) function(SQ_LAYOUT_BF16, a, b, c, d);                                                      \
    IF_LAYOUT(Q8, layout) function(SQ_LAYOUT_Q8, a, b, c, d);                                                          \
    IF_LAYOUT(Q4, layout) function(SQ_LAYOUT_Q4, a, b, c, d);                                                          \
    IF_LAYOUT(Q6, layout) function(SQ_LAYOUT_Q6, a, b, c, d);                                                          \
  } while (0)
#define IF_LAYOUT(name, layout) if ((LAYOUTS >> SQ_LAYOUT_##name & 1) && (layout) == SQ_LAYOUT_##name)

// LANES neighbouring rows of a matrix.
typedef struct {
  const global uchar *panel;
  int lane; // of the first, in the panel
} strip;

INLINE strip strip_at(int layout, const global uchar *matrix, int columns, int row) {
  const size_t panel_bytes = (size_t)sq_chunk_count(columns) * sq_chunk_bytes(layout);
  return (strip){matrix + (size_t)(row / SQ_PANEL_ROWS) * panel_bytes, row % SQ_PANEL_ROWS};
}

INLINE const global uchar *chunk_of(int layout, strip s, int chunk) {
  if (layout != SQ_LAYOUT_Q6) return s.panel + (size_t)chunk * sq_chunk_bytes(layout);
  return s.panel + (size_t)chunk * SQ_Q6_CHUNK_BYTES + (size_t)((uint)chunk / SQ_Q6_CHUNKS + 1) * SQ_SCALE_BYTES;
}

// Column `column` of a chunk, in a float layout.
INLINE vfloat floats_of(int layout, strip s, int chunk, int column) {
  const global uchar *data = chunk_of(layout, s, chunk);
  const int index = column * SQ_PANEL_ROWS + s.lane;
  if (layout == SQ_LAYOUT_F32) return *(const global vfloat *)((const global float *)data + index);
  if (layout == SQ_LAYOUT_F16) return load_aligned_halves((const global ushort *)data + index);
  return from_bits(load_ushorts((const global ushort *)data + index) << 16);
}

// In a quantised layout, weight = scale * (level - zero).
INLINE int zero_level(int layout) { return layout == SQ_LAYOUT_Q4 ? 8 : layout == SQ_LAYOUT_Q6 ? 32 : 0; }
INLINE bool has_signed_levels(int layout) { return layout == SQ_LAYOUT_Q8; }
INLINE int lines_per_scale(int layout) { return layout == SQ_LAYOUT_Q6 ? 4 : 8; }
INLINE int lines_per_run(int layout) { return layout == SQ_LAYOUT_Q6 ? 2 : 8; } // as dialect.cl allows

INLINE vint line_of(const global uchar *data, strip s, int line) {
  // Panels are aligned to 32 bytes, which is less than the widest vectors.
  const global uchar *words = data + line * SQ_LINE_BYTES + 4 * s.lane;
  return LANES > 8 ? bits_of(LOAD(global, words)) : *(const global vint *)words;
}

// The levels of columns 4 * line to 4 * line + 3 of a chunk, a byte each.
INLINE vint levels_of(int layout, strip s, int chunk, int line) {
  const global uchar *data = chunk_of(layout, s, chunk);
  if (layout == SQ_LAYOUT_Q8) return line_of(data, s, line);
  const vint low = line_of(data, s, line % 4) >> (line / 4 * 4) & 0x0f0f0f0f;
  if (layout == SQ_LAYOUT_Q4) return low;
  const vint high = line_of(data, s, 4 + line / 4);
  return low | ((line % 4 == 3 ? high >> 2 : high << (4 - line % 4 * 2)) & 0x30303030);
}

#if GPU_SHAPE
// The same as signed bytes, less the zero. Each byte's top bit, set beforehand, takes the borrow.
INLINE vint signed_levels_of(int layout, strip s, int chunk, int line) {
  const vint v = levels_of(layout, s, chunk, line);
  if (has_signed_levels(layout)) return v;
  return as_int4((as_uint4(v) + (uint)(128 - zero_level(layout)) * 0x01010101U) ^ 0x80808080U);
}
#endif

INLINE vfloat scales_of(int layout, strip s, int chunk, int line) {
  const global uchar *data = chunk_of(layout, s, chunk);
  if (layout != SQ_LAYOUT_Q6)
    return load_aligned_halves((const global ushort *)(data + sq_chunk_bytes(layout) - SQ_SCALE_BYTES) + s.lane);
  const global uchar *common = chunk_of(layout, s, chunk & -SQ_Q6_CHUNKS) - SQ_SCALE_BYTES;
  return load_aligned_halves((const global ushort *)common + s.lane) *
         to_float(load_signed_bytes(data + 6 * SQ_LINE_BYTES + line / 4 * SQ_PANEL_ROWS + s.lane));
}

// One column in any layout, as floats.
INLINE vfloat column_of(int layout, strip s, int column) {
  const int chunk = column / SQ_CHUNK_COLUMNS, line = column % SQ_CHUNK_COLUMNS / 4;
  if (!sq_layout_is_quantized(layout)) return floats_of(layout, s, chunk, column % SQ_CHUNK_COLUMNS);
  const vint level = levels_of(layout, s, chunk, line) >> (column % 4 * 8) & 255;
  const vint value = has_signed_levels(layout) ? (level ^ 128) - 128 : level - zero_level(layout);
  return scales_of(layout, s, chunk, line) * to_float(value);
}
