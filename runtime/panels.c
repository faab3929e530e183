// A function for each weight type, which puts one row into its lane of a panel.
#include "runtime/panels.h"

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

static inline void put_lines(uint8_t *to, size_t lane, const uint8_t *words, size_t lines) {
#pragma GCC unroll 8
  for (size_t line = 0; line < lines; line++) memcpy(to + line * SQ_LINE_BYTES + 4 * lane, words + 4 * line, 4);
}

// Blocks that are a half scale and then the words of some lines.
static inline void pack_blocks(const uint8_t *from, size_t count, size_t lane, uint8_t *to, size_t lines) {
  for (size_t column = 0; column < count; column += SQ_CHUNK_COLUMNS) {
    put_lines(to, lane, from + 2, lines);
    memcpy(to + lines * SQ_LINE_BYTES + 2 * lane, from, 2);
    from += 2 + 4 * lines;
    to += lines * SQ_LINE_BYTES + SQ_SCALE_BYTES;
  }
}

static void pack_q8_0(const uint8_t *from, size_t count, size_t lane, uint8_t *to) {
  pack_blocks(from, count, lane, to, 8);
}
static void pack_q4_0(const uint8_t *from, size_t count, size_t lane, uint8_t *to) {
  pack_blocks(from, count, lane, to, 4);
}

static void pack_q6_k(const uint8_t *from, size_t count, size_t lane, uint8_t *to) {
  for (const sq_block_q6_k *block = (const sq_block_q6_k *)from; count > 0; block++, count -= 256) {
    uint32_t levels[SQ_Q6_CHUNKS][8];
    sq_q6_k_levels(block, (uint8_t *)levels);
    memcpy(to + 2 * lane, &block->scale, 2);
    to += SQ_SCALE_BYTES;
    for (size_t chunk = 0; chunk < SQ_Q6_CHUNKS; chunk++, to += SQ_Q6_CHUNK_BYTES) {
      uint32_t words[6] = {0};
#pragma GCC unroll 8
      for (int line = 0; line < 8; line++) {
        words[line % 4] |= (levels[chunk][line] & 0x0f0f0f0f) << (line / 4 * 4);
        words[4 + line / 4] |= (levels[chunk][line] >> 4 & 0x03030303) << (line % 4 * 2);
      }
      put_lines(to, lane, (const uint8_t *)words, SQ_COUNT(words));
      for (size_t half = 0; half < 2; half++)
        to[sizeof words * SQ_PANEL_ROWS + half * SQ_PANEL_ROWS + lane] = (uint8_t)block->scales[2 * chunk + half];
    }
  }
}

static const struct {
  sq_layout layout;
  pack_fn *pack;
} types[] = {
    [SQUALL_F32] = {SQ_LAYOUT_F32, pack_f32},       [SQUALL_F16] = {SQ_LAYOUT_F16, pack_16_bits},
    [SQUALL_BF16] = {SQ_LAYOUT_BF16, pack_16_bits}, [SQUALL_Q8_0] = {SQ_LAYOUT_Q8, pack_q8_0},
    [SQUALL_Q4_0] = {SQ_LAYOUT_Q4, pack_q4_0},      [SQUALL_Q6_K] = {SQ_LAYOUT_Q6, pack_q6_k},
};

sq_layout sq_layout_of(squall_type type) { return types[type].layout; }

size_t sq_panel_bytes(const sq_buffer *weight) {
  return (size_t)sq_chunk_count((int)weight->columns) * (size_t)sq_chunk_bytes(sq_layout_of(weight->type));
}

void sq_pack_panel(const sq_buffer *weight, int64_t panel, uint8_t *to) {
  enum { SPAN = 256 }; // columns at a time: whole blocks of every type, whose chunks stay in the first-level cache
  const int64_t first = panel * SQ_PANEL_ROWS, rows = sq_min(SQ_PANEL_ROWS, weight->rows - first);
  if (rows < SQ_PANEL_ROWS || weight->columns % SQ_CHUNK_COLUMNS) memset(to, 0, sq_panel_bytes(weight));
  if (rows <= 0) return;

  const size_t row_bytes = sq_buffer_bytes(weight, 1), span_bytes = sq_type_bytes(weight->type, SPAN);
  size_t starts[SQ_PANEL_ROWS];
  for (int64_t lane = 0; lane < rows; lane++)
    starts[lane] = (size_t)(weight->period ? (first + lane) % weight->period : first + lane) * row_bytes;
  const uint8_t *from = weight->data;
  for (int64_t column = 0; column < weight->columns; column += SPAN, from += span_bytes) {
    const size_t count = (size_t)sq_min(SPAN, weight->columns - column);
    uint8_t *chunks = to + (size_t)(column / SQ_CHUNK_COLUMNS) * (size_t)sq_chunk_bytes(sq_layout_of(weight->type));
    for (size_t lane = 0; lane < (size_t)rows; lane++)
      types[weight->type].pack(from + starts[lane], count, lane, chunks);
  }
}
