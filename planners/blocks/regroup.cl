// from: [rows, heads * (q + k + v)], a head at a time. to: every head's q, then every k, then every v.
kernel void regroup(const global float *from, global float *to, int heads, int q, int k, int v) {
  const size_t row = get_global_id(1) * get_global_size(0);
  const int column = get_global_id(0), head = column / (q + k + v), at = column % (q + k + v);
  const int start = at < q ? 0 : at < q + k ? q : q + k, size = at < q ? q : at < q + k ? k : v;
  to[row + heads * start + head * size + at - start] = from[row + column];
}
