// Matrix times one token, in the CPU shape: each work-item prepares its own copy of the input, which costs less than
// a launch, and streams through a share of the weights. Grid: (share, 1).
#include "kernels/heads.cl"
#include "kernels/product.cl"

// With rope, a share is whole heads, and it finishes them from the product's columns [first, end).
INLINE void finish_share(const product_arguments *a, int first, int end) {
  const int turning = a->heads * a->key_size;
  const rope_arguments heads = {SQ_TURN_PART_BUFFERS(SAME_BUFFER) SQ_TURN_PART_SCALARS(SAME_SCALAR).x = a->out,
                                .norm_weight = a->out, .norm_bias = a->out, .values = a->out + turning, .stores = true};
  finish_heads(&heads, 0, 0, first / a->key_size, smaller(end, turning) / a->key_size);
  store_values(&heads, 0, larger(first - turning, 0) / a->value_size, (end - turning) / a->value_size);
}

INLINE void prepare_input(const product_arguments *a, global uchar *x, shared_space float *shared) {
  const normalizer n = NORMALIZER(a, a->x, 0, a->columns, shared);
  for (int chunk = 0; chunk < sq_chunk_count(a->columns); chunk++, x += sq_prepared_bytes(a->quantized))
    prepare_slab(n, a->x, a->columns, chunk, a->quantized, x, 0, shared);
}

INLINE void multiply_tiles(const product_arguments *a, const global uchar *x, int first, int end) {
  for (int index = first; index < end; index++) {
    tile tiles[2][TOKEN_TILES];
    for (int pass = 0; pass < pass_count(a); pass++)
      fill_token_tiles(tiles[pass], band_at(a, index, SQ_CPU_MATVEC_ROWS, pass).work, x);
    const band b = band_at(a, index, SQ_CPU_MATVEC_ROWS, 0);
    for (int i = 0; i < TOKEN_TILES; i++)
      for (int s = 0; s < TILE_STRIPS; s++)
        write_product(a, b, 0, b.work.row + i * TILE_ROWS + s * LANES, LANES, tiles[0][i].sums[0][s],
                      tiles[pass_count(a) - 1][i].sums[0][s]);
  }
}

// With a stack, the choices' tiles are shared out as one run. In a mix, a share is the same tiles of every choice.
INLINE void matvec(const product_arguments *a, shared_space float *shared, int share, int y) {
  global uchar *x = a->prepared + (size_t)share * sq_chunk_count(a->columns) * sq_prepared_bytes(a->quantized);
  const long units = (long)(a->mixes ? 1 : a->choices) * a->tiles / a->unit_tiles;
  const int first = (int)(units * share / a->groups) * a->unit_tiles,
            end = (int)(units * (share + 1) / a->groups) * a->unit_tiles;
  const int first_choice = first / a->tiles, end_choice = a->mixes ? a->choices : (end - 1) / a->tiles + 1;
  for (int choice = first_choice; choice < end_choice; choice++) {
    const product_arguments b = choice_product(a, 0, choice, a->stacking == SQ_NO_STACK ? 0 : EXPERT_OF(a, 0, choice));
    if (choice == first_choice || a->x_step) prepare_input(&b, x, shared);
    const int before = a->mixes ? 0 : choice * a->tiles;
    if (b.rows > 0) multiply_tiles(&b, x, larger(first - before, 0), smaller(end - before, a->tiles));
  }
  if (a->rotates) finish_share(a, first * SQ_CPU_MATVEC_ROWS, end * SQ_CPU_MATVEC_ROWS);
}

KERNEL(matvec, product, PRODUCT, 1)
