// A causal convolution over the tokens of each sequence. A work-item has one column of one token.
#include <squall/unpack.cl>

// The row of the history that holds token `index` of a sequence. Like a cache, the history is in pages.
size_t history_row(const global int *pages, int sequence_pages, int sequence, int index) {
  return (size_t)pages[sequence * sequence_pages + index / PAGE_TOKENS] * PAGE_TOKENS + index % PAGE_TOKENS;
}

kernel void conv_store(const global int *places, const global int *pages, int sequence_pages, global float *history,
                       const global float *x) {
  const size_t column = get_global_id(0), token = get_global_id(1), columns = get_global_size(0);
  const size_t row = history_row(pages, sequence_pages, places[2 * token], places[2 * token + 1]);
  history[row * columns + column] = x[token * columns + column];
}

kernel void conv(const global int *places, const global int *pages, int sequence_pages, const global float *history,
                 global float *y, const global void *weight, int type, int taps) {
  const size_t column = get_global_id(0), token = get_global_id(1), columns = get_global_size(0);
  const int sequence = places[2 * token], index = places[2 * token + 1];
  float sum = 0;
  for (int tap = 0; tap < taps && tap <= index; tap++) {
    const size_t row = history_row(pages, sequence_pages, sequence, index - tap);
    sum += squall_unpack(type, weight, tap * columns + column) * history[row * columns + column];
  }
  y[token * columns + column] = sum;
}
