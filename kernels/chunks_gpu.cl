// Preparing a matmul's input in the GPU shape: normalising it, and rounding it to 8 bits if the weights are quantised.
// Eight members side by side take a chunk, a word of levels each.
#pragma once
#include "kernels/normalize.cl"

enum {
  CHUNK_VECTORS = SQ_CHUNK_COLUMNS / LANES,
  SLAB_CHUNKS = GROUP < 128 ? GROUP : 128,
  SLAB_VECTORS = SLAB_CHUNKS * CHUNK_VECTORS, // and as many shared floats, for their peaks
  MEMBER_VECTORS = SLAB_VECTORS / GROUP,
};

INLINE void set_offsets(prepared_space sq_quantized_chunk *chunk) {
  int sums[2] = {0, 0};
  UNROLL for (int line = 0; line < 8; line++) sums[line / 4] = dot4(0x01010101, chunk->levels[line], sums[line / 4]);
  const float factor = -8 * chunk->scale;
  chunk->offsets[0] = factor * (float)sums[0];
  chunk->offsets[1] = factor * (float)sums[1];
  chunk->offsets[2] = factor * (float)(sums[0] + sums[1]);
}

// Prepares up to SLAB_CHUNKS chunks from `first`, `stride` bytes apart. All members must call it.
INLINE void prepare_slab(normalizer n, const global float *x, int columns, int first, bool quantized,
                         prepared_space uchar *to, size_t stride, local float *peaks) {
  const int word = MEMBER % CHUNK_VECTORS, count = sq_chunk_count(columns) - first;
  vfloat values[MEMBER_VECTORS];
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int v = 0; v < MEMBER_VECTORS; v++) {
    const int vector = v * GROUP + MEMBER, chunk = vector / CHUNK_VECTORS,
              column = (first * CHUNK_VECTORS + vector) * LANES;
    values[v] = chunk < count ? normalized(n, x, column, quantized ? column + LANES : columns) : splat(0);
    // As integers, the bits of a NaN are larger than those of any number, so it becomes the peak and the scale.
    const vint bits = bits_of(vabs(values[v]));
    if (quantized)
      peaks[vector] = as_float(max(max(bits.x, bits.y), max(bits.z, bits.w)));
    else if (chunk < count)
      ((prepared_space vfloat *)(to + chunk * stride))[word] = values[v];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int v = 0; v < MEMBER_VECTORS; v++) {
    const int chunk = (v * GROUP + MEMBER) / CHUNK_VECTORS;
    if (!quantized || chunk >= count) continue;
    const vint bits = max(((local vint *)peaks)[2 * chunk], ((local vint *)peaks)[2 * chunk + 1]);
    const float peak = as_float(max(max(bits.x, bits.y), max(bits.z, bits.w)));
    const vint levels = bits_of(values[v] * (peak > 1e-30F ? 127 / peak : 0) + ROUNDER) & 255;
    prepared_space sq_quantized_chunk *prepared = (prepared_space sq_quantized_chunk *)(to + chunk * stride);
    prepared->levels[word] = levels.x | levels.y << 8 | levels.z << 16 | levels.w << 24;
    if (word == 0) prepared->scale = peak * (1.F / 127);
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (quantized && MEMBER < smaller(count, SLAB_CHUNKS))
    set_offsets((prepared_space sq_quantized_chunk *)(to + MEMBER * stride));
}
