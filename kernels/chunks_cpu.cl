// Preparing a matmul's input in the CPU shape: normalising it, and rounding it to 8 bits if the weights are quantised.
#pragma once
#include "kernels/normalize.cl"

enum { CHUNK_VECTORS = SQ_CHUNK_COLUMNS / LANES, SLAB_CHUNKS = 1, SLAB_VECTORS = 0 };

INLINE void quantize_chunk(const vfloat *values, int quantized, prepared_space sq_quantized_chunk *to) {
  vfloat peaks = vabs(values[0]);
  UNROLL for (int v = 1; v < CHUNK_VECTORS; v++) peaks = vmax(peaks, vabs(values[v]));
#ifdef HAS_PAIR_LIMIT
  UNROLL for (int v = 0; v < CHUNK_VECTORS; v++) {
    if (quantized == SQ_FOR_BYTES) peaks = vmax(peaks, vabs(pair_sums(values[v])) * (127.F / 128));
  }
#endif
  const float peak = max_lanes(peaks), inverse = peak > 1e-30F ? 127 / peak : 0;

  vfloat sums[2] = {splat(0), splat(0)};
  UNROLL for (int v = 0; v < CHUNK_VECTORS; v++) {
    const vfloat rounded = values[v] * inverse + ROUNDER;
    STORE_LOW_BYTES(prepared_space, to->levels + v * LANES / 4, bits_of(rounded));
    sums[2 * v / CHUNK_VECTORS] += rounded - ROUNDER;
  }
  const float first = sum_lanes(sums[0]), second = sum_lanes(sums[1]);
  const float scale = peak * (1.F / 127) + 0 * (first + second); // a NaN among the values reaches the result
  to->scale = scale;
  to->offsets[0] = -8 * scale * first;
  to->offsets[1] = -8 * scale * second;
  to->offsets[2] = -8 * scale * (first + second);
}

// A slab is one chunk here.
INLINE void prepare_slab(normalizer n, const global float *x, int columns, int chunk, int quantized,
                         prepared_space uchar *to, size_t stride, float *shared) {
  vfloat values[CHUNK_VECTORS];
  const int first = chunk * SQ_CHUNK_COLUMNS;
  if (quantized) { // quantised rows are whole chunks
    UNROLL for (int v = 0; v < CHUNK_VECTORS; v++) {
      values[v] = normalized(n, x, first + v * LANES, first + (v + 1) * LANES);
    }
    quantize_chunk(values, quantized, (prepared_space sq_quantized_chunk *)to);
    return;
  }
  for (int i = 0; i < SQ_CHUNK_COLUMNS; i += LANES)
    STORE(prepared_space, (prepared_space float *)to + i, normalized(n, x, first + i, columns));
}
