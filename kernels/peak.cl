// A device's limits: only reading, only float multiply-adds, or only 8-bit dot products. Grid: (share, 1).
#include "kernels/kernel.cl"

#define FOR_CHAINS(c) UNROLL for (int c = 0; c < SQ_PEAK_CHAINS; c++)

// Reads `count` floats, which are whole kibibytes for each member. Four streams get more from a CPU's memory than one.
INLINE vfloat read_all(const global float *data, int count) {
  vfloat sums[4] = {splat(0), splat(0), splat(0), splat(0)};
  FOR_COLUMNS(i, count / 4) {
    UNROLL for (int v = 0; v < 4; v++) sums[v] += LOAD(global, data + (size_t)v * (count / 4) + i);
  }
  return sums[0] + sums[1] + sums[2] + sums[3];
}

INLINE vfloat multiply_floats(const global float *data, int count) {
  const vfloat factor = LOAD(global, data);
  vfloat chains[SQ_PEAK_CHAINS], total = splat(0);
  FOR_CHAINS(c) chains[c] = LOAD(global, data + c);
  for (int i = 0; i < count; i++) FOR_CHAINS(c) chains[c] = chains[c] * factor + factor;
  FOR_CHAINS(c) total += chains[c];
  return total;
}

// Each result is the next product's weights, so that no compiler can take a product out of the loop.
INLINE vfloat multiply_bytes(const global float *data, int count) {
  const int activations = as_int(data[0]);
  vint chains[SQ_PEAK_CHAINS];
  vfloat total = splat(0);
  FOR_CHAINS(c) chains[c] = bits_of(LOAD(global, data + c));
  for (int i = 0; i < count; i++) FOR_CHAINS(c) chains[c] = dot_levels(chains[c], chains[c], activations);
  FOR_CHAINS(c) total += to_float(chains[c]);
  return total;
}

INLINE void peak(const peak_arguments *a, shared_space float *shared, int share, int y) {
  vfloat result;
  if (a->test == SQ_PEAK_READ)
    result = read_all(a->data + (size_t)share * a->count, a->count);
  else if (a->test == SQ_PEAK_FLOAT)
    result = multiply_floats(a->data + MEMBER, a->count);
  else
    result = multiply_bytes(a->data + MEMBER, a->count);
  a->out[share * GROUP + MEMBER] = sum_lanes(result);
}

KERNEL(peak, peak, PEAK, 1)
