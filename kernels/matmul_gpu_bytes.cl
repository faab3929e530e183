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
  float scales[2], minimum_eighths[2]; // of the chunk, or of each half if any layout needs that
} staged_row;

// How many scales, and how many minimums, a staged chunk has: the most that any of the layouts needs.
#define OR_SCALES(name, number, chunks, bytes, parts, minimums, rest) | CAN_MEET(name) * (parts)
#define OR_MINIMUMS(name, number, chunks, bytes, parts, minimums, rest) | CAN_MEET(name) * (parts) * (minimums)
enum { ANY_SCALES = 0 SQ_FORMATS(OR_SCALES), ANY_MINIMUMS = 0 SQ_FORMATS(OR_MINIMUMS) };
enum { SCALED_PARTS = ANY_SCALES > 1 ? 2 : 1, MINIMUM_PARTS = ANY_MINIMUMS > 1 ? 2 : ANY_MINIMUMS };
// Arc's registers hold the sums beside only one chunk, if that has two minimums.
#if defined(INTEL) && MATRIX_WAVE == 8
enum { STAGE_CHUNKS = MINIMUM_PARTS == 2 ? 1 : 2 };
#else
enum { STAGE_CHUNKS = 2 };
#endif
enum { CHUNK_WORDS = sizeof(staged_row) / 4 };
enum {
  STAGED_WORDS = STAGE_CHUNKS * (BLOCK_ROWS + BLOCK_TOKENS) * CHUNK_WORDS,
  SHARED_FLOATS = STAGED_WORDS + MATRIX_SHARED_WORDS
};

// An emulation has barriers inside, and unrolling those only slows its compiler.
// Where waves are narrow, or operands are long and come with many scales, a lane's share of all its tiles does not fit
// in registers. A test before each tile of tokens then keeps compilers from loading them at once.
#ifdef EMULATE
#define TILES_IN_TURN 0
#define FOR_EACH(i, count) for (int i = 0; i < (count); i++)
#else
#define TILES_IN_TURN (MATRIX_WAVE < 32 || (TOKEN_WORDS == 8 && SCALED_PARTS + MINIMUM_PARTS > 2))
#define FOR_EACH(i, count) UNROLL for (int i = 0; i < (count); i++)
#endif

// Arc has too few registers for both parts of a chunk at once, or for their minimums beside them.
#if defined(INTEL) && MATRIX_WAVE == 8
#define PARTS_IN_TURN (SCALED_PARTS == 2)
#define FOR_PARTS(part, count) _Pragma("nounroll") for (int part = 0; part < (count); part++)
#else
#define PARTS_IN_TURN 0
#define FOR_PARTS(part, count) FOR_EACH(part, count)
#endif

// Stages lines `line` and `line` + 4 of a strip, which share their bytes where levels are nibbles.
INLINE void stage_lines(int layout, tile_work work, int chunk, int line, local staged_row *to) {
  const strip s = strip_at(layout, work.matrix, work.columns, work.row);
  // Both are read before either is stored, or a compiler may read the shared bytes again.
  const vint lines[2] = {signed_levels_of(layout, s, chunk, line), signed_levels_of(layout, s, chunk, line + 4)};
  UNROLL for (int part = 0; part < 2; part++) {
    const vint v = lines[part];
    const int word = line + 4 * part;
    to[0].levels[word] = v.x, to[1].levels[word] = v.y, to[2].levels[word] = v.z, to[3].levels[word] = v.w;
  }
  if (line >= SCALED_PARTS) return;
  const vfloat scales = scales_of(layout, s, chunk, 4 * line),
               minimums = minimum_eighths_of(layout, s, chunk, 4 * line);
  UNROLL for (int row = 0; row < LANES; row++) {
    to[row].scales[line] = lane_of(scales, row);
    if (line < MINIMUM_PARTS) to[row].minimum_eighths[line] = lane_of(minimums, row);
  }
}

typedef struct {
  int lane, row, token; // of the wave's first tile, in the block
  float sums[ROW_TILES][TOKEN_TILES][RESULTS];
} wave_tiles;

// From a wave's first tile to the others.
#define TILE_ROW(r) ((r)*ROW_WAVES * MATRIX_ROWS)
#define TILE_TOKEN(t) ((t)*TOKEN_WAVES * MATRIX_TOKENS)

// Each lane layout is a part for the lane plus a part for the slot. So four pointers and constant offsets reach all
// that a lane reads, where compilers would otherwise keep a register for each address.
INLINE void add_staged_chunk(wave_tiles *w, const local int *row_words, const local int *token_words, int token_count,
                             local int *spare) {
  const int lane = w->lane;
  const local staged_row *rows = (const local staged_row *)row_words + w->row + RESULT_ROW(lane, 0);
  const local sq_quantized_chunk *tokens =
      (const local sq_quantized_chunk *)token_words + w->token + RESULT_TOKEN(lane, 0);
  row_words += (w->row + WEIGHT_ROW(lane, 0)) * CHUNK_WORDS + WEIGHT_WORD(lane, 0);
  token_words += (w->token + TOKEN_NUMBER(lane, 0)) * CHUNK_WORDS + TOKEN_WORD(lane, 0);
  FOR_PARTS(part, SCALED_PARTS) {
    int weights[ROW_TILES][WEIGHT_WORDS];
    FOR_EACH(r, ROW_TILES) FOR_EACH(slot, WEIGHT_WORDS) {
      const bool in_part = SCALED_PARTS == 1 || WEIGHT_WORD(0, slot) / 4 == part;
      weights[r][slot] =
          in_part ? row_words[(TILE_ROW(r) + WEIGHT_ROW(0, slot)) * CHUNK_WORDS + WEIGHT_WORD(0, slot)] : 0;
    }
    FOR_EACH(t, TOKEN_TILES) {
      if (TILES_IN_TURN && TILE_TOKEN(t) >= token_count) continue;
      int levels[TOKEN_WORDS], results[RESULTS];
      FOR_EACH(slot, TOKEN_WORDS)
      levels[slot] = token_words[(TILE_TOKEN(t) + TOKEN_NUMBER(0, slot)) * CHUNK_WORDS + TOKEN_WORD(0, slot)];
      FOR_EACH(r, ROW_TILES) {
        matrix_product(results, weights[r], levels, SCALED_PARTS == 1 ? 3 : 1 << part, spare);
        FOR_EACH(slot, RESULTS) {
          const local staged_row *row = rows + TILE_ROW(r) + RESULT_ROW(0, slot);
          const local sq_quantized_chunk *token = tokens + TILE_TOKEN(t) + RESULT_TOKEN(0, slot);
          w->sums[r][t][slot] += (float)results[slot] * row->scales[part] * token->scale;
          if (!PARTS_IN_TURN && part < MINIMUM_PARTS)
            w->sums[r][t][slot] += row->minimum_eighths[part] * token->offsets[MINIMUM_PARTS == 1 ? 2 : part];
        }
      }
    }
  }
  FOR_PARTS(part, PARTS_IN_TURN ? MINIMUM_PARTS : 0) FOR_EACH(t, TOKEN_TILES) {
    if (TILE_TOKEN(t) >= token_count) continue;
    FOR_EACH(r, ROW_TILES) FOR_EACH(slot, RESULTS) {
      w->sums[r][t][slot] += rows[TILE_ROW(r) + RESULT_ROW(0, slot)].minimum_eighths[part] *
                             tokens[TILE_TOKEN(t) + RESULT_TOKEN(0, slot)].offsets[MINIMUM_PARTS == 1 ? 2 : part];
    }
  }
}

INLINE void multiply_block(const product_arguments *a, local float *shared, int index, int block) {
  local staged_row *rows = (local staged_row *)shared;                                               // [chunk][row]
  local sq_quantized_chunk *tokens = (local sq_quantized_chunk *)(rows + STAGE_CHUNKS * BLOCK_ROWS); // [chunk][token]
  local int *words = (local int *)shared;
  const int chunks = sq_chunk_count(a->columns), wave = MEMBER / MATRIX_WAVE;
  const global uint *from = (const global uint *)a->prepared + (size_t)block * chunks * BLOCK_TOKENS * CHUNK_WORDS;
  wave_tiles w = {MEMBER % MATRIX_WAVE, wave % ROW_WAVES * MATRIX_ROWS, wave / ROW_WAVES * MATRIX_TOKENS};

  for (int chunk = 0; chunk < chunks_to_take(a); chunk += STAGE_CHUNKS) {
    const int count = smaller(STAGE_CHUNKS, chunks - chunk);
    barrier(CLK_LOCAL_MEM_FENCE);
    // Sixteen members in a row read four whole lines of a panel.
    for (int i = MEMBER; i < count * BLOCK_ROWS; i += GROUP) {
      const int row = i % BLOCK_ROWS / SQ_PANEL_ROWS * SQ_PANEL_ROWS + i % 4 * LANES, staged = i / BLOCK_ROWS;
      const tile_work work = block_rows(a, index, row);
      IN_ITS_LAYOUT(work.layout, stage_lines, work, chunk + staged, i / 4 & 3, rows + staged * BLOCK_ROWS + row);
    }
    copy_to_local((local uint *)tokens, from + (size_t)chunk * BLOCK_TOKENS * CHUNK_WORDS,
                  count * BLOCK_TOKENS * CHUNK_WORDS);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int staged = 0; staged < count; staged++)
      add_staged_chunk(&w, words + staged * BLOCK_ROWS * CHUNK_WORDS,
                       words + (STAGE_CHUNKS * BLOCK_ROWS + staged * BLOCK_TOKENS) * CHUNK_WORDS,
                       a->rows - block * BLOCK_TOKENS, words + STAGED_WORDS);
  }

  // The epilogue is too long for compilers to unroll, and an index that varies would put the sums in memory. So they
  // move up a place for each turn.
  enum { HALF_SUMS = ROW_TILES / 2 * TOKEN_TILES * RESULTS };
  float queue[2 * HALF_SUMS];
  FOR_EACH(i, 2 * HALF_SUMS) queue[i] = w.sums[i / RESULTS / TOKEN_TILES][i / RESULTS % TOKEN_TILES][i % RESULTS];
#if defined(INTEL) && !defined(EMULATE)
#pragma unroll // this compiler does, and has no registers to spare for the loop
#else
#pragma unroll 1
#endif
  for (int i = 0; i < HALF_SUMS; i++) {
    const int r = i / RESULTS / TOKEN_TILES, t = i / RESULTS % TOKEN_TILES, slot = i % RESULTS;
    write_halves(a, index, block * BLOCK_TOKENS + w.token + TILE_TOKEN(t) + RESULT_TOKEN(w.lane, slot),
                 w.row + TILE_ROW(r) + RESULT_ROW(w.lane, slot), 1, splat(queue[0]), splat(queue[HALF_SUMS]));
    FOR_EACH(next, 2 * HALF_SUMS - 1) queue[next] = queue[next + 1];
  }
}
