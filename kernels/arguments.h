// The arguments of each kernel, as tables from which the host and the kernels both make their structs.
#ifndef SQ_KERNELS_ARGUMENTS_H
#define SQ_KERNELS_ARGUMENTS_H

// A buffer is X(element type, name). A scalar is X(type, name, when it is baked into the program):
//   FORM  always, since it chooses code
//   SIZE  when kernels are specialised
//   FREE  never, since it differs between runs of one model
// Every kernel also gets `rows`: how many rows, usually tokens, this run has. Strides count elements.

enum { SQ_NO_NORM, SQ_RMS_NORM, SQ_LAYER_NORM };
enum {
  SQ_NO_ACTIVATION,
  SQ_SILU,
  SQ_RELU_SQUARED,
  SQ_RELU,
  SQ_GELU,
  SQ_GELU_TANH,
  SQ_SIGMOID,
  SQ_TANH,
  SQ_CLAMPED_SILU,
  SQ_SOFTPLUS,
  SQ_EXP,
  SQ_RSQRT
};
enum { SQ_ACTIVATES, SQ_GATES, SQ_ADDS, SQ_MULTIPLIES, SQ_SCALES, SQ_CLAMPS, SQ_SOFT_CAPS };
// A matrix scan's rule: linear attention without probes and with them, and the delta rule.
enum { SQ_DECAYS, SQ_ERASES, SQ_CORRECTS };
// A product with a stack takes each row's choices in turn, or for a prompt, all choices sorted by expert.
enum { SQ_NO_STACK, SQ_IN_TURN, SQ_SORTED };
enum { SQ_MOST_EXPERTS = 1024, SQ_MOST_CHOICES = 64, SQ_MOST_FUSED_EXPERTS = 256 };
// How a matmul's input is prepared, by its weights: floats, levels of up to 7 bits, or whole bytes.
enum { SQ_FOR_FLOATS, SQ_FOR_LEVELS, SQ_FOR_BYTES };
enum { SQ_PEAK_READ, SQ_PEAK_FLOAT, SQ_PEAK_BYTES, SQ_PEAK_CHAINS = 12 };

// How many groups of `size` these choices can need, where no group mixes experts.
static inline int sq_most_groups(int choices, int size, int experts) {
  return choices / size + experts < choices ? choices / size + experts : choices;
}

// clang-format off

// Parts that several kernels share.
#define SQ_NORM_PART_BUFFERS(X) X(const float, norm_weight) X(const float, norm_bias)
#define SQ_NORM_PART_SCALARS(X) X(int, norm_kind, FORM) X(int, has_norm_bias, FORM) X(float, epsilon, SIZE)

#define SQ_CACHE_PART_BUFFERS(X) X(uchar, cache) X(const int, places) X(const int, pages)
#define SQ_CACHE_PART_SCALARS(X) \
  X(int, key_heads, SIZE) X(int, key_size, SIZE) X(int, value_size, SIZE) X(int, latent, SIZE) \
  X(int, key_type, FORM) X(int, value_type, FORM) \
  X(int, sequences, FREE) X(int, sequence_pages, FREE) X(int, first_page, FREE) X(int, cache_pages, FREE)

#define SQ_TURN_PART_BUFFERS(X) \
  X(const int, positions) X(const float, frequencies) X(float, turned) SQ_CACHE_PART_BUFFERS(X)
#define SQ_TURN_PART_SCALARS(X) \
  X(int, rotates, FORM) X(int, adjacent, FORM) X(int, heads, SIZE) X(int, pairs, SIZE) X(float, magnitude, FREE) \
  SQ_CACHE_PART_SCALARS(X)

#define SQ_ROUTER_PART_BUFFERS(X) \
  X(const float, logits) X(const float, choice_bias) X(const float, expert_scales) X(float, new_routes)
#define SQ_ROUTER_PART_SCALARS(X) \
  X(int, logits_stride, SIZE) X(int, candidates, SIZE) X(int, sigmoid, SIZE) X(int, has_choice_bias, SIZE) \
  X(int, expert_groups, SIZE) X(int, kept_groups, SIZE) X(int, group_best, SIZE) X(int, normalizes, SIZE) \
  X(float, route_scale, SIZE) X(int, has_expert_scales, SIZE) X(float, route_margin, SIZE)

#define SQ_ROUTES_PART_BUFFERS(X) X(const float, routes)
#define SQ_ROUTES_PART_SCALARS(X) X(int, has_routes, SIZE) X(int, routes_stride, SIZE) X(int, experts, SIZE)

#define SQ_STATE_PART_BUFFERS(X) X(float, state) X(const int, places)
#define SQ_STATE_PART_SCALARS(X) X(int, sequences, FREE) X(int, state_columns, SIZE)

#define SQ_GATHER_BUFFERS(X) X(const uchar, table) X(const int, indices) X(float, out)
#define SQ_GATHER_SCALARS(X) \
  X(int, layout, FORM) X(int, has_indices, FORM) X(int, columns, SIZE) X(int, table_stride, SIZE) \
  X(int, table_rows, FREE) X(int, first_row, FREE) X(int, piece_rows, FREE)

#define SQ_NORM_BUFFERS(X) X(const float, x) SQ_NORM_PART_BUFFERS(X) X(float, out)
#define SQ_NORM_SCALARS(X) SQ_NORM_PART_SCALARS(X) X(int, x_stride, SIZE) X(int, columns, SIZE) X(int, group, SIZE)

#define SQ_ELEMENTWISE_BUFFERS(X) X(const float, x) X(const float, other) X(float, out)
#define SQ_ELEMENTWISE_SCALARS(X) \
  X(int, operation, SIZE) X(int, activation, SIZE) X(float, number, FREE) \
  X(int, x_stride, SIZE) X(int, other_stride, SIZE) X(int, other_columns, SIZE) X(int, columns, SIZE)

#define SQ_MIX_BUFFERS(X) X(const float, x) X(const float, weights) X(const float, residual) X(float, out)
#define SQ_MIX_SCALARS(X) \
  X(int, has_residual, SIZE) X(int, x_stride, SIZE) X(int, weights_stride, SIZE) X(int, residual_stride, SIZE) \
  X(int, parts, SIZE) X(int, part_columns, SIZE) X(int, columns, SIZE)

#define SQ_JOIN_BUFFERS(X) \
  X(const float, x0) X(const float, x1) X(const float, x2) X(const float, x3) X(const float, order) X(float, out)
#define SQ_JOIN_SCALARS(X) \
  X(int, stride0, FREE) X(int, stride1, FREE) X(int, stride2, FREE) X(int, stride3, FREE) X(int, end0, FREE) \
  X(int, end1, FREE) X(int, end2, FREE) X(int, end3, FREE) X(int, has_order, FREE) X(int, columns, FREE)

#define SQ_STATISTIC_BUFFERS(X) X(const float, x) X(float, out)
#define SQ_STATISTIC_SCALARS(X) \
  X(int, x_stride, FREE) X(int, columns, FREE) X(float, mean, FREE) X(float, deviation, FREE) X(float, rms, FREE)

#define SQ_ROUTE_BUFFERS(X) SQ_ROUTER_PART_BUFFERS(X)
#define SQ_ROUTE_SCALARS(X) SQ_ROUTER_PART_SCALARS(X) X(int, choices, SIZE)

#define SQ_SORT_BUFFERS(X) SQ_ROUTES_PART_BUFFERS(X) X(int, slots) X(int, blocks)
#define SQ_SORT_SCALARS(X) \
  SQ_ROUTES_PART_SCALARS(X) X(int, choices, SIZE) X(int, tile_tokens, FREE) X(int, block_tokens, FREE)

#define SQ_ARGMAX_BUFFERS(X) X(const float, x) X(int, out)
#define SQ_ARGMAX_SCALARS(X) X(int, x_stride, SIZE) X(int, columns, SIZE)

#define SQ_TOP_BUFFERS(X) X(const float, x) X(float, out)
#define SQ_TOP_SCALARS(X) \
  X(int, merges, FORM) X(int, x_stride, FREE) X(int, columns, FREE) X(int, span, FREE) X(int, count, FREE)

#define SQ_ROPE_BUFFERS(X) X(const float, x) SQ_NORM_PART_BUFFERS(X) X(const float, values) SQ_TURN_PART_BUFFERS(X)
#define SQ_ROPE_SCALARS(X) \
  SQ_NORM_PART_SCALARS(X) X(int, stores, FORM) X(int, x_stride, SIZE) X(int, values_stride, SIZE) \
  SQ_TURN_PART_SCALARS(X)

#define SQ_ATTENTION_BUFFERS(X) \
  X(const float, queries) SQ_CACHE_PART_BUFFERS(X) X(const int, lengths) X(const float, bias) X(const float, slopes) \
  X(const float, sinks) X(float, out)
#define SQ_ATTENTION_SCALARS(X) \
  X(int, queries_stride, SIZE) X(int, sharing, SIZE) X(float, scale, SIZE) X(float, soft_cap, SIZE) \
  X(int, length_columns, SIZE) X(int, window, FREE) X(int, chunked, SIZE) X(int, has_slopes, SIZE) X(int, has_sinks, SIZE) \
  X(int, has_bias, SIZE) X(int, bias_by_distance, SIZE) X(int, bias_stride, FREE) X(int, bias_head_stride, FREE) X(int, bias_tokens, FREE) \
  X(int, group_tokens, SIZE) X(int, splits, FREE) X(int, first_part, FREE) X(int, parts, FREE) SQ_CACHE_PART_SCALARS(X)

#define SQ_MERGE_BUFFERS(X) X(const float, attended) X(float, out)
#define SQ_MERGE_SCALARS(X) X(int, heads, SIZE) X(int, value_size, SIZE) X(int, parts, FREE)

#define SQ_CONVOLVE_BUFFERS(X) \
  X(const float, x) X(const float, factor) SQ_STATE_PART_BUFFERS(X) X(const float, weight) X(const float, bias) \
  X(const float, gate) X(float, out)
#define SQ_CONVOLVE_SCALARS(X) \
  SQ_STATE_PART_SCALARS(X) X(int, has_factor, SIZE) X(int, has_bias, SIZE) X(int, activation, SIZE) \
  X(int, has_gate, SIZE) X(int, taps, SIZE) X(int, columns, SIZE) X(int, x_stride, SIZE) X(int, factor_stride, SIZE) \
  X(int, gate_stride, SIZE)

#define SQ_SCAN_BUFFERS(X) \
  X(const float, x) SQ_STATE_PART_BUFFERS(X) X(const float, steps) X(const float, step_bias) X(const float, rates) \
  X(const float, b) X(const float, c) X(const float, skip) X(const float, gate) X(float, out)
#define SQ_SCAN_SCALARS(X) \
  SQ_STATE_PART_SCALARS(X) X(int, by_column, FORM) X(int, has_step_bias, SIZE) X(int, has_skip, SIZE) \
  X(int, has_gate, SIZE) X(int, columns, SIZE) X(int, head_size, SIZE) X(int, group_columns, SIZE) X(int, span, SIZE) \
  X(int, state_size, SIZE) X(int, x_stride, SIZE) X(int, steps_stride, SIZE) X(int, b_stride, SIZE) \
  X(int, c_stride, SIZE) X(int, gate_stride, SIZE)

// The delta rule's steps come as `decays`, and its strengths as `erasures`.
#define SQ_MATRIX_SCAN_BUFFERS(X) \
  X(const float, values) SQ_STATE_PART_BUFFERS(X) X(const float, queries) X(const float, keys) X(const float, decays) \
  X(const float, probes) X(const float, erasures) X(const float, bonus) X(const float, step_bias) \
  X(const float, rates) X(float, out)
#define SQ_MATRIX_SCAN_SCALARS(X) \
  SQ_STATE_PART_SCALARS(X) X(int, rule, FORM) X(int, key_size, FORM) X(int, value_size, SIZE) X(int, heads, SIZE) \
  X(int, key_heads, SIZE) X(int, tiled, SIZE) X(int, reads_first, SIZE) X(int, has_bonus, SIZE) \
  X(int, has_step_bias, SIZE) X(float, scale, SIZE) X(int, values_stride, SIZE) X(int, queries_stride, SIZE) \
  X(int, keys_stride, SIZE) X(int, decays_stride, SIZE) X(int, probes_stride, SIZE) X(int, erasures_stride, SIZE)

#define SQ_PREPARE_BUFFERS(X) X(const float, x) SQ_NORM_PART_BUFFERS(X) X(const int, slots) X(uchar, prepared)
#define SQ_PREPARE_SCALARS(X) \
  SQ_NORM_PART_SCALARS(X) X(int, quantized, FORM) X(int, x_stride, SIZE) X(int, columns, SIZE) \
  X(int, stacking, FORM) X(int, choices, SIZE) X(int, x_step, SIZE) X(int, tile_tokens, FREE)

// The product with up to three weights; one that is absent has no rows. `gated` multiplies the first two's products.
// With a stack, steps lead from one choice or expert to the next, and a launch has `piece_experts` from `first_expert`.
#define SQ_PRODUCT_BUFFERS(X) \
  SQ_PREPARE_BUFFERS(X) X(const uchar, weights0) X(const uchar, weights1) X(const uchar, weights2) \
  X(const float, bias) X(const float, residual) X(float, out) X(float, normed) SQ_TURN_PART_BUFFERS(X) \
  SQ_ROUTER_PART_BUFFERS(X) SQ_ROUTES_PART_BUFFERS(X) X(const int, blocks)
#define SQ_PRODUCT_SCALARS(X) \
  SQ_PREPARE_SCALARS(X) X(int, layout0, FORM) X(int, layout1, FORM) X(int, layout2, FORM) \
  X(int, has_bias, FORM) X(int, activation, FORM) X(int, gated, FORM) X(int, has_residual, FORM) \
  X(int, rows0, SIZE) X(int, rows1, SIZE) X(int, rows2, SIZE) \
  X(int, residual_stride, SIZE) X(int, out_stride, SIZE) X(int, tiles, SIZE) X(int, unit_tiles, SIZE) \
  X(int, groups, FREE) X(int, keeps_norm, FORM) SQ_TURN_PART_SCALARS(X) \
  X(int, finds_routes, FORM) SQ_ROUTER_PART_SCALARS(X) SQ_ROUTES_PART_SCALARS(X) X(int, mixes, FORM) \
  X(float, mix_weight, FREE) X(int, out_step, SIZE) X(int, bias_step, SIZE) X(int, panels_bytes0, SIZE) \
  X(int, panels_bytes1, SIZE) X(int, first_expert, FREE) X(int, piece_experts, FREE)

#define SQ_PEAK_BUFFERS(X) X(const float, data) X(float, out)
#define SQ_PEAK_SCALARS(X) X(int, test, FORM) X(int, count, FREE)

// Every table, as X(name, NAME).
#define SQ_ARGUMENT_TABLES(X) \
  X(gather, GATHER) X(norm, NORM) X(elementwise, ELEMENTWISE) X(argmax, ARGMAX) X(rope, ROPE) \
  X(attention, ATTENTION) X(prepare, PREPARE) X(product, PRODUCT) X(peak, PEAK) X(merge, MERGE) X(top, TOP) \
  X(mix, MIX) X(join, JOIN) X(statistic, STATISTIC) X(route, ROUTE) X(sort, SORT) \
  X(convolve, CONVOLVE) X(scan, SCAN) X(matrix_scan, MATRIX_SCAN)

// Every kernel, as X(name, its table's name, whether each shape has a file of its own).
#define SQ_KERNELS(X) \
  X(gather, gather, 0) X(norm, norm, 0) X(elementwise, elementwise, 0) X(argmax, argmax, 0) X(rope, rope, 0) \
  X(prepare, prepare, 0) X(matvec, product, 1) X(matmul, product, 1) X(attention, attention, 1) \
  X(merge, merge, 0) X(top, top, 0) X(peak, peak, 0) X(plain_attention, attention, 0) X(mix_parts, mix, 0) \
  X(join, join, 0) X(statistic, statistic, 0) X(route, route, 0) X(sort, sort, 0) \
  X(convolve, convolve, 0) X(scan, scan, 0) X(matrix_scan, matrix_scan, 1)

// clang-format on

#endif
