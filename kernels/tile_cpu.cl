// Filling tiles in the CPU shape. A prompt's weights are unpacked once, a slab at a time, for a whole row of tiles.
#pragma once

// A slab stays in the first-level cache. The portable dialect may run on a GPU, which has little private memory.
#if defined(__OPENCL_VERSION__) && defined(DIALECT_PORTABLE)
enum { UNPACKED_CHUNKS = 2, ROW_OF_TILES = 2 };
#else
enum { UNPACKED_CHUNKS = 16, ROW_OF_TILES = SQ_CPU_MATMUL_TOKENS / SQ_TILE_TOKENS };
#endif

// A block's scales may lie at its end.
INLINE int chunks_ahead(int layout) {
  return SQ_FETCH_AHEAD_BYTES / sq_chunk_bytes(layout) +
         (sq_layout_is_quantized(layout) ? sq_format_of(layout).chunks : 1);
}

// Asks for a chunk of each panel that starts in a tile, whose first row is `row`.
INLINE void fetch_chunk(int layout, const strip *strips, int row, int chunk) {
  UNROLL for (int s = 0; s < TILE_STRIPS; s++) {
    UNROLL for (int line = 0; line < 32; line++) {
      if ((row + s * LANES) % SQ_PANEL_ROWS == 0 && line * SQ_LINE_BYTES < sq_chunk_bytes(layout))
        fetch_ahead(chunk_of(layout, strips[s], chunk) + (size_t)line * SQ_LINE_BYTES);
    }
  }
}

INLINE void unpack_chunk(int layout, const strip *strips, int chunk, unpacked_chunk *to) {
  const tile_size size = {TILE_TOKENS, TILE_STRIPS};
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
      for (int c = 0; c < chunks; c++, tokens += TILE_TOKENS) {
        // The next slab comes from memory while this one is multiplied, which matters most for a few tokens.
        if (i == 0) fetch_chunk(layout, strips, 0, first + c + larger(chunks_ahead(layout), UNPACKED_CHUNKS));
        add_quantized_chunk(&sums, size, layout, false, 0, 0, slab + c, tokens);
      }
      tiles[i] = sums;
    }
  }
}

// One token takes two panels side by side. A processor fetches two streams from memory faster than one.
enum { TOKEN_TILES = SQ_CPU_MATVEC_ROWS / TILE_ROWS };

INLINE void fill_token_tiles_in(int layout, tile *tiles, int count, tile_work work, const global uchar *x) {
  const tile_size size = {1, TILE_STRIPS};
  const bool quantized = sq_layout_is_quantized(layout);
  strip strips[TOKEN_TILES][TILE_STRIPS];
  tile sums[TOKEN_TILES];
  UNROLL for (int i = 0; i < TOKEN_TILES; i++, work.row += TILE_ROWS) {
    find_strips(layout, size, work, strips[i]);
    sums[i] = empty_tile();
  }
  for (int chunk = 0; chunk < work.end_chunk; chunk++, x += sq_prepared_bytes(quantized)) {
    int later = chunk + chunks_ahead(layout);
    if (later >= work.end_chunk) later += work.end_chunk; // in the next two panels
    UNROLL_LINES for (int i = 0; i < TOKEN_TILES; i++) {
      if (quantized)
        fetch_chunk(layout, strips[i], i * TILE_ROWS, later); // floats leave the processor time to see for itself
      if (quantized)
        add_quantized_chunk(sums + i, size, layout, true, strips[i], chunk, 0, (const global sq_quantized_chunk *)x);
      else
        add_float_chunk(sums + i, size, layout, strips[i], chunk, (const global float *)x);
    }
  }
  UNROLL for (int i = 0; i < TOKEN_TILES; i++) FOR_STRIPS(s) {
    tiles[i].sums[0][s] = sums[i].sums[0][s];
    if (!quantized) tiles[i].sums[0][s] += sums[i].sums[1][s];
  }
}

// Sets up to ROW_OF_TILES tiles to the products of whole rows. x holds the tiles' prepared tokens.
#ifdef __OPENCL_VERSION__
INLINE void fill_tiles(tile *tiles, int count, tile_work work, const global uchar *x) {
  IN_ITS_LAYOUT(work.layout, fill_tiles_in, tiles, count, work, x);
}

// Sets TOKEN_TILES tiles to one token's products with SQ_CPU_MATVEC_ROWS rows.
INLINE void fill_token_tiles(tile *tiles, tile_work work, const global uchar *x) {
  IN_ITS_LAYOUT(work.layout, fill_token_tiles_in, tiles, TOKEN_TILES, work, x);
}
#else
// The CPU executor has every layout, so all its kernels share two functions for each.
#define LOOPS(name, ...)                                                                                               \
  static void fill_token_tiles_##name(tile *tiles, const tile_work *work, const uchar *x) {                            \
    fill_token_tiles_in(SQ_LAYOUT_##name, tiles, TOKEN_TILES, *work, x);                                               \
  }                                                                                                                    \
  static void fill_tiles_##name(tile *tiles, int count, const tile_work *work, const uchar *x) {                       \
    fill_tiles_in(SQ_LAYOUT_##name, tiles, count, *work, x);                                                           \
  }
#define LOOP_NAMES(name, ...) {fill_token_tiles_##name, fill_tiles_##name},
#define EVERY_LAYOUT(X) X(F32, ) X(F16, ) X(BF16, ) SQ_FORMATS(X)
EVERY_LAYOUT(LOOPS)

static const struct {
  void (*fill_token_tiles)(tile *tiles, const tile_work *work, const uchar *x);
  void (*fill_tiles)(tile *tiles, int count, const tile_work *work, const uchar *x);
} loops[] = {EVERY_LAYOUT(LOOP_NAMES)};

INLINE void fill_tiles(tile *tiles, int count, tile_work work, const uchar *x) {
  loops[work.layout].fill_tiles(tiles, count, &work, x);
}

INLINE void fill_token_tiles(tile *tiles, tile_work work, const uchar *x) {
  loops[work.layout].fill_token_tiles(tiles, &work, x);
}
#endif
