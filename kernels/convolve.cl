// Causal convolution of each column, with the product before it and the activation and product after it.
// Grid: (span of columns, row). The group of a run's first row also takes the other rows that reach into the state.
#include "kernels/activation.cl"
#include "kernels/runs.cl"

// One vector of columns of a run.
typedef struct {
  int column, count, first_row;
  global float *state; // [taps - 1, columns], oldest first
  bool is_fresh;
} run_columns;

// A row before the first is in the state.
INLINE vfloat run_input(const convolve_arguments *a, run_columns s, int row) {
  if (row < s.first_row)
    return load_some(s.state + (size_t)(row - s.first_row + a->taps - 1) * a->columns, s.is_fresh ? 0 : s.count);
  const vfloat x = load_some(a->x + (size_t)row * a->x_stride + s.column, s.count);
  if (!a->has_factor) return x;
  return x * load_some(a->factor + (size_t)row * a->factor_stride + s.column, s.count);
}

INLINE void convolve_row(const convolve_arguments *a, run_columns s, int row) {
  vfloat sum = load_some(a->bias + s.column, a->has_bias ? s.count : 0);
  for (int tap = 0; tap < a->taps; tap++)
    sum += load_some(a->weight + (size_t)tap * a->columns + s.column, s.count) *
           run_input(a, s, row - (a->taps - 1) + tap);
  if (a->activation == SQ_SILU) sum = activated(SQ_SILU, sum);
  if (a->has_gate) sum *= load_some(a->gate + (size_t)row * a->gate_stride + s.column, s.count);
  store_some(a->out + (size_t)row * a->columns + s.column, sum, s.count);
}

INLINE void convolve(const convolve_arguments *a, shared_space float *shared, int span, int row) {
  const int kept = a->taps - 1;
  const bool is_first = starts_run(a->places, row);
  if (!is_first && (row < kept || sequence_at(a->places, row - kept) != sequence_at(a->places, row))) return;
  const int end = is_first ? end_of_run(a->places, row, a->rows) : row + 1;
  const int first = span * SQ_CONVOLVE_COLUMNS, count = smaller(a->columns - first, SQ_CONVOLVE_COLUMNS);
  FOR_COLUMNS(i, count) {
    const run_columns s = {first + i, count - i, is_first ? row : 0, STATE_AT(a, row) + first + i,
                           starts_sequence(a->places, row)};
    for (int r = row; r < smaller(row + kept, end); r++) convolve_row(a, s, r);
    for (int j = 0; j < (is_first ? kept : 0); j++)
      store_some(s.state + (size_t)j * a->columns, run_input(a, s, end - kept + j), s.count);
  }
}

KERNEL(convolve, convolve, CONVOLVE, 1)
