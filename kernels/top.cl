// The `count` largest values of a span of a row, largest first, and then their columns. A long row takes two launches:
// the second `merges` the spans' results. Grid: (span, row).
#include "kernels/kernel.cl"

typedef struct {
  float value, column;
} candidate;

INLINE bool precedes(candidate a, candidate b) {
  return a.value > b.value || (a.value == b.value && a.column < b.column);
}

// This member's best that comes after `taken`.
INLINE candidate next_best(const top_arguments *a, const global float *x, int first, int end, candidate taken) {
  candidate best = {-INFINITY, SQ_NO_COLUMN};
  for (int i = first + MEMBER; i < end; i += GROUP) {
    const int place = a->merges ? i + i / a->count * a->count : i;
    const candidate c = {x[place], a->merges ? x[place + a->count] : (float)i};
    if (precedes(taken, c) && precedes(c, best)) best = c;
  }
  return best;
}

INLINE void top(const top_arguments *a, shared_space float *shared, int span, int row) {
  const global float *x = a->x + (size_t)row * a->x_stride;
  const int first = span * a->span, end = smaller(first + a->span, a->columns);
  global float *out = a->out + ((size_t)row * ((a->columns + a->span - 1) / a->span) + span) * 2 * a->count;
  candidate own = next_best(a, x, first, end, (candidate){INFINITY, -1});
  for (int rank = 0; rank < a->count; rank++) {
    const float value = group_max(own.value, shared);
    const float column = -group_max(own.value == value ? -own.column : -(float)SQ_NO_COLUMN, shared);
    if (MEMBER == 0) out[rank] = value, out[a->count + rank] = column;
    if (own.column == column) own = next_best(a, x, first, end, own);
  }
}

KERNEL(top, top, TOP, REDUCE_FLOATS)
