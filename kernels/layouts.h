// How weights, prepared activations and cached tokens lie in memory. Both the host and the kernels include this.
#ifndef SQ_KERNELS_LAYOUTS_H
#define SQ_KERNELS_LAYOUTS_H

#include "base/formats.h"

// A weight matrix is repacked, without loss, into panels of 16 rows. A panel is a run of chunks of 32 columns, and a
// chunk is made of lines that hold the same columns of all 16 rows. So a row is a vector lane on a CPU, neighbouring
// work-items read neighbouring words on a GPU, and nothing is ever summed across lanes. Padding is zero.
enum { SQ_PANEL_ROWS = 16, SQ_CHUNK_COLUMNS = 32, SQ_ROW_PADDING = 32, SQ_LINE_BYTES = 64 };

// A chunk of floats is 32 columns of 16 values. A quantised layout keeps the file's blocks, and has each field of a
// block for all 16 rows: so what a file has at byte i of a block starts at byte 16 * i, and a word becomes a line.
//
// Types that spread a chunk's levels over their block get them back together, as planes of 4, 2 and 1 bits, the low
// bits first. A plane of n bits is n lines, and has columns 4i to 4i + 3 in line i % n, at bit i / n * n of each byte.
#define SQ_LAYOUT_NAME(name, number, chunks, bytes, parts, minimums, rest) SQ_LAYOUT_##name,
typedef enum {
  SQ_LAYOUT_F32,
  SQ_LAYOUT_F16,
  SQ_LAYOUT_BF16,
  SQ_FORMATS(SQ_LAYOUT_NAME) SQ_LAYOUT_ROWS, // the last is not repacked: rows of floats
} sq_layout;

// The bytes of a panel for each of its chunks.
static inline int sq_chunk_bytes(int layout) {
#define SQ_CHUNK_BYTES(name, number, chunks, bytes, parts, minimums, rest)                                             \
  case SQ_LAYOUT_##name: return SQ_PANEL_ROWS * (bytes) / (chunks);
  switch (layout) {
    SQ_FORMATS(SQ_CHUNK_BYTES) // NOLINT(bugprone-branch-clone): some types are of one size
  case SQ_LAYOUT_F32: return 32 * SQ_LINE_BYTES;
  default: return 16 * SQ_LINE_BYTES;
  }
}

static inline int sq_chunk_count(int columns) { return (columns + SQ_CHUNK_COLUMNS - 1) / SQ_CHUNK_COLUMNS; }
static inline int sq_layout_is_quantized(int layout) { return layout > SQ_LAYOUT_BF16 && layout < SQ_LAYOUT_ROWS; }

// A matmul's input is prepared in chunks too: 32 floats for float weights, and this for quantised ones.
typedef struct __attribute__((aligned(16))) {
  int levels[8]; // signed bytes: value = scale * level
  float scale;
  float offsets[3]; // -8 times the sum of the values: of the first 16, of the last 16, and of all
} sq_quantized_chunk;

static inline int sq_prepared_bytes(int quantized) {
  return quantized ? (int)sizeof(sq_quantized_chunk) : SQ_CHUNK_COLUMNS * (int)sizeof(float);
}

// A prompt's prepared chunks lie as [tile of tokens][chunk][token of the tile].
// A tile has SQ_TILE_TOKENS in the CPU shape. In the GPU shape it is a group's block, and up to SQ_FEW_TOKENS tokens
// take the matrix-vector kernel.
enum { SQ_TILE_TOKENS = 4, SQ_FEW_TOKENS = 8 };

// A cache is [page][head], and each of those is its tokens' keys and then their values.
// Keys lie *across* the tokens, as a panel's rows do: [element][token], or for each quantised block the scales
// [token] and then its words [word][token]. Values, and a latent cache's keys, lie *along* a token: [token][element],
// or if quantised the levels [token][block][bytes] and then the scales [token][block].
// Attention reads whole vectors, and so up to SQ_CACHE_SLACK bytes past the last.
enum { SQ_PAGE = 16, SQ_CACHE_SLACK = 128, SQ_HEAD_LIMIT = 1024 };
enum { SQ_CACHE_F16, SQ_CACHE_F32, SQ_CACHE_Q8_0, SQ_CACHE_Q4_0 }; // as squall_cache_type

// How far ahead of its reads a CPU asks for weights. Its own prefetcher stops at each page.
enum { SQ_FETCH_AHEAD_BYTES = 1200 };

// Top-k keeps columns as floats, and this one for none.
enum { SQ_NO_COLUMN = 1 << 24 };

// How kernels divide their work. The host sizes its grids from these.
enum {
  SQ_CPU_MATVEC_ROWS = SQ_ROW_PADDING, // that one token meets at a time
  SQ_CPU_MATMUL_ROWS = 64,             // a group's rows, whose weights stay in the first-level cache a tile at a time
  SQ_CPU_MATMUL_TOKENS = 64,           // and its tokens, whose prepared input stays in the second
  SQ_CPU_ATTENTION_TOKENS = 4,         // with all the query heads that share a key head
  SQ_SCAN_TILE = 16,                   // a group's columns
  SQ_CPU_SCAN_ROWS = 32,               // in which a group looks for the starts of sequences
  SQ_MATRIX_TILE = 32,                 // a group's columns of a matrix scan
  SQ_MATRIX_KEY_LIMIT = 256,           // and the most rows
  SQ_CONVOLVE_COLUMNS = 1024,          // of a row, for one group
  SQ_ELEMENTWISE_COLUMNS = 4096        // of a row, for one group
};

#endif
