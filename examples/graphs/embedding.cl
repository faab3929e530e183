// A kernel gets a weight in its file's own blocks. TYPE is their type, such as SQUALL_Q6_K.
#include <squall/unpack.cl>

// One work-item for each column of each token.
kernel void look_up(const global uchar *table, const global int *ids, global float *rows) {
  const size_t column = get_global_id(0), token = get_global_id(1), width = get_global_size(0);
  rows[token * width + column] = squall_unpack(TYPE, table, ids[token] * width + column);
}
