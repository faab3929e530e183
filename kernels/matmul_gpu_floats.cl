// The GPU matmul for float weights: a member has a strip in each half of the block, by a few tokens.
#pragma once

enum { STRIPS = BLOCK_ROWS / LANES, ROW_MEMBERS = STRIPS / 2, TOKEN_MEMBERS = GROUP / ROW_MEMBERS };
enum { MEMBER_TOKENS = BLOCK_TOKENS / TOKEN_MEMBERS, TOKEN_VECTORS = CHUNK_VECTORS + 1 }; // padded, to spread the banks
enum { SHARED_FLOATS = (SQ_CHUNK_COLUMNS * STRIPS + BLOCK_TOKENS * TOKEN_VECTORS) * LANES };

#if BLOCK_TOKENS * BLOCK_ROWS % (8 * GROUP)
#error the members cannot share out this block
#endif

INLINE void stage_column(int layout, tile_work work, int chunk, int column, local vfloat *to) {
  *to = floats_of(layout, strip_at(layout, work.matrix, work.columns, work.row), chunk, column);
}

INLINE void multiply_block(const product_arguments *a, local float *shared, int index, int block) {
  local vfloat *weights = (local vfloat *)shared;             // [column][strip]
  local vfloat *tokens = weights + SQ_CHUNK_COLUMNS * STRIPS; // [token][TOKEN_VECTORS]
  const int chunks = sq_chunk_count(a->columns), own_strip = MEMBER % ROW_MEMBERS, own_token = MEMBER / ROW_MEMBERS;
  const global vfloat *from =
      (const global vfloat *)a->prepared + (size_t)block * chunks * BLOCK_TOKENS * CHUNK_VECTORS;
  const tile_work work = block_rows(a, index, MEMBER % STRIPS * LANES);

  vfloat sums[MEMBER_TOKENS][2];
  UNROLL for (int t = 0; t < MEMBER_TOKENS; t++) sums[t][0] = sums[t][1] = splat(0);
  for (int chunk = 0; chunk < chunks_to_take(a); chunk++, from += BLOCK_TOKENS * CHUNK_VECTORS) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = MEMBER; i < SQ_CHUNK_COLUMNS * STRIPS; i += GROUP)
      IN_ITS_LAYOUT(work.layout, stage_column, work, chunk, i / STRIPS, weights + i);
    for (int i = MEMBER; i < BLOCK_TOKENS * CHUNK_VECTORS; i += GROUP)
      tokens[i / CHUNK_VECTORS * TOKEN_VECTORS + i % CHUNK_VECTORS] = from[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int v = 0; v < CHUNK_VECTORS; v++) {
      UNROLL for (int side = 0; side < 2; side++) {
        const local vfloat *w = weights + v * LANES * STRIPS + side * ROW_MEMBERS + own_strip;
        UNROLL for (int t = 0; t < MEMBER_TOKENS; t++) {
          const vfloat x = tokens[(t * TOKEN_MEMBERS + own_token) * TOKEN_VECTORS + v];
          sums[t][side] = sums[t][side] + w[0] * x.x + w[STRIPS] * x.y + w[2 * STRIPS] * x.z + w[3 * STRIPS] * x.w;
        }
      }
    }
  }
  UNROLL for (int t = 0; t < MEMBER_TOKENS; t++) {
    write_halves(a, index, block * BLOCK_TOKENS + t * TOKEN_MEMBERS + own_token, own_strip * LANES, LANES, sums[t][0],
                 sums[t][1]);
  }
}
