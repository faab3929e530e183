// Filters over candidates. Passes over a whole vocabulary go four logits at a time, and skip blocks where they can.
#include "engine/sampling/candidates.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef float floats __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t integers __attribute__((vector_size(16), aligned(4), may_alias));

// Logits are padded to whole blocks with -INFINITY.
enum { LANES = 4, BLOCK = 4 * LANES, BUCKETS = 2048 };

// A candidate near the edge of what a filter keeps.
typedef struct sq_contender {
  sq_scored rank; // its key, and its index in the set
  float weight;
} contender;

static floats load(const float *values) { return *(const floats *)values; }
static floats only(integers mask, floats values) { return (floats)(mask & (integers)values); }
static floats larger(floats a, floats b) { return (floats)((integers)only(a > b, a) | (~(a > b) & (integers)b)); }
static bool any(integers mask) { return mask[0] | mask[1] | mask[2] | mask[3]; }

static bool block_reaches(const float *block, float floor) {
  return any((load(block) >= floor) | (load(block + 4) >= floor) | (load(block + 8) >= floor) |
             (load(block + 12) >= floor));
}

// e^x for x <= 0, to 3e-7, or 0 below e^-80. Unlike libm's, it gives the same bits on every machine.
static inline floats exponential(floats x) {
  const float rounder = 0x1.8p23F; // a sum with it holds the nearest integer in its low bits
  const integers counts = x > -80.0F;
  x = only(counts, x);
  const floats shifted = x * 1.44269504F + rounder, n = shifted - rounder;
  const floats r = x - n * 0.693359375F + n * 2.12194440e-4F, square = r * r; // x - n ln 2, in two parts
  const floats high = 1 / 24.0F + r * (1 / 120.0F) + square * (1 / 720.0F);
  const floats series = 1 + r + square * (0.5F + r * (1 / 6.0F) + square * high);
  return only(counts, series * (floats)((((integers)shifted + 127) & 0xff) << 23));
}

static void set_count(sq_candidates *set, size_t count) {
  set->count = count;
  for (size_t i = count; i % BLOCK; i++) set->logits[i] = -INFINITY;
  set->weighed = false;
}

void sq_candidates_free(sq_candidates *set) {
  free(set->tokens);
  free(set->logits);
  free(set->weights);
  free(set->keys);
  free(set->contenders);
  *set = (sq_candidates){0};
}

squall_status *sq_candidates_reset(sq_candidates *set, size_t count) {
  const size_t padded = (size_t)sq_round_up((int64_t)count, BLOCK);
  if (padded > set->capacity) {
    sq_candidates_free(set);
    set->tokens = calloc(padded, sizeof *set->tokens);
    set->logits = calloc(padded, sizeof *set->logits);
    set->weights = calloc(padded, sizeof *set->weights);
    set->keys = calloc(padded, sizeof *set->keys);
    set->contenders = calloc(padded, sizeof *set->contenders);
    if (!set->tokens || !set->logits || !set->weights || !set->keys || !set->contenders) return sq_out_of_memory();
    set->capacity = padded;
  }
  squall_token *tokens = set->tokens;
  integers next = {0, 1, 2, 3};
  for (size_t i = 0; i < padded; i += LANES, next += LANES) *(integers *)(tokens + i) = next;
  set_count(set, count);
  set->sharpness = 1;
  return NULL;
}

// Returns false if a logit is NaN or +INFINITY.
static bool find_largest(sq_candidates *set) {
  floats largest = load(set->logits);
  integers sound = {-1, -1, -1, -1};
  for (const float *block = set->logits; block < set->logits + set->count; block += BLOCK) {
    const floats a = load(block), b = load(block + 4), c = load(block + 8), d = load(block + 12);
    sound &= (a < INFINITY) & (b < INFINITY) & (c < INFINITY) & (d < INFINITY);
    largest = larger(largest, larger(larger(a, b), larger(c, d)));
  }
  set->largest = fmaxf(fmaxf(largest[0], largest[1]), fmaxf(largest[2], largest[3]));
  set->weighed = false;
  return !any(~sound);
}

squall_status *sq_candidates_check(sq_candidates *set) {
  const bool sound = find_largest(set);
  if (sound && set->largest > -INFINITY) return NULL;
  if (sound)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "no token is left to draw: the logits, a bias or the grammar ban each one");
  size_t i = 0;
  while (set->logits[i] < INFINITY) i++;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "the logit of token %d is %g", set->tokens[i], set->logits[i]);
}

static int by_token(const void *a, const void *b) {
  return ((const sq_scored *)a)->token - ((const sq_scored *)b)->token;
}

void sq_candidates_assign(sq_candidates *set, sq_scored *kept, size_t count) {
  qsort(kept, count, sizeof *kept, by_token);
  for (size_t i = 0; i < count; i++) set->logits[i] = kept[i].logit, set->tokens[i] = kept[i].token;
  set_count(set, count);
  find_largest(set);
}

size_t sq_candidates_leaders(const sq_candidates *set, size_t count, sq_scored *leaders) {
  size_t found = 0;
  float floor = -INFINITY; // what a logit must beat
  for (size_t block = 0; count && block < set->count; block += BLOCK) {
    if (!block_reaches(set->logits + block, floor)) continue;
    for (size_t i = block; i < block + BLOCK; i++) {
      const float logit = set->logits[i];
      if (logit <= floor) continue;
      size_t place = found < count ? found++ : count - 1;
      for (; place > 0 && leaders[place - 1].logit < logit; place--) leaders[place] = leaders[place - 1];
      leaders[place] = (sq_scored){logit, set->tokens[i]};
      if (found == count) floor = leaders[count - 1].logit;
    }
  }
  return found;
}

static float block_weight(const float *weights) {
  const floats sum = (load(weights) + load(weights + 4)) + (load(weights + 8) + load(weights + 12));
  return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

// Returns the total weight.
static double weigh(sq_candidates *set) {
  if (set->weighed) return set->total;
  const float *logits = set->logits, largest = set->largest, sharpness = set->sharpness;
  float *weights = set->weights;
  double total = 0;
  for (size_t block = 0, count = set->count; block < count; block += BLOCK) {
    for (size_t i = block; i < block + BLOCK; i += LANES)
      *(floats *)(weights + i) = exponential((load(logits + i) - largest) * sharpness);
    total += block_weight(weights + block);
  }
  set->weighed = true;
  return set->total = total;
}

void sq_candidates_normalize(sq_candidates *set) {
  const float log_total = (float)log(weigh(set)), largest = set->largest;
  for (float *at = set->logits, *end = at + set->count; at < end; at += LANES)
    *(floats *)at = load(at) - largest - log_total;
  set->largest = -log_total;
}

void sq_candidates_temper(sq_candidates *set, float temperature) {
  set->sharpness = fminf(1 / temperature, 1e30F);
  set->weighed = false;
}

// The logit that has this weight.
static float logit_of(const sq_candidates *set, double weight) {
  return (float)(set->largest + log(weight) / set->sharpness);
}

static void drop_below(sq_candidates *set, float floor) {
  float *logits = set->logits;
  squall_token *tokens = set->tokens;
  size_t kept = 0;
  floor = fmaxf(floor, -0x1.fffffep127F); // never the padding
  for (size_t block = 0; block < set->count; block += BLOCK) {
    if (!block_reaches(logits + block, floor)) continue;
    for (size_t i = block; i < block + BLOCK; i++) {
      const float logit = logits[i];
      logits[kept] = logit, tokens[kept] = tokens[i];
      kept += logit >= floor;
    }
  }
  set_count(set, kept);
}

static void swap(contender *a, contender *b) {
  const contender held = *a;
  *a = *b;
  *b = held;
}

// Moves to the front the fewest of the best contenders whose weights reach `needed`, and returns their number.
// This is quickselect: each round settles the contenders on one side of a pivot.
static size_t select_best(contender *contenders, size_t count, double needed) {
  uint64_t pivots = 0;
  size_t low = 0, high = count; // those before `low` are kept, and those from `high` on are dropped
  while (low < high && needed > 0) {
    contender *pivot = &contenders[high - 1];
    swap(pivot, &contenders[low + sq_random_bits(&pivots) % (high - low)]);
    size_t split = low;
    double above = 0;
    for (size_t i = low; i < high - 1; i++) {
      if (!sq_outranks(contenders[i].rank, pivot->rank)) continue;
      above += contenders[i].weight;
      swap(&contenders[i], &contenders[split++]);
    }
    swap(pivot, &contenders[split]);
    if (above >= needed) {
      high = split;
    } else {
      needed -= above + contenders[split].weight;
      low = split + 1;
    }
  }
  return low;
}

static int32_t bucket_of(float distance) { return (int32_t)(distance < BUCKETS - 1 ? distance : BUCKETS - 1); }

// Keeps the fewest candidates whose weights reach `needed`, taking the largest keys first. No key is above `top`.
// A histogram, with `scale` buckets to a unit, settles all but the candidates in one bucket.
static void keep_best(sq_candidates *set, const float *keys, float top, float scale, double needed) {
  float *logits = set->logits;
  const float *weights = set->weights;
  squall_token *tokens = set->tokens;
  const size_t count = set->count;
  double buckets[BUCKETS] = {0};
  for (size_t i = 0; i < count; i++) buckets[bucket_of((top - keys[i]) * scale)] += weights[i];
  int32_t edge = 0;
  for (; edge < BUCKETS - 1 && buckets[edge] < needed; edge++) needed -= buckets[edge];

  size_t kept = 0, contending = 0;
  for (size_t i = 0; i < count; i++) {
    const int32_t bucket = bucket_of((top - keys[i]) * scale);
    if (bucket == edge) set->contenders[contending++] = (contender){{keys[i], (squall_token)kept}, weights[i]};
    logits[kept] = logits[i], tokens[kept] = tokens[i];
    kept += bucket <= edge;
  }
  for (size_t i = select_best(set->contenders, contending, needed); i < contending; i++)
    logits[set->contenders[i].rank.token] = -INFINITY;
  set_count(set, kept);
}

// Weights that differ by more than e^32 share the last bucket.
static const float buckets_per_nat = BUCKETS / 32.0F;

void sq_candidates_top_k(sq_candidates *set, size_t k) {
  if (k >= set->count) return;
  if (k <= SQ_MAX_LEADERS) {
    sq_scored leaders[SQ_MAX_LEADERS];
    sq_candidates_assign(set, leaders, sq_candidates_leaders(set, k, leaders));
    return;
  }
  for (size_t i = 0; i < set->count; i++) set->weights[i] = 1;
  keep_best(set, set->logits, set->largest, buckets_per_nat, (double)k);
}

void sq_candidates_top_p(sq_candidates *set, float p) {
  const double total = weigh(set);
  // The tokens below this weight cannot make up 1 - p of the total, even together.
  drop_below(set, logit_of(set, 0.99 * (1 - p) * total / (double)set->count));
  weigh(set);
  keep_best(set, set->logits, set->largest, buckets_per_nat * set->sharpness, p * total);
}

void sq_candidates_min_p(sq_candidates *set, float p) { drop_below(set, logit_of(set, p)); }

void sq_candidates_at_least(sq_candidates *set, double p) {
  const double weight = p * weigh(set);
  if (weight > 1)
    sq_candidates_top_k(set, 1);
  else
    drop_below(set, logit_of(set, weight));
}

// A token's surprise differs from the entropy as its log-weight does from the mean log-weight.
void sq_candidates_typical(sq_candidates *set, float p) {
  const double total = weigh(set);
  double mean = 0;
  for (size_t i = 0; i < set->count; i++) {
    set->keys[i] = (set->logits[i] - set->largest) * set->sharpness;
    if (set->weights[i] > 0) mean += set->weights[i] * set->keys[i];
  }
  const float centre = (float)(mean / total);
  for (size_t i = 0; i < set->count; i++) set->keys[i] = -fabsf(set->keys[i] - centre);
  keep_best(set, set->keys, 0, buckets_per_nat, p * total);
  find_largest(set);
}

static size_t draw_index(sq_candidates *set, uint64_t *random) {
  const double target = sq_random_uniform(random) * weigh(set);
  // The same sums as in weigh, so a block with weight is reached.
  size_t block = 0;
  double before = 0;
  for (; block + BLOCK < set->count && before + block_weight(set->weights + block) <= target; block += BLOCK)
    before += block_weight(set->weights + block);
  size_t drawn = block;
  for (size_t i = block; i < block + BLOCK && before <= target; i++) {
    if (set->weights[i] > 0) drawn = i;
    before += set->weights[i];
  }
  return drawn;
}

squall_token sq_candidates_draw(sq_candidates *set, uint64_t *random, double *probability) {
  const size_t drawn = draw_index(set, random);
  if (probability) *probability = set->weights[drawn] / set->total;
  return set->tokens[drawn];
}

// The weight of the candidates that outrank this one.
static double weight_above(const sq_candidates *set, size_t index) {
  const float *logits = set->logits, *weights = set->weights, logit = logits[index];
  const size_t own = index / BLOCK * BLOCK;
  double above = 0;
  for (size_t i = own; i < index; i++) above += logits[i] == logit ? weights[i] : 0;
  float least = logit;
  for (size_t block = 0; block < set->count; block += BLOCK) {
    if (block == own) least = nextafterf(logit, INFINITY);
    floats sum = {0};
    for (size_t i = block; i < block + BLOCK; i += LANES) sum += only(load(logits + i) >= least, load(weights + i));
    above += (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }
  return above;
}

// A draw from all the tokens that falls among those that top-p keeps is a fair draw from those, and testing one token
// costs far less than finding them all.
squall_token sq_candidates_draw_top_p(sq_candidates *set, float p, uint64_t *random) {
  enum { TRIES = 3 };
  for (int i = 0; i < TRIES; i++) {
    const size_t drawn = draw_index(set, random);
    if (weight_above(set, drawn) < p * set->total) return set->tokens[drawn];
  }
  sq_candidates_top_p(set, p);
  return sq_candidates_draw(set, random, NULL);
}
