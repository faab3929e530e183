// What both shapes of the matrix scan share. A head's state is tiles of up to SQ_MATRIX_TILE columns, each
// [key size][its columns]. Columns never meet, so a group takes one tile through the whole of a run.
//
// Every rule starts by reading the state with a *probe*: the key in the delta rule, or the query where that reads
// first. The pass that updates the state also reads it with the next token's probe, so a token takes one pass.
#pragma once
#include "kernels/activation.cl"
#include "kernels/runs.cl"

#define LEAST_SQUARES 1e-6F // is added to those of a query or a key in the delta rule

typedef struct {
  int head, key_column; // the first of its queries and keys
  int column, width;    // of the values
} matrix_tile;

INLINE matrix_tile tile_at(const matrix_scan_arguments *a, int tile) {
  const int tiles = (a->value_size + SQ_MATRIX_TILE - 1) / SQ_MATRIX_TILE;
  const int head = tile / tiles, offset = tile % tiles * SQ_MATRIX_TILE;
  const int key_head = a->tiled ? head % a->key_heads : head / (a->heads / a->key_heads);
  return (matrix_tile){head, key_head * a->key_size, head * a->value_size + offset,
                       smaller(a->value_size - offset, SQ_MATRIX_TILE)};
}

// A token's key, or another operand like it, for the head of tile `t`.
#define LIKE_KEY(a, operand, t, row) ((a)->operand + (size_t)(row) * (a)->operand##_stride + (t).key_column)

INLINE float head_step(const matrix_scan_arguments *a, int head, int row) {
  return a->decays[(size_t)row * a->decays_stride + head] + (a->has_step_bias ? a->step_bias[head] : 0);
}

INLINE float head_strength(const matrix_scan_arguments *a, int head, int row) {
  return a->erasures[(size_t)row * a->erasures_stride + head];
}

INLINE vfloat decay_of(const matrix_scan_arguments *a, int head, vfloat steps) {
  return vexp(softplus_of(steps) * a->rates[head]);
}

INLINE global float *result_at(const matrix_scan_arguments *a, int row) {
  return a->out + (size_t)row * a->heads * a->value_size * (a->has_bonus ? 2 : 1);
}
