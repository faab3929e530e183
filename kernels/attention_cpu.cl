// Flash attention in the CPU shape. The queries that share a key head go four at a time through blocks of cached
// tokens, with a running maximum and total, so that no row of scores is ever whole.
// Grid: (split of the cache, key head; a few tokens).
#include "kernels/cache.cl"

enum { QUERIES = 4, BLOCK_KEYS = 64, BLOCK_VECTORS = BLOCK_KEYS / LANES };

#define FOR_QUERIES(q) UNROLL for (int q = 0; q < QUERIES; q++)
#define FOR_PAIR(v) UNROLL for (int v = 0; v < 2; v++)

typedef struct {
  const global float *query[QUERIES];
  int first[QUERIES], last[QUERIES]; // of the tokens that each sees
  float largest[QUERIES], total[QUERIES];
  float fade[QUERIES]; // what the latest block's maximum makes of earlier sums
  vfloat weights[QUERIES][BLOCK_VECTORS];
  vfloat sums[QUERIES][SQ_HEAD_LIMIT / LANES];
} flash;

// Scores two vectors of keys, from token `index`. Keys lie across the lanes, so nothing is summed across them.
INLINE void score_keys(flash *f, cached_head h, float scale, int index, int end, int vector) {
  const global ushort *keys[2] = {key_of(h, index), key_of(h, index + LANES < end ? index + LANES : index)};
  vfloat scores[QUERIES][2];
  FOR_QUERIES(q) FOR_PAIR(v) scores[q][v] = splat(0);
  for (int i = 0; i < h.key_size; i++) {
    FOR_PAIR(v) {
      const vfloat key = load_halves(keys[v] + (size_t)i * SQ_PAGE);
      FOR_QUERIES(q) scores[q][v] += key * f->query[q][i];
    }
  }
  FOR_QUERIES(q) FOR_PAIR(v) {
    const int start = index + v * LANES;
    const vint seen =
        (lane_numbers() >= (float)(f->first[q] - start)) & (lane_numbers() <= (float)(f->last[q] - start));
    f->weights[q][vector + v] =
        blend(seen & -(start < end && has_page(h, start)), scores[q][v] * scale, splat(-INFINITY));
  }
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
INLINE void add_values(flash *f, cached_head h, int block, int count, int column) {
  vfloat sums[QUERIES][2];
  FOR_QUERIES(q) FOR_PAIR(v) sums[q][v] = f->sums[q][column / LANES + v] * f->fade[q];
  for (int page = 0; page < count; page += SQ_PAGE) {
    if (!has_page(h, block + page)) continue;
    const global ushort *values = value_of(h, block + page) + column;
    for (int token = page; token < smaller(page + SQ_PAGE, count); token++, values += h.value_size) {
      FOR_PAIR(v) {
        const vfloat value = load_halves(values + (size_t)v * LANES);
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
  for (int q = 0; q < QUERIES; q++) {
    const int number = first + smaller(q, count - 1), token = number / a->sharing;
    const size_t head = (size_t)key_head * a->sharing + number % a->sharing;
    f.query[q] = a->queries + (size_t)token * a->queries_stride + head * a->key_size;
    f.last[q] = INDEX_OF(a, token);
    f.first[q] = window_start(f.last[q], a->window);
    f.largest[q] = -FLT_MAX;
    f.total[q] = 0;
    for (int i = 0; i < a->value_size; i += 2 * LANES) FOR_PAIR(v) f.sums[q][i / LANES + v] = splat(0);
    range = (token_range){smaller(range.begin, f.first[q]), larger(range.end, f.last[q] + 1)};
  }

  range = split_of(range, split, a->splits, BLOCK_KEYS);
  for (int block = range.begin, end = range.end; block < end; block += BLOCK_KEYS) {
    const int tokens = smaller(BLOCK_KEYS, end - block);
    int vectors = 0;
    for (; vectors * LANES < tokens; vectors += 2) score_keys(&f, h, a->scale, block + vectors * LANES, end, vectors);
    soften(&f, vectors);
    for (int i = 0; i < a->value_size; i += 2 * LANES) add_values(&f, h, block, tokens, i);
  }

  for (int q = 0; q < count; q++)
    for (int i = 0; i < a->value_size; i += LANES)
      write_attended(a, (first + q) / a->sharing, key_head * a->sharing + (first + q) % a->sharing, split, i,
                     f.sums[q][i / LANES], f.largest[q], f.total[q]);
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
