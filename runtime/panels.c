// Putting each row of a weight into its lane of a panel.
#include "runtime/panels.h"

#include "base/blocks_scalar.h"
#include "base/numbers.h"

#include <string.h>

// Packs `count` columns of a row, from the start of a block, into lane `lane` of the chunks at `to`.
typedef void pack_fn(const uint8_t *from, size_t count, size_t lane, uint8_t *to);

static void pack_f32(const uint8_t *from, size_t count, size_t lane, uint8_t *to) {
  for (size_t i = 0; i < count; i++) memcpy(to + 4 * (i * SQ_PANEL_ROWS + lane), from + 4 * i, 4);
}

static void pack_16_bits(const uint8_t *from, size_t count, size_t lane, uint8_t *to) {
  for (size_t i = 0; i < count; i++) memcpy(to + 2 * (i * SQ_PANEL_ROWS + lane), from + 2 * i, 2);
}

// Fields of `width` bytes, from byte `at` to byte `end` of a block.
SQ_CODEC void put_fields(const uint8_t *block, size_t at, size_t end, size_t width, size_t lane, uint8_t *to) {
#pragma GCC unroll 8
  for (; at < end; at += width) memcpy(to + at * SQ_PANEL_ROWS + width * lane, block + at, width);
}

SQ_CODEC void put_planes(int type, const uint8_t *block, unsigned chunk, int bits, size_t lane, uint8_t *to) {
  uint32_t words[8] = {0};
#pragma GCC unroll 8
  for (unsigned line = 0; line < 8; line++) {
    const sq_word levels = sq_levels(type, block, chunk, line);
#pragma GCC unroll 3
    for (unsigned width = 4; width > 0; width /= 2) {
      const unsigned first = (unsigned)bits & -(2 * width);
      if (bits & width) words[first + line % width] |= sq_byte_bits(levels, first, (int)width) << line / width * width;
    }
  }
  put_fields((const uint8_t *)words, 0, 4 * (size_t)bits, 4, lane, to);
}

SQ_CODEC void pack_blocks(int type, const uint8_t *restrict from, size_t count, size_t lane, uint8_t *restrict to) {
  const sq_block_format f = sq_format_of(type);
  const size_t chunk_bytes = 4 * (size_t)f.planes, planes_at = (size_t)(f.planes ? f.planes_at : f.words_at);
  for (; count > 0;
       count -= (size_t)f.chunks * SQ_CHUNK_COLUMNS, from += f.bytes, to += (size_t)f.bytes * SQ_PANEL_ROWS) {
    put_fields(from, 0, f.words_at, f.words_at % 2 ? 1 : 2, lane, to);
    put_fields(from, f.words_at, planes_at, 4, lane, to);
    for (int chunk = 0; f.planes && chunk < f.chunks; chunk++)
      put_planes(type, from, chunk, f.planes, lane, to + (planes_at + chunk * chunk_bytes) * SQ_PANEL_ROWS);
    put_fields(from, planes_at + f.chunks * chunk_bytes, f.words_end, 4, lane, to);
    put_fields(from, f.words_end, f.bytes, 2, lane, to);
  }
}

#define PACKER(name, ...)                                                                                              \
  static void pack_##name(const uint8_t *from, size_t count, size_t lane, uint8_t *to) {                               \
    pack_blocks(SQUALL_##name, from, count, lane, to);                                                                 \
  }
SQ_FORMATS(PACKER)

#define TYPE_ROW(name, ...) [SQUALL_##name] = {SQ_LAYOUT_##name, pack_##name},
static const struct {
  sq_layout layout;
  pack_fn *pack;
} types[] = {[SQUALL_F32] = {SQ_LAYOUT_F32, pack_f32},
             [SQUALL_F16] = {SQ_LAYOUT_F16, pack_16_bits},
             [SQUALL_BF16] = {SQ_LAYOUT_BF16, pack_16_bits},
             SQ_FORMATS(TYPE_ROW)};

sq_layout sq_layout_of(squall_type type) { return types[type].layout; }

bool sq_has_signed_levels(squall_type type) { return sq_format_of((int)type).top == 255; }

size_t sq_panel_bytes(const sq_buffer *weight) {
  return (size_t)sq_chunk_count((int)weight->columns) * (size_t)sq_chunk_bytes(sq_layout_of(weight->type));
}

void sq_pack_panel(const sq_buffer *weight, int64_t panel, uint8_t *to) {
  enum { SPAN = 256 }; // columns at a time: whole blocks of every type, whose chunks stay in the first-level cache
  const int64_t first = panel * SQ_PANEL_ROWS, rows = sq_min(SQ_PANEL_ROWS, weight->rows - first);
  if (rows < SQ_PANEL_ROWS || weight->columns % SQ_CHUNK_COLUMNS) memset(to, 0, sq_panel_bytes(weight));
  if (rows <= 0) return;

  const size_t row_bytes = sq_buffer_bytes(weight, 1), span_bytes = sq_type_bytes(weight->type, SPAN);
  const uint8_t *from = (const uint8_t *)weight->data + (size_t)first * row_bytes;
  for (int64_t column = 0; column < weight->columns; column += SPAN, from += span_bytes) {
    const size_t count = (size_t)sq_min(SPAN, weight->columns - column);
    uint8_t *chunks = to + (size_t)(column / SQ_CHUNK_COLUMNS) * (size_t)sq_chunk_bytes(sq_layout_of(weight->type));
    for (size_t lane = 0; lane < (size_t)rows; lane++)
      types[weight->type].pack(from + lane * row_bytes, count, lane, chunks);
  }
}
