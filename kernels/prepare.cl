// Prepares rows for a matmul, once for all the groups that read them. The last tile is filled up with copies of the
// last row. With a stack, the rows are the slots of sort.cl. Grid: (token of the tile, tile).
#include "kernels/chunks.cl"

INLINE void prepare(const prepare_arguments *a, shared_space float *shared, int token, int tile) {
  const int place = tile * a->tile_tokens + token;
  const bool is_empty = a->stacking == SQ_SORTED && a->slots[place] < 0;
  const int slot = a->stacking == SQ_SORTED ? larger(a->slots[place], 0) : smaller(place, a->rows - 1);
  const global float *x = a->x + (size_t)(slot / a->choices) * a->x_stride + (size_t)(slot % a->choices) * a->x_step;
  const normalizer n = NORMALIZER(a, x, 0, a->columns, shared);
  const int chunks = sq_chunk_count(a->columns);
  const size_t bytes = sq_prepared_bytes(a->quantized), stride = a->tile_tokens * bytes;
  global uchar *to = a->prepared + (size_t)tile * chunks * stride + token * bytes;
  for (int chunk = 0; chunk < (is_empty ? 0 : chunks); chunk += SLAB_CHUNKS)
    prepare_slab(n, x, a->columns, chunk, a->quantized, to + chunk * stride, stride, shared + REDUCE_FLOATS);
}

KERNEL(prepare, prepare, PREPARE, REDUCE_FLOATS + SLAB_VECTORS)
