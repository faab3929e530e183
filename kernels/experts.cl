// Products with a stack of matrices. Each is turned into a plain product with one expert, which the usual kernels do.
#pragma once
#include "kernels/kernel.cl"

// Some slots of one expert.
typedef struct {
  int expert, first_slot, tokens;
} expert_block;

INLINE int expert_numbered(float number, int experts) {
  return number > 0 ? (number < (float)experts ? (int)number : experts - 1) : 0;
}

#define ROUTES_OF(a, row) ((a)->routes + (size_t)(row) * (a)->routes_stride)
#define EXPERT_OF(a, row, choice)                                                                                      \
  ((a)->has_routes ? expert_numbered(ROUTES_OF(a, row)[(a)->choices + (choice)], (a)->experts) : (choice))

// It has no rows if the expert is in another buffer.
INLINE void take_expert(product_arguments *b, int expert) {
  const size_t before =
      (size_t)within(expert - b->first_expert, b->piece_experts) * ((b->rows0 + SQ_ROW_PADDING - 1) / SQ_ROW_PADDING);
  if ((uint)(expert - b->first_expert) >= (uint)b->piece_experts) b->rows = 0;
  b->weights0 += before * b->panels_bytes0;
  b->weights1 += before * b->panels_bytes1;
  b->bias += (size_t)expert * b->bias_step;
}

// One choice of one row. In a mix, each choice after the first adds to the result so far.
INLINE product_arguments choice_product(const product_arguments *a, int row, int choice, int expert) {
  product_arguments b = *a;
  if (a->stacking == SQ_NO_STACK) return b;
  b.rows = 1;
  take_expert(&b, expert);
  b.x += (size_t)row * a->x_stride + (size_t)choice * a->x_step;
  b.out += (size_t)row * a->out_stride + (size_t)choice * a->out_step;
  b.residual += (size_t)row * a->residual_stride;
  if (a->mixes) b.mix_weight = ROUTES_OF(a, row)[choice];
  if (a->mixes && choice > 0) b.has_residual = true, b.residual = b.out;
  return b;
}

// One block of sorted choices, as block 0 of a product of its own.
INLINE product_arguments block_product(const product_arguments *a, int block) {
  product_arguments b = *a;
  if (a->stacking == SQ_NO_STACK) return b;
  const expert_block own = ((const global expert_block *)a->blocks)[block];
  b.rows = own.tokens;
  take_expert(&b, own.expert);
  b.slots += own.first_slot;
  b.prepared += (size_t)own.first_slot * sq_chunk_count(a->columns) * sq_prepared_bytes(a->quantized);
  return b;
}
