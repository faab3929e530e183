// The GPU matmul for quantised weights. They are staged as signed bytes whatever their layout, and each wave multiplies
// a few of the dialect's matrix tiles, a chunk at a time, before the scales of that chunk apply.
#pragma once

// A wave has ROW_TILES by TOKEN_TILES tiles, and the waves take turns along both sides of the block.
#define ROW_TILES (MATRIX_ROWS == 1 ? 4 : 2)
#define ROW_WAVES (BLOCK_ROWS / MATRIX_ROWS / ROW_TILES)
#define TOKEN_WAVES (GROUP / MATRIX_WAVE / ROW_WAVES)
#define TOKEN_TILES (BLOCK_TOKENS / MATRIX_TOKENS / TOKEN_WAVES)
#if TOKEN_WAVES == 0 || TOKEN_TILES == 0
#error the waves cannot share out this block
#endif

// A row's chunk. Twelve words, like a token's, so that neither meets itself in a bank of local memory.
typedef struct __attribute__((aligned(16))) {
  int levels[8];
  float scales[4]; // of the chunk; or with Q6, of each half
} staged_row;

enum { STAGE_CHUNKS = 2, CHUNK_WORDS = sizeof(staged_row) / 4, SCALED_PARTS = LAYOUTS >> SQ_LAYOUT_Q6 & 1 ? 2 : 1 };
enum {
  STAGED_WORDS = STAGE_CHUNKS * (BLOCK_ROWS + BLOCK_TOKENS) * CHUNK_WORDS,
  SHARED_FLOATS = STAGED_WORDS + MATRIX_SHARED_WORDS
};

// An emulation has barriers inside, and unrolling those only slows its compiler.
#ifdef EMULATE
#define FOR_EACH(i, count) for (int i = 0; i < (count); i++)
#else
#define FOR_EACH(i, count) UNROLL for (int i = 0; i < (count); i++)
#endif

// Stages lines `line` and `line` + 4 of a strip, which share their bytes where levels are nibbles.
INLINE void stage_lines(int layout, tile_work work, int chunk, int line, local staged_row *to) {
  const strip s = strip_at(layout, work.matrix, work.columns, work.row);
  UNROLL for (int part = 0; part < 2; part++) {
    vint v = levels_of(layout, s, chunk, line + 4 * part);
    // Subtracts the zero from each byte. Its top bit, set beforehand, takes the borrow.
    if (!has_signed_levels(layout))
      v = as_int4((as_uint4(v) + (uint)(128 - zero_level(layout)) * 0x01010101U) ^ 0x80808080U);
    const int word = line + 4 * part;
    to[0].levels[word] = v.x, to[1].levels[word] = v.y, to[2].levels[word] = v.z, to[3].levels[word] = v.w;
  }
  if (line >= SCALED_PARTS) return;
  const vfloat scales = scales_of(layout, s, chunk, 4 * line);
  to[0].scales[line] = scales.x, to[1].scales[line] = scales.y, to[2].scales[line] = scales.z,
  to[3].scales[line] = scales.w;
}

typedef struct {
  int lane, row, token; // of the wave's first tile, in the block
  float sums[ROW_TILES][TOKEN_TILES][RESULTS];
} wave_tiles;

#define TILE_ROW(w, r) ((w)->row + (r)*ROW_WAVES * MATRIX_ROWS)
#define TILE_TOKEN(w, t) ((w)->token + (t)*TOKEN_WAVES * MATRIX_TOKENS)

INLINE void add_staged_chunk(wave_tiles *w, const local staged_row *rows, const local sq_quantized_chunk *tokens,
                             local int *spare) {
  FOR_EACH(part, SCALED_PARTS) {
    int weights[ROW_TILES][WEIGHT_WORDS];
    FOR_EACH(r, ROW_TILES) FOR_EACH(slot, WEIGHT_WORDS) {
      const int word = WEIGHT_WORD(w->lane, slot);
      weights[r][slot] =
          SCALED_PARTS == 1 || word / 4 == part ? rows[TILE_ROW(w, r) + WEIGHT_ROW(w->lane, slot)].levels[word] : 0;
    }
    FOR_EACH(t, TOKEN_TILES) {
      int levels[TOKEN_WORDS], results[RESULTS];
      FOR_EACH(slot, TOKEN_WORDS)
      levels[slot] = tokens[TILE_TOKEN(w, t) + TOKEN_NUMBER(w->lane, slot)].levels[TOKEN_WORD(w->lane, slot)];
      FOR_EACH(r, ROW_TILES) {
        matrix_product(results, weights[r], levels, SCALED_PARTS == 1 ? 3 : 1 << part, spare);
        FOR_EACH(slot, RESULTS) {
          w->sums[r][t][slot] += (float)results[slot] * rows[TILE_ROW(w, r) + RESULT_ROW(w->lane, slot)].scales[part] *
                                 tokens[TILE_TOKEN(w, t) + RESULT_TOKEN(w->lane, slot)].scale;
        }
      }
    }
  }
}

INLINE void matmul(const product_arguments *a, local float *shared, int index, int block) {
  local staged_row *rows = (local staged_row *)shared;                                               // [chunk][row]
  local sq_quantized_chunk *tokens = (local sq_quantized_chunk *)(rows + STAGE_CHUNKS * BLOCK_ROWS); // [chunk][token]
  const int chunks = sq_chunk_count(a->columns), wave = MEMBER / MATRIX_WAVE;
  const global uint *from = (const global uint *)a->prepared + (size_t)block * chunks * BLOCK_TOKENS * CHUNK_WORDS;
  wave_tiles w = {MEMBER % MATRIX_WAVE, wave % ROW_WAVES * MATRIX_ROWS, wave / ROW_WAVES * MATRIX_TOKENS};

  for (int chunk = 0; chunk < chunks; chunk += STAGE_CHUNKS) {
    const int count = smaller(STAGE_CHUNKS, chunks - chunk);
    barrier(CLK_LOCAL_MEM_FENCE);
    // Sixteen members in a row read four whole lines of a panel.
    for (int i = MEMBER; i < count * BLOCK_ROWS; i += GROUP) {
      const int row = i % BLOCK_ROWS / SQ_PANEL_ROWS * SQ_PANEL_ROWS + i % 4 * LANES, staged = i / BLOCK_ROWS;
      const tile_work work = block_rows(a, index, row);
      IN_ITS_LAYOUT(work.layout, stage_lines, work, chunk + staged, i / 4 % 4, rows + staged * BLOCK_ROWS + row);
    }
    copy_to_local((local uint *)tokens, from + (size_t)chunk * BLOCK_TOKENS * CHUNK_WORDS,
                  count * BLOCK_TOKENS * CHUNK_WORDS);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int staged = 0; staged < count; staged++)
      add_staged_chunk(&w, rows + staged * BLOCK_ROWS, tokens + staged * BLOCK_TOKENS,
                       (local int *)shared + STAGED_WORDS);
  }

  FOR_EACH(r, ROW_TILES / 2) FOR_EACH(t, TOKEN_TILES) FOR_EACH(slot, RESULTS) {
    write_halves(a, index, block * BLOCK_TOKENS + TILE_TOKEN(&w, t) + RESULT_TOKEN(w.lane, slot),
                 TILE_ROW(&w, r) + RESULT_ROW(w.lane, slot), 1, splat(w.sums[r][t][slot]),
                 splat(w.sums[r + ROW_TILES / 2][t][slot]));
  }
}
