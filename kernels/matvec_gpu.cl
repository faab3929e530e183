// Matrix times one token, in the GPU shape. A group takes a panel: four members side by side cover its rows with
// 16-byte loads, and each such slice of the group takes every SLICES-th chunk. The input is prepared into local memory
// a slab at a time. Grid: (panel, 1).
#define prepared_space local
#include "kernels/product.cl"

enum { STRIPS = SQ_PANEL_ROWS / LANES, SLICES = GROUP / STRIPS, SLAB_CHUNKS = GROUP };
enum { SLAB_FLOATS = SLAB_CHUNKS * (LAYOUTS >> SQ_LAYOUT_Q8 ? sizeof(sq_quantized_chunk) / 4 : SQ_CHUNK_COLUMNS) };

// The sum over all slices, for the members of the first. The others get nothing of use.
INLINE vfloat sum_slices(vfloat sums, local float *shared) {
  barrier(CLK_LOCAL_MEM_FENCE);
  STORE(local, shared + MEMBER * LANES, sums);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (MEMBER < STRIPS)
    for (int slice = 1; slice < SLICES; slice++) sums += LOAD(local, shared + (slice * STRIPS + MEMBER) * LANES);
  return sums;
}

INLINE void matvec(const product_arguments *a, local float *shared, int index, int y) {
  const int chunks = sq_chunk_count(a->columns), chunk_bytes = sq_prepared_bytes(a->quantized);
  const int slice = MEMBER / STRIPS, row = MEMBER % STRIPS * LANES;
  local uchar *x = (local uchar *)shared;
  const normalizer n = NORMALIZER(a, a->x, 0, a->columns, shared);

  tile passes[2] = {empty_tile(), empty_tile()};
  for (int slab = 0; slab < chunks; slab += SLAB_CHUNKS) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slab + MEMBER < chunks)
      prepare_chunk(n, a->x, a->columns, slab + MEMBER, a->quantized, x + MEMBER * chunk_bytes);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int pass = 0; pass < 2; pass++) {
      if (pass >= pass_count(a)) continue;
      tile_work work = band_at(a, index, SQ_PANEL_ROWS, pass).work;
      work.row += row;
      work.first_chunk = slab + slice;
      work.end_chunk = smaller(slab + SLAB_CHUNKS, chunks);
      work.chunk_step = SLICES;
      add_chunks(&passes[pass], (tile_size){1, 1}, work, x + slice * chunk_bytes);
    }
  }

  const vfloat first = sum_slices(passes[0].sums[0][0], shared);
  const vfloat second = a->gated ? sum_slices(passes[1].sums[0][0], shared) : first;
  const band b = band_at(a, index, SQ_PANEL_ROWS, 0);
  if (MEMBER < STRIPS) write_product(a, b, 0, b.work.row + row, first, second);
}

KERNEL(matvec, product, PRODUCT, SLAB_FLOATS)
