// One work-item for each cell. No heat leaves the grid: a cell at an edge is its own neighbour there.
kernel void diffuse(const global float *before, global float *after, float rate) {
  const size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
  const size_t cell = y * width + x;
  const float left = before[x > 0 ? cell - 1 : cell], right = before[x + 1 < width ? cell + 1 : cell];
  const float up = before[y > 0 ? cell - width : cell], down = before[y + 1 < height ? cell + width : cell];
  after[cell] = before[cell] + rate * (left + right + up + down - 4 * before[cell]);
}
