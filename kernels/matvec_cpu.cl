// Matrix times one token, in the CPU shape: each work-item prepares its own copy of the input, which costs less than
// a launch, and streams through a share of the weights. Grid: (share, 1).
#include "kernels/heads.cl"
#include "kernels/product.cl"

// With rope, a share is whole heads, and it finishes them from the product's columns [first, end).
INLINE void finish_share(const product_arguments *a, int first, int end) {
  const int turning = a->heads * a->key_size;
#define SAME_BUFFER(type, name) .name = a->name,
#define SAME_SCALAR(type, name, baked) .name = a->name,
  const rope_arguments heads = {SQ_TURN_PART_BUFFERS(SAME_BUFFER) SQ_TURN_PART_SCALARS(SAME_SCALAR).x = a->out,
                                .norm_weight = a->out, .norm_bias = a->out, .values = a->out + turning, .stores = true};
  finish_heads(&heads, 0, 0, first / a->key_size, smaller(end, turning) / a->key_size);
  store_values(&heads, 0, larger(first - turning, 0) / a->value_size, (end - turning) / a->value_size);
}

INLINE void matvec(const product_arguments *a, shared_space float *shared, int share, int y) {
  const int chunks = sq_chunk_count(a->columns);
  const size_t chunk_bytes = sq_prepared_bytes(a->quantized);
  global uchar *x = a->prepared + (size_t)share * chunks * chunk_bytes;
  const normalizer n = NORMALIZER(a, a->x, 0, a->columns, shared);
  for (int chunk = 0; chunk < chunks; chunk++)
    prepare_slab(n, a->x, a->columns, chunk, a->quantized, x + chunk * chunk_bytes, 0, shared);

  const long units = a->tiles / a->unit_tiles;
  const int first = (int)(units * share / a->groups) * a->unit_tiles,
            end = (int)(units * (share + 1) / a->groups) * a->unit_tiles;
  for (int index = first; index < end; index++) {
    tile passes[2];
    for (int pass = 0; pass < pass_count(a); pass++) {
      passes[pass] = empty_tile();
      add_chunks(&passes[pass], (tile_size){1, TILE_STRIPS}, band_at(a, index, TILE_ROWS, pass).work, x);
    }
    const band b = band_at(a, index, TILE_ROWS, 0);
    write_tiles(a, b, 0, b.work.row, passes);
  }
  if (a->rotates) finish_share(a, first * TILE_ROWS, end * TILE_ROWS);
}

KERNEL(matvec, product, PRODUCT, 1)
