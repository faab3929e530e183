// Each group writes the sum of its share of x. `partial` has a float for each of its work-items.
kernel void sum(const global float *x, uint count, local float *partial, global float *sums) {
  const uint item = get_local_id(0);
  float total = 0;
  for (size_t i = get_global_id(0); i < count; i += get_global_size(0)) total += x[i];
  partial[item] = total;

  // Fold the upper half onto the lower, which keeps the middle one when the count is odd.
  for (uint left = get_local_size(0); left > 1; left = (left + 1) / 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < left / 2) partial[item] += partial[item + (left + 1) / 2];
  }
  if (item == 0) sums[get_group_id(0)] = partial[0];
}
