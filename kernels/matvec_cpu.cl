// Matrix times one token, in the CPU shape: each work-item prepares its own copy of the input, which costs less than
// a launch, and streams through a share of the weights. Grid: (share, 1).
#include "kernels/product.cl"

INLINE void matvec(const product_arguments *a, shared_space float *shared, int share, int y) {
  const int chunks = sq_chunk_count(a->columns);
  const size_t chunk_bytes = sq_prepared_bytes(a->quantized);
  global uchar *x = a->prepared + (size_t)share * chunks * chunk_bytes;
  const normalizer n = NORMALIZER(a, a->x, 0, a->columns, shared);
  for (int chunk = 0; chunk < chunks; chunk++)
    prepare_chunk(n, a->x, a->columns, chunk, a->quantized, x + chunk * chunk_bytes);

  const int end = (int)((long)a->tiles * (share + 1) / a->groups);
  for (int index = (int)((long)a->tiles * share / a->groups); index < end; index++) {
    tile passes[2];
    for (int pass = 0; pass < pass_count(a); pass++) {
      passes[pass] = empty_tile();
      add_chunks(&passes[pass], (tile_size){1, TILE_STRIPS}, band_at(a, index, TILE_ROWS, pass).work, x);
    }
    const band b = band_at(a, index, TILE_ROWS, 0);
    write_tiles(a, b, 0, b.work.row, passes);
  }
}

KERNEL(matvec, product, PRODUCT, 1)
