// Filling a tile for the few tokens of a matrix-vector product, in the GPU shape.
#pragma once
#include "kernels/tile.cl"

// Several tokens' quantised chunks. The weights stay in registers, and the tokens come in turn. The test of each token
// also keeps compilers from loading them all at once, which takes more registers than GPUs have.
INLINE void add_tokens(int layout, tile *to, int tokens, tile_work work, const prepared_space sq_quantized_chunk *x) {
  const strip s = strip_at(layout, work.matrix, work.columns, work.row);
  for (int chunk = work.first_chunk; chunk < work.end_chunk;
       chunk += work.chunk_step, x += work.chunk_step * BLOCK_TOKENS) {
    vint levels[8];
    UNROLL for (int line = 0; line < 8; line++) levels[line] = signed_levels_of(layout, s, chunk, line);
    const vfloat scales[2] = {scales_of(layout, s, chunk, 0), scales_of(layout, s, chunk, 4)};
    const vfloat minimum_eighths[2] = {minimum_eighths_of(layout, s, chunk, 0),
                                       minimum_eighths_of(layout, s, chunk, 4)};
    UNROLL for (int t = 0; t < BLOCK_TOKENS; t++) {
      if (t >= tokens) continue;
      vint total = splat_int(0);
      UNROLL for (int line = 0; line < 8; line++) {
        total = dot_signed(total, levels[line], x[t].levels[line]);
        if ((line + 1) % lines_per_scale(layout) != 0) continue;
        const bool whole = lines_per_scale(layout) == 8;
        const int part = whole ? 0 : line / 4;
        to->sums[t][0] += scales[part] * (to_float(total) * x[t].scale);
        if (sq_format_of(layout).has_minimums) to->sums[t][0] += minimum_eighths[part] * x[t].offsets[whole ? 2 : part];
        total = splat_int(0);
      }
    }
  }
}
