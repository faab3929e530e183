// Flash attention in the CPU shape. The queries that share a key head go four at a time through blocks of cached
// tokens, with a running maximum and total, so that no row of scores is ever whole.
// Grid: (split of the cache, key head; a few tokens).
#include "kernels/scores.cl"

enum { QUERIES = 4, BLOCK_KEYS = 128, BLOCK_VECTORS = BLOCK_KEYS / LANES };

#define FOR_QUERIES(q) UNROLL for (int q = 0; q < QUERIES; q++)
#define FOR_PAIR(v) UNROLL for (int v = 0; v < 2; v++)

typedef struct {
  const global float *query[QUERIES];
  int token[QUERIES], head[QUERIES];
  token_range seen[QUERIES], common; // what each sees, and what all do
  float largest[QUERIES], total[QUERIES];
  float fade[QUERIES]; // what the latest block's maximum makes of earlier sums
  vfloat weights[QUERIES][BLOCK_VECTORS];
  vfloat sums[QUERIES][SQ_HEAD_LIMIT / LANES];
} flash;

// Multiplies by a block of two vectors of quantised keys.
INLINE void multiply_levels(int type, const flash *f, const cached_row *keys, int block, const global uchar **later,
                            vfloat (*products)[2]) {
  vfloat scales[2];
  FOR_PAIR(v) scales[v] = load_halves(block_scale(type, keys[v], block));
  for (int word = 0; word < block_words(type); word++) {
    vint levels[2];
    FOR_PAIR(v) {
      levels[v] = bits_of(LOAD(global, block_word(type, keys[v], block, word)));
      fetch_ahead(later[v]), fetch_ahead(later[v] + SQ_LINE_BYTES);
      later[v] += 2 * LANES * cached_bytes(type, CACHED_BLOCK) / block_words(type);
    }
    UNROLL for (int i = 0; i < word_levels(type); i++) FOR_PAIR(v) {
      const vfloat key = levels_in(type, levels[v], i) * scales[v];
      FOR_QUERIES(q) products[q][v] += key * f->query[q][block * CACHED_BLOCK + level_column(type, word, i)];
    }
  }
}

// Multiplies by two vectors of keys, from token `index`. Keys lie across the lanes, so nothing is summed across them.
INLINE void multiply_keys(int type, flash *f, cached_head h, int index, int end, int last, int vector) {
  const cached_row keys[2] = {key_of(h, index), key_of(h, index + LANES < end ? index + LANES : index)};
  vfloat products[QUERIES][2];
  FOR_QUERIES(q) FOR_PAIR(v) products[q][v] = splat(0);
  // Meanwhile the next two vectors' share of their pages is asked for, since a head's pages lie far apart.
  const global uchar *later[2];
  FOR_PAIR(v) {
    const int next = smaller(index + (2 + v) * LANES, last) & -LANES;
    later[v] = page_of(h, next) + (size_t)(next % SQ_PAGE) * h.bytes;
  }
  for (int i = 0; has_blocks(type) && i < h.key_size / CACHED_BLOCK; i++)
    multiply_levels(type, f, keys, i, later, products);
  for (int i = 0; !has_blocks(type) && i < h.key_size; i++) {
    FOR_PAIR(v) {
      fetch_ahead(later[v] + (size_t)i * cached_bytes(type, 2 * LANES));
      const vfloat key = floats_at(type, keys[v], i, false);
      FOR_QUERIES(q) products[q][v] += key * f->query[q][i];
    }
  }
  FOR_QUERIES(q) FOR_PAIR(v) f->weights[q][vector + v] = products[q][v];
}

// The same in a latent cache, whose keys are long, and lie along the lanes.
INLINE void multiply_latent_keys(int type, flash *f, cached_head h, int index, int end, int vector) {
  const int whole = h.key_size & -LANES;
  FOR_QUERIES(q) FOR_PAIR(v) f->weights[q][vector + v] = splat(0);
  for (int token = 0; token < smaller(2 * LANES, end - index); token += 2) {
    cached_row keys[2] = {key_of(h, index + token)};
    keys[1] = keys[0], keys[1].first += h.key_size;
    vfloat products[QUERIES][2];
    FOR_PAIR(v) {
      const vint is_rest = lane_numbers() < (float)(h.key_size - whole);
      const vfloat key = has_blocks(type) ? splat(0) : blend(is_rest, floats_at(type, keys[v], whole, false), splat(0));
      FOR_QUERIES(q) products[q][v] = key * load_some(f->query[q] + whole, h.key_size - whole);
    }
    for (int i = 0; i < whole; i += LANES) {
      const vfloat key[2] = {load_along(type, keys[0], i, false), load_along(type, keys[1], i, false)};
      FOR_QUERIES(q) FOR_PAIR(v) products[q][v] += key[v] * LOAD(global, f->query[q] + i);
    }
    FOR_QUERIES(q) FOR_PAIR(v)((float *)&f->weights[q][vector])[token + v] = sum_lanes(products[q][v]);
  }
}

// Scores the vectors of a block of keys, and returns how many there are.
INLINE int score_keys(const attention_arguments *a, flash *f, cached_head h, int block, int end) {
  int vectors = 0;
  for (int index = block; index < end; index += 2 * LANES, vectors += 2) {
    if (h.latent)
      IN_CACHED_TYPE(h.key_type, multiply_latent_keys, f, h, index, end, vectors);
    else
      IN_CACHED_TYPE(h.key_type, multiply_keys, f, h, index, end, larger(f->seen[0].end - 1, 0), vectors);
  }
  const bool adjusts = a->soft_cap > 0 || a->has_bias || a->has_slopes;
  for (int v = 0, start = block; v < vectors; v++, start += LANES) {
    const bool present = start < end && has_page(h, start);
    if (present && !adjusts && start >= f->common.begin && start + LANES <= f->common.end) {
      FOR_QUERIES(q) f->weights[q][v] *= a->scale;
      continue;
    }
    for (int q = 0; q < QUERIES; q++) {
      vfloat scores = adjusted(a, f->weights[q][v] * a->scale, f->token[q], f->head[q], start, LANES);
      const int from = f->seen[q].begin - start, to = present ? f->seen[q].end - start : 0;
      if (from > 0 || to < LANES)
        scores = blend((lane_numbers() >= (float)from) & (lane_numbers() < (float)to), scores, splat(-INFINITY));
      f->weights[q][v] = scores;
    }
  }
  return vectors;
}

// Turns a block's scores into weights.
INLINE void soften(flash *f, int vectors) {
  for (int q = 0; q < QUERIES; q++) {
    vfloat peaks = splat(f->largest[q]), totals = splat(0);
    for (int v = 0; v < vectors; v++) peaks = vmax(f->weights[q][v], peaks);
    const float largest = max_lanes(peaks);
    for (int v = 0; v < vectors; v++) totals += f->weights[q][v] = vexp(f->weights[q][v] - largest);
    f->fade[q] = lane_of(vexp(splat(f->largest[q] - largest)), 0);
    f->total[q] = f->total[q] * f->fade[q] + sum_lanes(totals);
    f->largest[q] = largest;
  }
}

// Adds a block's weighted values to two vectors of the sums, from column `column`.
INLINE void add_values(int type, flash *f, cached_head h, int block, int count, int column) {
  vfloat sums[QUERIES][2];
  FOR_QUERIES(q) FOR_PAIR(v) sums[q][v] = f->sums[q][column / LANES + v] * f->fade[q];
  for (int page = 0; page < count; page += SQ_PAGE) {
    if (!has_page(h, block + page)) continue;
    cached_row values = value_of(h, block + page);
    for (int token = page; token < smaller(page + SQ_PAGE, count); token++, values.first += values.size) {
      const float scale = scale_along(type, values, column);
      FOR_PAIR(v) {
        const vfloat value = levels_along(type, values, column + v * LANES, false) * scale;
        FOR_QUERIES(q) sums[q][v] += value * ((const float *)f->weights[q])[token];
      }
    }
  }
  FOR_QUERIES(q) FOR_PAIR(v) f->sums[q][column / LANES + v] = sums[q][v];
}

// Queries are numbered token * sharing + head. This takes `count` of one sequence, from number `first`.
INLINE void attend(const attention_arguments *a, int key_head, int split, int first, int count) {
  const cached_head h = CACHED_HEAD(a, first / a->sharing, key_head);
  flash f;
  token_range range = {0x7fffffff, 0};
  f.common = (token_range){0, 0x7fffffff};
  for (int q = 0; q < QUERIES; q++) {
    const int number = first + smaller(q, count - 1);
    f.token[q] = number / a->sharing;
    f.head[q] = key_head * a->sharing + number % a->sharing;
    f.query[q] = a->queries + (size_t)f.token[q] * a->queries_stride + (size_t)f.head[q] * a->key_size;
    f.seen[q] = reach_of(a, f.token[q]);
    f.largest[q] = -FLT_MAX;
    f.total[q] = 0;
    for (int i = 0; i < a->value_size; i += 2 * LANES) FOR_PAIR(v) f.sums[q][i / LANES + v] = splat(0);
    range = (token_range){smaller(range.begin, f.seen[q].begin), larger(range.end, f.seen[q].end)};
    f.common = (token_range){larger(f.common.begin, f.seen[q].begin), smaller(f.common.end, f.seen[q].end)};
  }

  range = split_of(range, split, a->splits, BLOCK_KEYS);
  for (int block = range.begin, end = range.end; block < end; block += BLOCK_KEYS) {
    const int tokens = smaller(BLOCK_KEYS, end - block);
    soften(&f, score_keys(a, &f, h, block, block + tokens));
    for (int i = 0; i < a->value_size; i += 2 * LANES)
      IN_CACHED_TYPE(h.value_type, add_values, &f, h, block, tokens, i);
  }

  for (int q = 0; q < count; q++)
    for (int i = 0; i < a->value_size; i += LANES)
      write_attended(a, f.token[q], f.head[q], split, i, f.sums[q][i / LANES], f.largest[q], f.total[q]);
}

INLINE void attention(const attention_arguments *a, shared_space float *shared, int x, int block) {
  const int end = smaller((block + 1) * a->group_tokens, a->rows) * a->sharing;
  for (int first = block * a->group_tokens * a->sharing, count; first < end; first += count) {
    const int sequence = SEQUENCE_OF(a, first / a->sharing);
    count = 1;
    while (count < QUERIES && first + count < end && SEQUENCE_OF(a, (first + count) / a->sharing) == sequence) count++;
    attend(a, x / a->splits, x % a->splits, first, count);
  }
}

KERNEL(attention, attention, ATTENTION, 1)
