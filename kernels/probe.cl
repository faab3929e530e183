// Proves that a device builds and runs a dialect: one dot product, with a scale. Grid: one group.
#include "kernels/kernel.cl"

// 16 words each of levels, half scales and results, and a word of activations.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) KERNEL_ATTRIBUTES void squall_probe(global int *words) {
  if (MEMBER != 0) return;
  const vint sums = end_run(dot_levels(splat_int(0), bits_of(LOAD(global, words)), words[48]));
  STORE(global, words + 32, to_float(sums) * load_halves((global ushort *)(words + 16)));
}
