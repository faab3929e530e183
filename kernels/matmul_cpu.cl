// Matrix times prepared tokens, in the CPU shape. A tile's weights meet all the tokens of a block before the next
// tile's are read. Grid: (band of rows, block of tokens).
#include "kernels/product.cl"

INLINE void matmul(const product_arguments *all, shared_space float *shared, int index, int block) {
  const product_arguments own = block_product(all, block), *a = &own;
  if (a->stacking != SQ_NO_STACK) block = 0;
  const size_t token_bytes = (size_t)sq_chunk_count(a->columns) * sq_prepared_bytes(a->quantized);
  const int first = block * SQ_CPU_MATMUL_TOKENS, end = smaller(first + SQ_CPU_MATMUL_TOKENS, a->rows);
  const band b = band_at(a, index, SQ_CPU_MATMUL_ROWS, 0);

  for (int row = b.work.row; row < smaller(b.work.row + SQ_CPU_MATMUL_ROWS, b.rows); row += TILE_ROWS) {
    for (int token = first; token < end; token += ROW_OF_TILES * SQ_TILE_TOKENS) {
      const int count = smaller(ROW_OF_TILES, (end - token + SQ_TILE_TOKENS - 1) / SQ_TILE_TOKENS);
      tile tiles[2][ROW_OF_TILES];
      for (int pass = 0; pass < pass_count(a); pass++) {
        tile_work work = band_at(a, index, SQ_CPU_MATMUL_ROWS, pass).work;
        work.row = row;
        fill_tiles(tiles[pass], count, work, a->prepared + token * token_bytes);
      }
      for (int i = 0; i < count; i++) {
        const tile passes[2] = {tiles[0][i], tiles[pass_count(a) - 1][i]};
        write_tiles(a, b, token + i * SQ_TILE_TOKENS, row, passes);
      }
    }
  }
}

KERNEL(matmul, product, PRODUCT, 1)
