// One work-item for each sample of each channel. The average is state, and later tasks read the copy.
kernel void smooth(const global float *signal, float decay, global float *average, global float *smoothed) {
  const size_t i = get_global_id(0);
  smoothed[i] = average[i] = decay * average[i] + (1 - decay) * signal[i];
}
