// The arguments of each kernel, as tables from which the host and the kernels both make their structs.
#ifndef SQ_KERNELS_ARGUMENTS_H
#define SQ_KERNELS_ARGUMENTS_H

// A buffer is X(element type, name). A scalar is X(type, name, when it is baked into the program):
//   FORM  always, since it chooses code
//   SIZE  when kernels are specialised
//   FREE  never, since it differs between runs of one model
// Every kernel also gets `rows`: how many rows, usually tokens, this run has. Strides count elements.

enum { SQ_NO_NORM, SQ_RMS_NORM, SQ_LAYER_NORM };
enum { SQ_NO_ACTIVATION, SQ_SILU, SQ_RELU_SQUARED };
enum { SQ_PEAK_READ, SQ_PEAK_FLOAT, SQ_PEAK_BYTES, SQ_PEAK_CHAINS = 12 };

// clang-format off

// Parts that several kernels share.
#define SQ_NORM_PART_BUFFERS(X) X(const float, norm_weight) X(const float, norm_bias)
#define SQ_NORM_PART_SCALARS(X) X(int, norm_kind, FORM) X(int, has_norm_bias, FORM) X(float, epsilon, SIZE)

#define SQ_CACHE_PART_BUFFERS(X) X(ushort, cache) X(const int, places) X(const int, pages)
#define SQ_CACHE_PART_SCALARS(X) \
  X(int, key_heads, SIZE) X(int, key_size, SIZE) X(int, value_size, SIZE) \
  X(int, sequences, FREE) X(int, sequence_pages, FREE) X(int, first_page, FREE) X(int, cache_pages, FREE)

#define SQ_TURN_PART_BUFFERS(X) \
  X(const int, positions) X(const float, frequencies) X(float, turned) SQ_CACHE_PART_BUFFERS(X)
#define SQ_TURN_PART_SCALARS(X) \
  X(int, rotates, FORM) X(int, adjacent, FORM) X(int, heads, SIZE) X(int, pairs, SIZE) X(float, magnitude, FREE) \
  SQ_CACHE_PART_SCALARS(X)

#define SQ_GATHER_BUFFERS(X) X(const uchar, table) X(const int, indices) X(float, out)
#define SQ_GATHER_SCALARS(X) \
  X(int, layout, FORM) X(int, has_indices, FORM) X(int, columns, SIZE) X(int, table_stride, SIZE) \
  X(int, table_rows, FREE) X(int, first_row, FREE) X(int, piece_rows, FREE)

#define SQ_NORM_BUFFERS(X) X(const float, x) SQ_NORM_PART_BUFFERS(X) X(float, out)
#define SQ_NORM_SCALARS(X) SQ_NORM_PART_SCALARS(X) X(int, x_stride, SIZE) X(int, columns, SIZE) X(int, group, SIZE)

#define SQ_ELEMENTWISE_BUFFERS(X) X(const float, x) X(const float, other) X(float, out)
#define SQ_ELEMENTWISE_SCALARS(X) \
  X(int, activation, FORM) X(int, adds, FORM) X(int, multiplies, FORM) \
  X(int, x_stride, SIZE) X(int, other_stride, SIZE) X(int, columns, SIZE)

#define SQ_ARGMAX_BUFFERS(X) X(const float, x) X(int, out)
#define SQ_ARGMAX_SCALARS(X) X(int, x_stride, SIZE) X(int, columns, SIZE)

#define SQ_TOP_BUFFERS(X) X(const float, x) X(float, out)
#define SQ_TOP_SCALARS(X) \
  X(int, merges, FORM) X(int, x_stride, FREE) X(int, columns, FREE) X(int, span, FREE) X(int, count, FREE)

#define SQ_ROPE_BUFFERS(X) X(const float, x) SQ_NORM_PART_BUFFERS(X) X(const float, values) SQ_TURN_PART_BUFFERS(X)
#define SQ_ROPE_SCALARS(X) \
  SQ_NORM_PART_SCALARS(X) X(int, stores, FORM) X(int, x_stride, SIZE) X(int, values_stride, SIZE) \
  SQ_TURN_PART_SCALARS(X)

#define SQ_ATTENTION_BUFFERS(X) X(const float, queries) SQ_CACHE_PART_BUFFERS(X) X(float, out)
#define SQ_ATTENTION_SCALARS(X) \
  X(int, queries_stride, SIZE) X(int, sharing, SIZE) X(float, scale, SIZE) X(int, window, FREE) \
  X(int, group_tokens, SIZE) X(int, splits, FREE) X(int, first_part, FREE) X(int, parts, FREE) SQ_CACHE_PART_SCALARS(X)

#define SQ_MERGE_BUFFERS(X) X(const float, attended) X(float, out)
#define SQ_MERGE_SCALARS(X) X(int, heads, SIZE) X(int, value_size, SIZE) X(int, parts, FREE)

#define SQ_PREPARE_BUFFERS(X) X(const float, x) SQ_NORM_PART_BUFFERS(X) X(uchar, prepared)
#define SQ_PREPARE_SCALARS(X) \
  SQ_NORM_PART_SCALARS(X) X(int, quantized, FORM) X(int, x_stride, SIZE) X(int, columns, SIZE) \
  X(int, tile_tokens, FREE)

// The product with up to three weights; one that is absent has no rows. `gated` multiplies the first two's products.
#define SQ_PRODUCT_BUFFERS(X) \
  SQ_PREPARE_BUFFERS(X) X(const uchar, weights0) X(const uchar, weights1) X(const uchar, weights2) \
  X(const float, bias) X(const float, residual) X(float, out) SQ_TURN_PART_BUFFERS(X)
#define SQ_PRODUCT_SCALARS(X) \
  SQ_PREPARE_SCALARS(X) X(int, layout0, FORM) X(int, layout1, FORM) X(int, layout2, FORM) \
  X(int, has_bias, FORM) X(int, activation, FORM) X(int, gated, FORM) X(int, has_residual, FORM) \
  X(int, rows0, SIZE) X(int, rows1, SIZE) X(int, rows2, SIZE) \
  X(int, residual_stride, SIZE) X(int, out_stride, SIZE) X(int, tiles, SIZE) X(int, unit_tiles, SIZE) \
  X(int, groups, FREE) SQ_TURN_PART_SCALARS(X)

#define SQ_PEAK_BUFFERS(X) X(const float, data) X(float, out)
#define SQ_PEAK_SCALARS(X) X(int, test, FORM) X(int, count, FREE)

// Every table, as X(name, NAME).
#define SQ_ARGUMENT_TABLES(X) \
  X(gather, GATHER) X(norm, NORM) X(elementwise, ELEMENTWISE) X(argmax, ARGMAX) X(rope, ROPE) \
  X(attention, ATTENTION) X(prepare, PREPARE) X(product, PRODUCT) X(peak, PEAK) X(merge, MERGE) X(top, TOP)

// Every kernel, as X(name, its table's name, whether each shape has a file of its own).
#define SQ_KERNELS(X) \
  X(gather, gather, 0) X(norm, norm, 0) X(elementwise, elementwise, 0) X(argmax, argmax, 0) X(rope, rope, 0) \
  X(prepare, prepare, 0) X(matvec, product, 1) X(matmul, product, 1) X(attention, attention, 1) \
  X(merge, merge, 0) X(top, top, 0) X(peak, peak, 0)

// clang-format on

#endif
