// Linear attention and the delta rule in the GPU shape. Grid: (tile, row); the group of a run's first row takes all of
// it. The tile stays in registers: a member has one column, and of that every SLICES-th vector of rows. So a token
// takes one barrier, at which the members of a column add up their sums.
#include "kernels/matrix_tile.cl"

enum { SLICES = GROUP / SQ_MATRIX_TILE, MOST_VECTORS = SQ_MATRIX_KEY_LIMIT / LANES / SLICES };

#define LANE (MEMBER % SQ_MATRIX_TILE)
#define SLICE (MEMBER / SQ_MATRIX_TILE)
#define FOR_OWN(a, i) UNROLL for (int i = 0; i < MOST_VECTORS; i++) if (i * SLICES * LANES < (a)->key_size)

INLINE int first_key(int i) { return (i * SLICES + SLICE) * LANES; }

INLINE int keys_left(const matrix_scan_arguments *a, int i) {
  return (i + 1) * SLICES * LANES <= a->key_size ? LANES : a->key_size - first_key(i);
}

INLINE vfloat own_part(const matrix_scan_arguments *a, const global float *from, int i) {
  return load_some(from + first_key(i), keys_left(a, i));
}

// Two buffers take turns, so that no second barrier has to keep a member from writing too soon.
INLINE vfloat column_total(local float *shared, int turn, vfloat sums) {
  local float *all = shared + (turn & 1) * GROUP * LANES;
  STORE(local, all + MEMBER * LANES, sums);
  meet();
  vfloat total = splat(0);
  UNROLL for (int slice = 0; slice < SLICES; slice++) total +=
      LOAD(local, all + (slice * SQ_MATRIX_TILE + LANE) * LANES);
  return total;
}

// The sums that a column's members add up are, in order: the state read by the query; read by the next probe; the
// query's squares, or the bonus; and the next probe's squares. `total` has those of the token before.
INLINE vfloat update_column(const matrix_scan_arguments *a, matrix_tile t, int row, int next_row, float value,
                            vfloat total, vfloat *state) {
  float decay = 0;
  if (a->rule == SQ_CORRECTS) {
    const float key_scale = 1 / sqrt(total.w + LEAST_SQUARES);
    decay = decay_of(a, t.head, splat(head_step(a, t.head, row))).x;
    value = (value - total.y * decay * key_scale) * key_scale * sigmoid_of(splat(head_strength(a, t.head, row))).x;
  }
  vfloat read = splat(0), found = splat(0), own = splat(0), squares = splat(0);
  FOR_OWN(a, i) {
    const vfloat key = own_part(a, LIKE_KEY(a, keys, t, row), i), query = own_part(a, LIKE_KEY(a, queries, t, row), i);
    const vfloat probe = own_part(a, LIKE_KEY(a, probes, t, next_row), i);
    state[i] *= a->rule == SQ_CORRECTS ? splat(decay) : own_part(a, LIKE_KEY(a, decays, t, row), i);
    state[i] += key * value;
    if (a->rule == SQ_ERASES) state[i] -= own_part(a, LIKE_KEY(a, erasures, t, row), i) * total.y;
    read += state[i] * query;
    found += state[i] * probe;
    if (a->rule == SQ_CORRECTS) own += query * query, squares += probe * probe;
    if (a->has_bonus) own += query * key * own_part(a, a->bonus + t.key_column, i);
  }
  return (vfloat)(sum_lanes(read), sum_lanes(found), sum_lanes(own), sum_lanes(squares));
}

INLINE void matrix_scan(const matrix_scan_arguments *a, local float *shared, int tile, int first) {
  const matrix_tile t = tile_at(a, tile);
  // Barriers lie ahead, so a row that starts no run gets an empty one.
  const int end = starts_run(a->places, first) ? end_of_run(a->places, first, a->rows) : first;
  const bool has_column = end > first && LANE < t.width, loads = has_column && !starts_sequence(a->places, first);
  global float *held = STATE_AT(a, first) + (size_t)t.column * a->key_size + LANE;

  vfloat state[MOST_VECTORS], found = splat(0), squares = splat(0);
  FOR_OWN(a, i) {
    lanes some = {splat(0)};
    UNROLL for (int k = 0; k < LANES; k++) {
      if (loads && k < keys_left(a, i)) some.lane[k] = held[(first_key(i) + k) * t.width];
    }
    const vfloat probe = has_column ? own_part(a, LIKE_KEY(a, probes, t, first), i) : splat(0);
    state[i] = some.all;
    found += some.all * probe, squares += probe * probe;
  }
  vfloat total = column_total(shared, first - 1, (vfloat)(0, sum_lanes(found), 0, sum_lanes(squares)));

  for (int row = first; row < end; row++) {
    const float value = has_column ? a->values[(size_t)row * a->values_stride + t.column + LANE] : 0, before = total.y;
    total = column_total(shared, row, update_column(a, t, row, smaller(row + 1, end - 1), value, total, state));
    global float *out = result_at(a, row) + t.column + LANE;
    const float scale = a->rule == SQ_CORRECTS ? a->scale / sqrt(total.z + LEAST_SQUARES) : 1;
    if (has_column && SLICE == 0) *out = a->reads_first ? before : total.x * scale;
    if (has_column && SLICE == 0 && a->has_bonus) out[a->heads * a->value_size] = value * total.z;
  }

  FOR_OWN(a, i) UNROLL for (int k = 0; k < LANES; k++) {
    if (has_column && k < keys_left(a, i)) held[(first_key(i) + k) * t.width] = lane_of(state[i], k);
  }
}

KERNEL(matrix_scan, matrix_scan, MATRIX_SCAN, 2 * GROUP * LANES)
