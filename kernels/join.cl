// Putting values side by side, and their columns in another order. Grid: (span of columns, row).
#include "kernels/kernel.cl"

INLINE void join(const join_arguments *a, shared_space float *shared, int span, int row) {
  const int first = span * SQ_ELEMENTWISE_COLUMNS, end = smaller(a->columns, first + SQ_ELEMENTWISE_COLUMNS);
  for (int i = first + MEMBER; i < end; i += GROUP) {
    const float wanted = a->has_order ? a->order[i] : (float)i;
    const int column = wanted >= 0 && wanted < (float)a->end3 ? (int)wanted : -1;
#define FROM(n, start) a->x##n[(size_t)row * a->stride##n + (column - (start))]
    a->out[(size_t)row * a->columns + i] = column < 0         ? NAN
                                           : column < a->end0 ? FROM(0, 0)
                                           : column < a->end1 ? FROM(1, a->end0)
                                           : column < a->end2 ? FROM(2, a->end1)
                                                              : FROM(3, a->end2);
  }
}

KERNEL(join, join, JOIN, 1)
