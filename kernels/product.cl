// What all matmul kernels share: finding a tile among the stacked weights, and the epilogue that ends it.
#pragma once
#include "kernels/activation.cl"
#include "kernels/experts.cl"
#include "kernels/tile.cl"

// Some rows of one of the weights.
typedef struct {
  tile_work work; // all of their chunks
  int rows;       // of that weight
  int column;     // of the product, where that weight's rows start
} band;

// A gated product takes two passes over the same rows: the gate's weight, then the other.
INLINE int pass_count(const product_arguments *a) { return a->gated ? 2 : 1; }

// Band `index`, when each weight is cut into bands of `height` rows.
INLINE band band_at(const product_arguments *a, int index, int height, int pass) {
  const int bands0 = (a->rows0 + height - 1) / height, bands1 = (a->rows1 + height - 1) / height;
  const int part = a->gated ? pass : (index >= bands0) + (index >= bands0 + bands1);
  const int before = a->gated || part == 0 ? 0 : part == 1 ? bands0 : bands0 + bands1;
#define OF_PART(field) (part == 0 ? a->field##0 : part == 1 ? a->field##1 : a->field##2)
  const tile_work work = {
      OF_PART(weights), OF_PART(layout), a->columns, (index - before) * height, 0, sq_chunk_count(a->columns), 1};
  return (band){work, OF_PART(rows), (part > 0 ? a->rows0 : 0) + (part > 1 ? a->rows1 : 0)};
}

INLINE global float *result_row(const product_arguments *a, int token) {
  if (a->stacking != SQ_SORTED) return a->out + (size_t)token * a->out_stride;
  const uint slot = a->slots[token];
  return a->out + (size_t)(slot / a->choices) * a->out_stride + (size_t)(slot % a->choices) * a->out_step;
}

// Finishes a token's sums for up to `most` rows from `row` of the first pass's band. `second` counts only when gated.
INLINE void write_product(const product_arguments *a, band b, int token, int row, int most, vfloat sums,
                          vfloat second) {
  const int count = smaller(b.rows - row, most), column = b.column + row;
  if (count <= 0) return;
  if (a->has_bias) sums += load_some(a->bias + column, count);
  sums = activated(a->activation, sums);
  if (a->gated && a->has_bias) second += load_some(a->bias + a->rows0 + column, count);
  if (a->gated) sums *= gated_operand(a->activation, second);
  if (a->mixes) sums *= a->mix_weight;
  if (a->has_residual) sums += load_some(a->residual + (size_t)token * a->residual_stride + column, count);
  store_some(result_row(a, token) + column, sums, count);
}

// Finishes the passes' tiles for the tokens from `first_token`, and the rows from `row`.
INLINE void write_tiles(const product_arguments *a, band b, int first_token, int row, const tile *passes) {
  for (int t = 0; t < smaller(SQ_TILE_TOKENS, a->rows - first_token); t++)
    for (int s = 0; s < TILE_STRIPS; s++)
      write_product(a, b, first_token + t, row + s * LANES, LANES, passes[0].sums[t][s],
                    passes[pass_count(a) - 1].sums[t][s]);
}
