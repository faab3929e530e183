// c [m, n] = a [m, k] times the transpose of b [n, k]. A group of TILE x TILE work-items makes one tile of c.
kernel void gemm(const global float *a, const global float *b, global float *c, int m, int n, int k) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE + 1]; // the spare column keeps a column of b off one memory bank
  const int x = get_local_id(0), y = get_local_id(1);
  const size_t column = get_global_id(0), row = get_global_id(1), b_row = get_group_id(0) * TILE + y;

  float sum = 0;
  for (int first = 0; first < k; first += TILE) {
    a_tile[y][x] = row < m && first + x < k ? a[row * k + first + x] : 0;
    b_tile[y][x] = b_row < n && first + x < k ? b[b_row * k + first + x] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < TILE; i++) sum += a_tile[y][i] * b_tile[x][i];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < m && column < n) c[row * n + column] = sum;
}
