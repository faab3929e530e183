// One work-item for each element.
kernel void saxpy(float a, const global float *x, const global float *y, global float *result) {
  const size_t i = get_global_id(0);
  result[i] = a * x[i] + y[i];
}
