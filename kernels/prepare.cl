// Prepares rows for a matmul, once for all the groups that read them. The last tile is filled up with copies of the
// last row. Grid: (token of the tile, tile).
#include "kernels/chunks.cl"

INLINE void prepare(const prepare_arguments *a, shared_space float *shared, int token, int tile) {
  const global float *x = a->x + (size_t)smaller(tile * a->tile_tokens + token, a->rows - 1) * a->x_stride;
  const normalizer n = NORMALIZER(a, x, 0, a->columns, shared);
  const int chunks = sq_chunk_count(a->columns);
  const size_t bytes = sq_prepared_bytes(a->quantized), stride = a->tile_tokens * bytes;
  global uchar *to = a->prepared + (size_t)tile * chunks * stride + token * bytes;
  for (int chunk = 0; chunk < chunks; chunk += SLAB_CHUNKS)
    prepare_slab(n, x, a->columns, chunk, a->quantized, to + chunk * stride, stride, shared + REDUCE_FLOATS);
}

KERNEL(prepare, prepare, PREPARE, REDUCE_FLOATS + SLAB_VECTORS)
