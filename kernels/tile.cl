// The heart of every matmul: a tile of sums in registers, for a few strips of weights and a few tokens.
#pragma once
#include "kernels/chunks.cl"
#include "kernels/weights.cl"

enum {
  TILE_TOKENS = GPU_SHAPE ? SQ_FEW_TOKENS : SQ_TILE_TOKENS,
  TILE_STRIPS = GPU_SHAPE ? 1 : 2,
  TILE_ROWS = TILE_STRIPS * LANES
};

typedef struct {
  vfloat sums[TILE_TOKENS][TILE_STRIPS];
} tile;

// The part of a tile that is in use. Callers pass constants, so the loops below unroll to exactly that.
typedef struct {
  int tokens, strips;
} tile_size;

#define FOR_TOKENS(t) UNROLL for (int t = 0; t < TILE_TOKENS; t++) if (t < size.tokens)
#define FOR_STRIPS(s) UNROLL for (int s = 0; s < TILE_STRIPS; s++) if (s < size.strips)

INLINE tile empty_tile(void) {
  const tile_size size = {TILE_TOKENS, TILE_STRIPS};
  tile empty;
  FOR_TOKENS(t) FOR_STRIPS(s) empty.sums[t][s] = splat(0);
  return empty;
}

// x is [token][32].
INLINE void add_float_chunk(tile *to, tile_size size, int layout, const strip *strips, int chunk,
                            const prepared_space float *x) {
  // With one token there are too few sums to hide an addition's latency, so odd columns get sums of their own.
  const int spare = size.tokens == 1;
  for (int first = 0; first < SQ_CHUNK_COLUMNS; first += 8) {
    UNROLL for (int i = 0; i < 8; i++) FOR_STRIPS(s) {
      const vfloat weights = floats_of(layout, strips[s], chunk, first + i);
      FOR_TOKENS(t) to->sums[t + (i & spare)][s] += weights * x[t * SQ_CHUNK_COLUMNS + first + i];
    }
  }
}

// Without a dot instruction a line is long enough as it is, and unrolling only slows the compiler.
#if defined(DIALECT_PORTABLE)
#define UNROLL_LINES
#else
#define UNROLL_LINES UNROLL
#endif

// A line as the dialect's products take it.
INLINE vint operand_of(int layout, strip s, int chunk, int line) {
  return levels_of(layout, s, chunk, line) ^ (has_signed_levels(layout) ? (int)(SIGNED_OFFSET * 0x01010101U) : 0);
}

// A tile's chunk of quantised weights, unpacked so that many tokens can share that work.
typedef struct {
  vint levels[8][TILE_STRIPS];
  vfloat scales[2][TILE_STRIPS], minimum_eighths[2][TILE_STRIPS];
} unpacked_chunk;

// The weights come from `unpacked`, or if `is_packed` from chunk `chunk` of `strips`. x is [token]. Products are summed
// as integers for as long as their scales stay the same.
INLINE void add_quantized_chunk(tile *to, tile_size size, int layout, bool is_packed, const strip *strips, int chunk,
                                const unpacked_chunk *unpacked, const prepared_space sq_quantized_chunk *x) {
  const bool is_signed = has_signed_levels(layout);
  const float zero_eighths = (float)(is_signed ? SIGNED_OFFSET : sq_format_of(layout).zero) / 8;
  vint runs[TILE_TOKENS][TILE_STRIPS], totals[TILE_TOKENS][TILE_STRIPS];
  FOR_TOKENS(t) FOR_STRIPS(s) runs[t][s] = totals[t][s] = splat_int(0);

  UNROLL_LINES for (int line = 0; line < 8; line++) {
    vint levels[TILE_STRIPS];
    FOR_STRIPS(s) { levels[s] = is_packed ? operand_of(layout, strips[s], chunk, line) : unpacked->levels[line][s]; }
    FOR_TOKENS(t) FOR_STRIPS(s) {
      if (is_signed)
        totals[t][s] = dot_signed(totals[t][s], levels[s], x[t].levels[line]);
      else
        runs[t][s] = dot_levels(runs[t][s], levels[s], x[t].levels[line]);
    }

    if (!is_signed && (line + 1) % lines_per_run(layout) == 0) FOR_TOKENS(t) FOR_STRIPS(s) {
        totals[t][s] += end_run(runs[t][s]);
        runs[t][s] = splat_int(0);
      }
    if ((line + 1) % lines_per_scale(layout) != 0) continue;

    const int part = lines_per_scale(layout) == 8 ? 2 : line / 4;
    vfloat scales[TILE_STRIPS], minimum_eighths[TILE_STRIPS];
    FOR_STRIPS(s) {
      scales[s] = is_packed ? scales_of(layout, strips[s], chunk, line) : unpacked->scales[part % 2][s];
      minimum_eighths[s] =
          is_packed ? minimum_eighths_of(layout, strips[s], chunk, line) : unpacked->minimum_eighths[part % 2][s];
    }
    FOR_TOKENS(t) FOR_STRIPS(s) {
      const vfloat total = to_float(totals[t][s]);
      const float offset = x[t].offsets[part] * zero_eighths;
      to->sums[t][s] += scales[s] * (zero_eighths != 0 ? total * x[t].scale + offset : total * x[t].scale);
      if (sq_format_of(layout).has_minimums) to->sums[t][s] += minimum_eighths[s] * x[t].offsets[part];
      totals[t][s] = splat_int(0);
    }
  }
}

// Which chunks of which rows of a matrix.
typedef struct {
  const global uchar *matrix;
  int layout, columns, row;
  int first_chunk, end_chunk, chunk_step;
} tile_work;

INLINE void find_strips(int layout, tile_size size, tile_work work, strip *strips) {
  FOR_STRIPS(s) strips[s] = strip_at(layout, work.matrix, work.columns, work.row + s * LANES);
  // Tiles are aligned, and saying so saves registers.
  if (TILE_ROWS <= SQ_PANEL_ROWS) FOR_STRIPS(s) strips[s] = (strip){strips[0].panel, strips[0].lane + s * LANES};
  if (TILE_ROWS >= SQ_PANEL_ROWS) FOR_STRIPS(s) strips[s].lane = s * LANES % SQ_PANEL_ROWS;
}

INLINE void add_chunks_in(int layout, tile *to, tile_size size, tile_work work, const prepared_space uchar *x) {
  const bool quantized = sq_layout_is_quantized(layout);
  const size_t x_step = (size_t)work.chunk_step * size.tokens * sq_prepared_bytes(quantized);
  strip strips[TILE_STRIPS];
  find_strips(layout, size, work, strips);

  tile sums = empty_tile();
  FOR_TOKENS(t) FOR_STRIPS(s) sums.sums[t][s] = to->sums[t][s];
  for (int chunk = work.first_chunk; chunk < work.end_chunk; chunk += work.chunk_step, x += x_step) {
    if (quantized)
      add_quantized_chunk(&sums, size, layout, true, strips, chunk, 0, (const prepared_space sq_quantized_chunk *)x);
    else
      add_float_chunk(&sums, size, layout, strips, chunk, (const prepared_space float *)x);
  }
  if (size.tokens == 1 && !quantized) FOR_STRIPS(s) sums.sums[0][s] += sums.sums[1][s];
  FOR_TOKENS(t) FOR_STRIPS(s) to->sums[t][s] = sums.sums[t][s];
}

// Adds the products of some chunks to a tile. x holds the first chunk's prepared tokens.
#if GPU_SHAPE
INLINE void add_chunks(tile *to, tile_size size, tile_work work, const prepared_space uchar *x) {
  IN_ITS_LAYOUT(work.layout, add_chunks_in, to, size, work, x);
}
#else
#include "kernels/tile_cpu.cl"
#endif
