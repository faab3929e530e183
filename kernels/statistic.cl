// A row's mean, standard deviation and root mean square, in one weighted sum. Grid: (1, row).
#include "kernels/normalize.cl"

INLINE void statistic(const statistic_arguments *a, shared_space float *shared, int x, int row) {
  const normalizer n = measure((normalizer){SQ_LAYER_NORM}, a->x + (size_t)row * a->x_stride, a->columns, 0, shared);
  const float deviation = 1 / n.scale;
  if (MEMBER == 0)
    a->out[row] = a->mean * n.mean + a->deviation * deviation + a->rms * sqrt(deviation * deviation + n.mean * n.mean);
}

KERNEL(statistic, statistic, STATISTIC, REDUCE_FLOATS)
