// Prepares a prompt's rows for matmul, once for all the groups that read them. The last tile is filled up with copies
// of the last row. Grid: (token of the tile, tile).
#include "kernels/chunks.cl"

INLINE void prepare(const prepare_arguments *a, shared_space float *shared, int token, int tile) {
  const global float *x = a->x + (size_t)smaller(tile * SQ_TILE_TOKENS + token, a->rows - 1) * a->x_stride;
  const normalizer n = NORMALIZER(a, x, 0, a->columns, shared);
  const int chunks = sq_chunk_count(a->columns);
  for (int chunk = MEMBER; chunk < chunks; chunk += GROUP) {
    const size_t place = ((size_t)tile * chunks + chunk) * SQ_TILE_TOKENS + token;
    prepare_chunk(n, x, a->columns, chunk, a->quantized, a->prepared + place * sq_prepared_bytes(a->quantized));
  }
}

KERNEL(prepare, prepare, PREPARE, REDUCE_FLOATS)
