// Flash attention in the GPU shape. A group takes QUERIES queries that share a key head, of one token or of several,
// through blocks of cached tokens, and reads each key and value once for them all. In a block each member scores one
// key; then the members share out the softmax; then each sums four columns of the values for a slice of the block.
// Grid: (split of the cache, span of value columns, heads that share, key head; a few tokens).
#include "kernels/scores.cl"

enum { QUERIES = BLOCK_TOKENS, QUERY_FLOATS = BLOCK_ROWS, SPAN_COLUMNS = GROUP * LANES };

#define FOR_QUERIES(q) UNROLL for (int q = 0; q < QUERIES; q++)

typedef struct __attribute__((aligned(16))) {
  float queries[QUERY_FLOATS][QUERIES];
  float weights[GROUP * (QUERIES > LANES ? QUERIES : LANES)]; // [key][query]; at the end, each member's vector of sums
  float parts[GROUP];                                         // each member's share of a query's peak, or of its total
  float fades[QUERIES];                                       // what the latest peak makes of earlier sums
  token_range seen[QUERIES];
} workplace;

// What a member keeps. For the softmax, it works on query MEMBER % QUERIES.
typedef struct {
  float largest, total;
  int column, slice, slices; // of the values
  vfloat sums[QUERIES];
} flash;

// Query q of a group is head q % heads from `first_head`, of token q / heads from `first_token`. Others are idle.
typedef struct {
  int key_head, first_head, heads, first_token, tokens, span, split;
} work;

INLINE bool is_busy(const attention_arguments *a, work k, int q) {
  return q / k.heads < k.tokens && k.first_head + q % k.heads < a->sharing;
}
INLINE int head_of(const attention_arguments *a, work k, int q) {
  return k.key_head * a->sharing + k.first_head + q % k.heads;
}

INLINE void multiply_key(const local workplace *w, cached_row key, float *scores) {
  int i = 0;
  for (; !key.across && key.size % LANES == 0 && i < key.size; i += LANES) {
    const vfloat v = load_along(key.type, key, i, true);
    FOR_QUERIES(q)
    scores[q] +=
        v.x * w->queries[i][q] + v.y * w->queries[i + 1][q] + v.z * w->queries[i + 2][q] + v.w * w->queries[i + 3][q];
  }
  for (; has_blocks(key.type) && i < key.size; i += CACHED_BLOCK) {
    const float scale = half_at(block_scale(key.type, key, i / CACHED_BLOCK));
    for (int word = 0; word < block_words(key.type); word++) {
      const int levels = *block_word(key.type, key, i / CACHED_BLOCK, word);
      UNROLL for (int k = 0; k < word_levels(key.type); k++) {
        const float element = levels_in(key.type, splat_int(levels), k).x * scale;
        FOR_QUERIES(q) scores[q] += element * w->queries[i + level_column(key.type, word, k)][q];
      }
    }
  }
  if (has_blocks(key.type)) return;
  UNROLL_BY_4 for (; i < key.size; i++) {
    const float element = float_at(key.type, key, i);
    FOR_QUERIES(q) scores[q] += element * w->queries[i][q];
  }
}

INLINE void score_key(const attention_arguments *a, local workplace *w, work k, cached_head h, int index, int end) {
  float scores[QUERIES];
  FOR_QUERIES(q) scores[q] = 0;
  const bool present = index < end && has_page(h, index);
  if (present) multiply_key(w, key_of(h, index), scores);
  FOR_QUERIES(q) {
    const int token = k.first_token + smaller(q / k.heads, k.tokens - 1);
    const int head = k.key_head * a->sharing + smaller(k.first_head + q % k.heads, a->sharing - 1);
    const bool seen = present && index >= w->seen[q].begin && index < w->seen[q].end;
    w->weights[MEMBER * QUERIES + q] = seen ? adjusted(a, splat(scores[q]), token, head, index, 1).x : -INFINITY;
  }
}

// Combines the members' parts for query q.
INLINE float across_parts(const local workplace *w, int q, bool largest) {
  float result = w->parts[q];
  for (int i = q + QUERIES; i < GROUP; i += QUERIES) result = combine(result, w->parts[i], largest);
  return result;
}

// Turns the block's scores into weights.
INLINE void soften(flash *f, local workplace *w) {
  float peak = f->largest;
  FOR_QUERIES(i) peak = fmax(peak, w->weights[i * GROUP + MEMBER]);
  w->parts[MEMBER] = peak;
  barrier(CLK_LOCAL_MEM_FENCE);
  peak = across_parts(w, MEMBER % QUERIES, true);
  const float fade = exp(f->largest - peak);
  f->largest = peak;
  f->total *= fade;
  FOR_QUERIES(i) f->total += w->weights[i * GROUP + MEMBER] = exp(w->weights[i * GROUP + MEMBER] - peak);
  if (MEMBER < QUERIES) w->fades[MEMBER] = fade;
}

INLINE void add_values(const attention_arguments *a, flash *f, const local workplace *w, cached_head h, int block,
                       int count) {
  FOR_QUERIES(q) f->sums[q] *= w->fades[q];
  for (int key = f->slice; key < count && f->slice < f->slices; key += f->slices) {
    if (!has_page(h, block + key)) continue;
    const cached_row row = value_of(h, block + key);
    const vfloat value = load_along(row.type, row, f->column, (a->value_size | row.size) % LANES == 0);
    FOR_QUERIES(q) f->sums[q] += value * w->weights[key * QUERIES + q];
  }
}

INLINE void write_results(const attention_arguments *a, flash *f, local workplace *w, work k) {
  local vfloat *vectors = (local vfloat *)w->weights;
  const int width = smaller(a->value_size - k.span * SPAN_COLUMNS + LANES - 1, SPAN_COLUMNS) / LANES;
  barrier(CLK_LOCAL_MEM_FENCE);
  w->parts[MEMBER] = f->total;
  if (MEMBER < QUERIES) w->fades[MEMBER] = f->largest;
  for (int q = 0; q < QUERIES; q++) {
    // The sums move down a place each time, so that they stay in registers though this loop is not unrolled.
    barrier(CLK_LOCAL_MEM_FENCE);
    vectors[MEMBER] = f->sums[0];
    UNROLL for (int i = 1; i < QUERIES; i++) f->sums[i - 1] = f->sums[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (f->slice == 0 && is_busy(a, k, q)) {
      vfloat sums = vectors[MEMBER];
      for (int slice = 1; slice < f->slices; slice++) sums += vectors[slice * width + MEMBER];
      write_attended(a, k.first_token + q / k.heads, head_of(a, k, q), k.split, f->column, sums, w->fades[q],
                     across_parts(w, q, false));
    }
  }
}

// The tokens of `k` are of one sequence.
INLINE void attend(const attention_arguments *a, local workplace *w, work k) {
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = MEMBER; i < QUERIES * a->key_size; i += GROUP) {
    const int q = i / a->key_size, column = i % a->key_size;
    const size_t place =
        (size_t)(k.first_token + q / k.heads) * a->queries_stride + head_of(a, k, q) * a->key_size + column;
    w->queries[column][q] = is_busy(a, k, q) ? a->queries[place] * a->scale : 0;
  }
  if (MEMBER < QUERIES) w->seen[MEMBER] = reach_of(a, k.first_token + smaller(MEMBER / k.heads, k.tokens - 1));
  barrier(CLK_LOCAL_MEM_FENCE);
  token_range range = w->seen[0];
  FOR_QUERIES(q) range = (token_range){smaller(range.begin, w->seen[q].begin), larger(range.end, w->seen[q].end)};
  range = split_of(range, k.split, a->splits, GROUP);

  const cached_head h = CACHED_HEAD(a, k.first_token, k.key_head);
  const int width = smaller(a->value_size - k.span * SPAN_COLUMNS + LANES - 1, SPAN_COLUMNS) / LANES;
  flash f = {-FLT_MAX, 0, k.span * SPAN_COLUMNS + MEMBER % width * LANES, MEMBER / width, GROUP / width};
  for (int block = range.begin; block < range.end; block += GROUP) {
    barrier(CLK_LOCAL_MEM_FENCE);
    score_key(a, w, k, h, block + MEMBER, range.end);
    barrier(CLK_LOCAL_MEM_FENCE);
    soften(&f, w);
    barrier(CLK_LOCAL_MEM_FENCE);
    add_values(a, &f, w, h, block, smaller(GROUP, range.end - block));
  }
  write_results(a, &f, w, k);
}

INLINE void attention(const attention_arguments *a, local float *shared, int x, int block) {
  const int spans = (a->value_size + SPAN_COLUMNS - 1) / SPAN_COLUMNS, heads = smaller(a->sharing, QUERIES);
  const int sets = (a->sharing + heads - 1) / heads, set = x / a->splits / spans;
  work k = {set / sets, set % sets * heads, heads, block * a->group_tokens, 0, x / a->splits % spans, x % a->splits};
  for (const int end = smaller(k.first_token + a->group_tokens, a->rows); k.first_token < end;
       k.first_token += k.tokens) {
    k.tokens = 1;
    while (k.first_token + k.tokens < end && SEQUENCE_OF(a, k.first_token + k.tokens) == SEQUENCE_OF(a, k.first_token))
      k.tokens++;
    attend(a, (local workplace *)shared, k);
  }
}

KERNEL(attention, attention, ATTENTION, sizeof(workplace) / 4)
