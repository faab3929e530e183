// Matrix times prepared tokens, in the GPU shape. A group takes BLOCK_ROWS rows by BLOCK_TOKENS tokens, stages both
// through local memory a little at a time, and keeps the sums in registers. A member has as many rows in the block's
// first half as in its second: in a gated product, those halves are the same rows of the two weights.
// Grid: (band of rows, block of tokens).
#include "kernels/product.cl"

enum { HALF_ROWS = BLOCK_ROWS / 2 };

INLINE band half_band(const product_arguments *a, int index, int side) {
  band b = band_at(a, index, a->gated ? HALF_ROWS : BLOCK_ROWS, a->gated ? side : 0);
  if (!a->gated) b.work.row += side * HALF_ROWS;
  return b;
}

// The weights from row `row` of the block. Rows past the matrix repeat its first, and their sums are dropped.
INLINE tile_work block_rows(const product_arguments *a, int index, int row) {
  band b = half_band(a, index, row / HALF_ROWS);
  b.work.row += row % HALF_ROWS;
  if (b.work.row >= b.rows) b.work.row = 0;
  return b.work;
}

// An empty block of a stack has none. It cannot just return: PoCL 3.1 miscompiles a branch around barriers.
INLINE int chunks_to_take(const product_arguments *a) {
  return a->stacking != SQ_NO_STACK && a->rows == 0 ? 0 : sq_chunk_count(a->columns);
}

// Finishes `count` rows from `row` of each half.
INLINE void write_halves(const product_arguments *a, int index, int token, int row, int count, vfloat first,
                         vfloat second) {
  if (token >= a->rows) return;
  const band low = half_band(a, index, 0), high = half_band(a, index, 1);
  write_product(a, low, token, low.work.row + row, count, first, second);
  if (!a->gated) write_product(a, high, token, high.work.row + row, count, second, second);
}

#if QUANTIZED_LAYOUTS
#include "kernels/matmul_gpu_bytes.cl"
#else
#include "kernels/matmul_gpu_floats.cl"
#endif

INLINE void matmul(const product_arguments *all, local float *shared, int index, int block) {
#if defined(INTEL) && !defined(EMULATE)
  // This compiler does not see that a group has one block, and would keep its expert's addresses for every lane.
  if (all->stacking != SQ_NO_STACK) block = sub_group_broadcast(block, 0);
#endif
  const product_arguments a = block_product(all, block);
  multiply_block(&a, shared, index, a.stacking == SQ_NO_STACK ? block : 0);
}

KERNEL(matmul, product, PRODUCT, SHARED_FLOATS)
