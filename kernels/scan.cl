// The selective scan, and the gate after it. Grid: (tile of columns, block of rows); a group takes the whole of each
// run that starts in its block.
//
// A tile's state is [state size][columns], so a column is a vector lane and nothing is summed across lanes. It is read
// and written once for SCAN_TOKENS tokens. In the GPU shape the members share out its rows, and add up their results.
#include "kernels/activation.cl"
#include "kernels/runs.cl"

enum {
  SCAN_TOKENS = 4, // no more than LANES
  TILE_VECTORS = SQ_SCAN_TILE / LANES,
  SCAN_SLICES = GPU_SHAPE ? GROUP / TILE_VECTORS : 1,
  SCAN_FLOATS = GPU_SHAPE ? GROUP * SCAN_TOKENS * LANES : 1
};

// One vector of a tile's columns.
typedef struct {
  int column, count;
  int head, group;     // the first column of its group in b and c
  global float *state; // its rows are `width` apart
  int width;
} scan_lanes;

// Lane t has the step of token t.
INLINE vfloat head_steps(const scan_arguments *a, int head, int row, int tokens) {
  lanes steps = {splat(0)};
  UNROLL for (int t = 0; t < SCAN_TOKENS; t++) {
    if (t < tokens) steps.lane[t] = a->steps[(size_t)(row + t) * a->steps_stride + head];
  }
  return softplus_of(steps.all + (a->has_step_bias ? a->step_bias[head] : 0));
}

INLINE vfloat column_steps(const scan_arguments *a, scan_lanes s, int row) {
  return softplus_of(load_some(a->steps + (size_t)row * a->steps_stride + s.column, s.count) +
                     load_some(a->step_bias + s.column, a->has_step_bias ? s.count : 0));
}

// Takes this member's rows of the state through some tokens, and gives what each token reads from them.
INLINE void scan_tokens(const scan_arguments *a, scan_lanes s, int row, int tokens, bool by_column, vfloat *sums) {
  vfloat inputs[SCAN_TOKENS], fades[SCAN_TOKENS]; // by column the steps, and otherwise the decays
  const vfloat steps = by_column ? splat(0) : head_steps(a, s.head, row, tokens);
  const vfloat decays = by_column ? splat(0) : vexp(steps * a->rates[s.head]);
  UNROLL for (int t = 0; t < SCAN_TOKENS; t++) {
    if (t >= tokens) continue;
    const vfloat step = by_column ? column_steps(a, s, row + t) : splat(lane_of(steps, t));
    inputs[t] = step * load_some(a->x + (size_t)(row + t) * a->x_stride + s.column, s.count);
    fades[t] = by_column ? step : splat(lane_of(decays, t));
    sums[t] = splat(0);
  }
  const global float *b = a->b + (size_t)row * a->b_stride + s.group, *c = a->c + (size_t)row * a->c_stride + s.group;
  const size_t b_stride = a->b_stride, c_stride = a->c_stride, size = a->state_size;
  for (size_t n = MEMBER / TILE_VECTORS; n < size; n += SCAN_SLICES) {
    global float *held = s.state + n * s.width;
    if (tokens == 1) fetch_ahead((const global uchar *)held + SQ_FETCH_AHEAD_BYTES);
    const vfloat rates = load_some(a->rates + n * a->columns + s.column, by_column ? s.count : 0);
    vfloat state = load_some(held, s.count);
    UNROLL for (int t = 0; t < SCAN_TOKENS; t++) {
      if (t >= tokens) continue;
      state = state * (by_column ? vexp(fades[t] * rates) : fades[t]) + inputs[t] * b[t * b_stride + n];
      sums[t] += state * c[t * c_stride + n];
    }
    store_some(held, state, s.count);
  }
}

INLINE void finish_token(const scan_arguments *a, scan_lanes s, int row, vfloat sum) {
  if (a->has_skip)
    sum += (a->by_column ? load_some(a->skip + s.column, s.count) : splat(a->skip[s.head])) *
           load_some(a->x + (size_t)row * a->x_stride + s.column, s.count);
  if (a->has_gate) sum *= activated(SQ_SILU, load_some(a->gate + (size_t)row * a->gate_stride + s.column, s.count));
  store_some(a->out + (size_t)row * a->columns + s.column, sum, s.count);
}

INLINE void scan_block(const scan_arguments *a, shared_space float *shared, scan_lanes s, int row, int tokens,
                       bool by_column) {
  vfloat sums[SCAN_TOKENS];
  scan_tokens(a, s, row, tokens, by_column, sums);
#if GPU_SHAPE
  UNROLL for (int t = 0; t < SCAN_TOKENS; t++) {
    if (t < tokens) STORE(local, shared + (t * GROUP + MEMBER) * LANES, sums[t]);
  }
  meet();
  const int token = MEMBER / TILE_VECTORS;
  if (token < tokens) {
    vfloat sum = splat(0);
    for (int i = MEMBER % TILE_VECTORS; i < GROUP; i += TILE_VECTORS)
      sum += LOAD(local, shared + (token * GROUP + i) * LANES);
    finish_token(a, s, row + token, sum);
  }
  meet();
#else
  UNROLL for (int t = 0; t < SCAN_TOKENS; t++) {
    if (t < tokens) finish_token(a, s, row + t, sums[t]);
  }
#endif
}

#if GPU_SHAPE
INLINE void scan_run(const scan_arguments *a, local float *shared, scan_lanes s, int row, int end) {
  for (; row < end; row += SCAN_TOKENS) scan_block(a, shared, s, row, smaller(end - row, SCAN_TOKENS), a->by_column);
}
#else
// Each usual case gets a loop with no tests in it.
INLINE void scan_whole_vectors(const scan_arguments *a, scan_lanes s, int row, int end, bool by_column) {
  s.count = LANES;
  for (; row + SCAN_TOKENS <= end; row += SCAN_TOKENS) scan_block(a, 0, s, row, SCAN_TOKENS, by_column);
  for (; row < end; row++) scan_block(a, 0, s, row, 1, by_column);
}

INLINE void scan_run(const scan_arguments *a, float *shared, scan_lanes s, int row, int end) {
  if (s.count < LANES)
    for (; row < end; row++) scan_block(a, shared, s, row, 1, a->by_column);
  else if (a->by_column)
    scan_whole_vectors(a, s, row, end, true);
  else
    scan_whole_vectors(a, s, row, end, false);
}
#endif

INLINE void scan(const scan_arguments *a, shared_space float *shared, int tile, int block) {
  const int tiles = (a->span + SQ_SCAN_TILE - 1) / SQ_SCAN_TILE, offset = tile % tiles * SQ_SCAN_TILE;
  const int first = tile / tiles * a->span + offset, width = smaller(a->span - offset, SQ_SCAN_TILE);
  const int block_rows = GPU_SHAPE ? 1 : SQ_CPU_SCAN_ROWS;
  for (int row = block * block_rows; row < smaller((block + 1) * block_rows, a->rows); row++) {
    // Barriers lie ahead, so a row that starts no run gets an empty one.
    const int end = starts_run(a->places, row) ? end_of_run(a->places, row, a->rows) : row;
    const int cleared = end > row && starts_sequence(a->places, row) ? a->state_size : 0;
    for (int vector = 0; vector < (GPU_SHAPE ? 1 : end > row ? (width + LANES - 1) / LANES : 0); vector++) {
      const int lane = (MEMBER % TILE_VECTORS + vector) * LANES;
      const scan_lanes s = {first + lane,
                            width - lane,
                            first / a->head_size,
                            first / a->group_columns * a->state_size,
                            STATE_AT(a, row) + (size_t)first * a->state_size + lane,
                            width};
      for (int n = MEMBER / TILE_VECTORS; n < cleared; n += SCAN_SLICES)
        store_some(s.state + (size_t)n * width, splat(0), s.count);
      scan_run(a, shared, s, row, end);
    }
  }
}

KERNEL(scan, scan, SCAN, SCAN_FLOATS)
