// Filling tiles in the CPU shape. A prompt's weights are unpacked once, a slab at a time, for a whole row of tiles.
#pragma once

// A slab stays in the first-level cache. The portable dialect may run on a GPU, which has little private memory.
#if defined(__OPENCL_VERSION__) && defined(DIALECT_PORTABLE)
enum { UNPACKED_CHUNKS = 2, ROW_OF_TILES = 2 };
#else
enum { UNPACKED_CHUNKS = 16, ROW_OF_TILES = SQ_CPU_MATMUL_TOKENS / SQ_TILE_TOKENS };
#endif

INLINE void unpack_chunk(int layout, const strip *strips, int chunk, unpacked_chunk *to) {
  const tile_size size = {TILE_TOKENS, TILE_STRIPS};
  fetch_later_chunk(layout, size, strips, chunk);
  FOR_STRIPS(s) {
    vint levels[8]; // all are read before any is stored, or a compiler reads their shared bytes again
    UNROLL_LINES for (int line = 0; line < 8; line++) levels[line] = operand_of(layout, strips[s], chunk, line);
    UNROLL for (int line = 0; line < 8; line++) to->levels[line][s] = levels[line];
    UNROLL for (int part = 0; part < 2; part++) {
      if (part >= sq_format_of(layout).parts) continue;
      to->scales[part][s] = scales_of(layout, strips[s], chunk, 4 * part);
      to->minimum_eighths[part][s] = minimum_eighths_of(layout, strips[s], chunk, 4 * part);
    }
  }
}

INLINE void fill_tiles_in(int layout, tile *tiles, int count, tile_work work, const global uchar *x) {
  const tile_size size = {TILE_TOKENS, TILE_STRIPS};
  const size_t x_step = (size_t)work.end_chunk * TILE_TOKENS * sq_prepared_bytes(sq_layout_is_quantized(layout));
  for (int i = 0; i < count; i++) tiles[i] = empty_tile();
  if (!sq_layout_is_quantized(layout)) {
    for (int i = 0; i < count; i++) add_chunks_in(layout, tiles + i, size, work, x + i * x_step);
    return;
  }
  strip strips[TILE_STRIPS];
  find_strips(layout, size, work, strips);
  for (int first = 0; first < work.end_chunk; first += UNPACKED_CHUNKS) {
    unpacked_chunk slab[UNPACKED_CHUNKS];
    const int chunks = smaller(UNPACKED_CHUNKS, work.end_chunk - first);
    for (int c = 0; c < chunks; c++) unpack_chunk(layout, strips, first + c, slab + c);
    for (int i = 0; i < count; i++) {
      const global sq_quantized_chunk *tokens =
          (const global sq_quantized_chunk *)(x + i * x_step) + first * TILE_TOKENS;
      tile sums = tiles[i];
      for (const unpacked_chunk *w = slab; w < slab + chunks; w++, tokens += TILE_TOKENS)
        add_quantized_chunk(&sums, size, layout, false, 0, 0, w, tokens);
      tiles[i] = sums;
    }
  }
}

// Sets up to ROW_OF_TILES tiles to the products of whole rows. x holds the tiles' prepared tokens.
#ifdef __OPENCL_VERSION__
INLINE void fill_tiles(tile *tiles, int count, tile_work work, const global uchar *x) {
  IN_ITS_LAYOUT(work.layout, fill_tiles_in, tiles, count, work, x);
}
#else
// The CPU executor has every layout, so all its kernels share two functions for each.
#define LOOPS(name, ...)                                                                                               \
  static void add_token_##name(tile *to, const tile_work *work, const uchar *x) {                                      \
    add_chunks_in(SQ_LAYOUT_##name, to, (tile_size){1, TILE_STRIPS}, *work, x);                                        \
  }                                                                                                                    \
  static void fill_tiles_##name(tile *tiles, int count, const tile_work *work, const uchar *x) {                       \
    fill_tiles_in(SQ_LAYOUT_##name, tiles, count, *work, x);                                                           \
  }
#define LOOP_NAMES(name, ...) {add_token_##name, fill_tiles_##name},
#define EVERY_LAYOUT(X) X(F32, ) X(F16, ) X(BF16, ) SQ_FORMATS(X)
EVERY_LAYOUT(LOOPS)

static const struct {
  void (*add_token)(tile *to, const tile_work *work, const uchar *x);
  void (*fill_tiles)(tile *tiles, int count, const tile_work *work, const uchar *x);
} loops[] = {EVERY_LAYOUT(LOOP_NAMES)};

INLINE void fill_tiles(tile *tiles, int count, tile_work work, const uchar *x) {
  loops[work.layout].fill_tiles(tiles, count, &work, x);
}

// Here it takes only one token.
INLINE void add_chunks(tile *to, tile_size size, tile_work work, const uchar *x) {
  if (size.tokens != 1 || size.strips != TILE_STRIPS) __builtin_trap();
  loops[work.layout].add_token(to, &work, x);
}
#endif
