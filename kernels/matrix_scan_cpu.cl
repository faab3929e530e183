// Linear attention and the delta rule in the CPU shape. Grid: (tile, block of rows); a group takes the whole of each
// run that starts in its block. A column is a vector lane, and the tile stays in the first-level cache.
#include "kernels/matrix_tile.cl"

#define FOR_BOTH(v) UNROLL for (int v = 0; v < 2; v++)

// Two vectors of a tile's columns.
typedef struct {
  matrix_tile t;
  int column, count;
  global float *state;
} matrix_strip;

// The delta rule's numbers for LANES tokens.
typedef struct {
  lanes decay, strength, key_scale, query_scale;
} delta_factors;

INLINE float sum_of_products(const global float *x, const global float *y, const global float *z, int size) {
  vfloat sum = splat(0);
  for (int n = 0; n < size; n += LANES)
    sum += load_some(x + n, size - n) * load_some(y + n, size - n) * (z ? load_some(z + n, size - n) : splat(1));
  return sum_lanes(sum);
}

INLINE float inverse_length(const global float *x, int size) {
  return 1 / sqrt(sum_of_products(x, x, 0, size) + LEAST_SQUARES);
}

INLINE void find_factors(const matrix_scan_arguments *a, matrix_tile t, int row, int tokens, delta_factors *f) {
  f->decay.all = f->strength.all = splat(0);
  for (int i = 0; i < tokens; i++) {
    f->decay.lane[i] = head_step(a, t.head, row + i);
    f->strength.lane[i] = head_strength(a, t.head, row + i);
    f->key_scale.lane[i] = inverse_length(LIKE_KEY(a, keys, t, row + i), a->key_size);
    f->query_scale.lane[i] = inverse_length(LIKE_KEY(a, queries, t, row + i), a->key_size) * a->scale;
  }
  f->decay.all = decay_of(a, t.head, f->decay.all);
  f->strength.all = sigmoid_of(f->strength.all);
}

// The run's first pass, which brings the state in from memory.
INLINE void probe_first(const matrix_scan_arguments *a, matrix_strip s, int row, vfloat *found) {
  const global float *probe = LIKE_KEY(a, probes, s.t, row);
  const bool is_fresh = starts_sequence(a->places, row);
  FOR_BOTH(v) found[v] = splat(0);
  for (int n = 0; n < a->key_size; n++) FOR_BOTH(v) {
      global float *held = s.state + (size_t)n * s.t.width + (size_t)v * LANES;
      fetch_ahead((const global uchar *)held + SQ_FETCH_AHEAD_BYTES);
      if (is_fresh)
        store_some(held, splat(0), s.count - v * LANES);
      else
        found[v] += load_some(held, s.count - v * LANES) * probe[n];
    }
}

// state = decay * state + key * added - erasure * found. Then `read` is by the query, and `found` by the next probe.
INLINE void update_strip(const matrix_scan_arguments *a, int rule, matrix_strip s, int row, int next_row, float decay,
                         const vfloat *added, vfloat *found, vfloat *read) {
  const global float *key = LIKE_KEY(a, keys, s.t, row), *query = LIKE_KEY(a, queries, s.t, row),
                     *probe = LIKE_KEY(a, probes, s.t, next_row), *decays = LIKE_KEY(a, decays, s.t, row),
                     *erasure = rule == SQ_ERASES ? LIKE_KEY(a, erasures, s.t, row) : key;
  const vfloat erased[2] = {-found[0], -found[1]};
  FOR_BOTH(v) read[v] = found[v] = splat(0);
  global float *held = s.state;
  for (size_t n = 0, size = (size_t)a->key_size; n < size; n++, held += s.t.width) {
    const float kept = rule == SQ_CORRECTS ? decay : decays[n], k = key[n], q = query[n], p = probe[n];
    const float e = rule == SQ_ERASES ? erasure[n] : 0;
    FOR_BOTH(v) {
      vfloat state = load_some(held + (size_t)v * LANES, s.count - v * LANES) * kept + added[v] * k;
      if (rule == SQ_ERASES) state += erased[v] * e;
      store_some(held + (size_t)v * LANES, state, s.count - v * LANES);
      read[v] += state * q;
      found[v] += state * p;
    }
  }
}

INLINE void strip_token(const matrix_scan_arguments *a, int rule, matrix_strip s, int row, int end,
                        const delta_factors *f, int lane, vfloat *found) {
  const vfloat before[2] = {found[0], found[1]};
  const global float *values = a->values + (size_t)row * a->values_stride + s.column;
  const bool corrects = rule == SQ_CORRECTS;
  const float decay = corrects ? f->decay.lane[lane] : 0, key_scale = corrects ? f->key_scale.lane[lane] : 1;
  vfloat added[2], read[2];
  FOR_BOTH(v) {
    fetch_ahead((const global uchar *)(values + (size_t)2 * a->values_stride + (size_t)v * LANES));
    added[v] = load_some(values + (size_t)v * LANES, s.count - v * LANES);
    if (corrects) added[v] = (added[v] - found[v] * (decay * key_scale)) * (f->strength.lane[lane] * key_scale);
  }
  update_strip(a, rule, s, row, smaller(row + 1, end - 1), decay, added, found, read);

  global float *out = result_at(a, row) + s.column;
  FOR_BOTH(v) {
    if (corrects) read[v] *= f->query_scale.lane[lane];
    if (rule == SQ_DECAYS && a->reads_first) read[v] = before[v];
    store_some(out + (size_t)v * LANES, read[v], s.count - v * LANES);
  }
  if (corrects || !a->has_bonus) return;
  const float own = sum_of_products(LIKE_KEY(a, queries, s.t, row), LIKE_KEY(a, keys, s.t, row),
                                    a->bonus + s.t.key_column, a->key_size);
  FOR_BOTH(v)
  store_some(out + (size_t)a->heads * a->value_size + (size_t)v * LANES, added[v] * own, s.count - v * LANES);
}

// `whole` says that the tile has all its columns, so that the loops need no tests.
INLINE void tile_run(const matrix_scan_arguments *a, int rule, bool whole, matrix_tile t, int first, int end) {
  if (whole) t.width = SQ_MATRIX_TILE;
  global float *state = STATE_AT(a, first) + (size_t)t.column * a->key_size;
  vfloat found[SQ_MATRIX_TILE / LANES] = {splat(0)};
  delta_factors f;
  for (int row = first; row < end; row += LANES) {
    const int tokens = smaller(end - row, LANES);
    if (rule == SQ_CORRECTS) find_factors(a, t, row, tokens, &f);
    for (int i = 0; i < t.width; i += 2 * LANES) {
      const matrix_strip s = {t, t.column + i, whole ? 2 * LANES : t.width - i, state + i};
      vfloat *kept = &found[i / LANES], own[2];
      if (row == first) probe_first(a, s, row, kept);
      FOR_BOTH(v) own[v] = kept[v];
      for (int lane = 0; lane < tokens; lane++) strip_token(a, rule, s, row + lane, end, &f, lane, own);
      FOR_BOTH(v) kept[v] = own[v];
    }
  }
}

INLINE void matrix_scan(const matrix_scan_arguments *a, float *shared, int tile, int block) {
  const matrix_tile t = tile_at(a, tile);
  for (int row = block * SQ_CPU_SCAN_ROWS; row < smaller((block + 1) * SQ_CPU_SCAN_ROWS, a->rows); row++) {
    if (!starts_run(a->places, row)) continue;
    const int end = end_of_run(a->places, row, a->rows);
    if (t.width < SQ_MATRIX_TILE)
      tile_run(a, a->rule, false, t, row, end);
    else if (a->rule == SQ_CORRECTS)
      tile_run(a, SQ_CORRECTS, true, t, row, end);
    else if (a->rule == SQ_ERASES)
      tile_run(a, SQ_ERASES, true, t, row, end);
    else
      tile_run(a, SQ_DECAYS, true, t, row, end);
  }
}

KERNEL(matrix_scan, matrix_scan, MATRIX_SCAN, 1)
