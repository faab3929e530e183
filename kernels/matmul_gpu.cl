// Matrix times prepared tokens, in the GPU shape. Each member keeps a tile of 8 rows by 4 tokens in registers, and the
// group stages its tokens through local memory, a few chunks at a time. Grid: (band of rows, block of tokens).
#define prepared_space local
#include "kernels/product.cl"

enum { ROW_TILES = SQ_GPU_MATMUL_ROWS / TILE_ROWS, TOKEN_TILES = SQ_GPU_MATMUL_TOKENS / SQ_TILE_TOKENS };
enum { STAGE_CHUNKS = 2, STAGE_FLOATS = SQ_GPU_MATMUL_TOKENS * STAGE_CHUNKS * SQ_CHUNK_COLUMNS };

INLINE void matmul(const product_arguments *a, local float *shared, int index, int block) {
  const int chunks = sq_chunk_count(a->columns), row_tile = MEMBER % ROW_TILES, token_tile = MEMBER / ROW_TILES;
  const int token = block * SQ_GPU_MATMUL_TOKENS + token_tile * SQ_TILE_TOKENS;
  const int chunk_words = SQ_TILE_TOKENS * sq_prepared_bytes(a->quantized) / (int)sizeof(uint4);
  const global uint4 *from =
      (const global uint4 *)a->prepared + (size_t)(token / SQ_TILE_TOKENS) * chunks * chunk_words;
  local uint4 *staged = (local uint4 *)shared + token_tile * STAGE_CHUNKS * chunk_words;

  tile passes[2] = {empty_tile(), empty_tile()};
  for (int chunk = 0; chunk < chunks; chunk += STAGE_CHUNKS) {
    const int count = token < a->rows ? smaller(STAGE_CHUNKS, chunks - chunk) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = row_tile; i < count * chunk_words; i += ROW_TILES) staged[i] = from[(size_t)chunk * chunk_words + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int pass = 0; pass < 2; pass++) {
      if (pass >= pass_count(a)) continue;
      tile_work work = band_at(a, index, SQ_GPU_MATMUL_ROWS, pass).work;
      work.row += row_tile * TILE_ROWS;
      work.first_chunk = chunk;
      work.end_chunk = chunk + count;
      add_chunks(&passes[pass], (tile_size){SQ_TILE_TOKENS, TILE_STRIPS}, work, (local uchar *)staged);
    }
  }
  const band b = band_at(a, index, SQ_GPU_MATMUL_ROWS, 0);
  write_tiles(a, b, token, b.work.row + row_tile * TILE_ROWS, passes);
}

KERNEL(matmul, product, PRODUCT, STAGE_FLOATS)
