// Drawing a token from logits. The steps come in transformers' order: temperature, top-k, top-p.
#include "engine/sampler.h"

#include "base/api.h"
#include "base/numbers.h"
#include "base/status.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
  float logit;
  float weight; // its probability, times a factor that all candidates share
  squall_token token;
} candidate;

struct squall_sampler {
  squall_sampler_options options;
  uint64_t random;
  candidate *candidates;
  size_t capacity;
};

squall_status *squall_sampler_create(const squall_sampler_options *options, squall_sampler **sampler) {
  if (!sampler) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_sampler_create needs a place for the sampler");
  *sampler = NULL;
  squall_sampler_options chosen;
  SQ_STRUCT_READ(&chosen, options);
  if (!(chosen.temperature >= 0 && isfinite(chosen.temperature)))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the temperature is %g, but must be finite and at least 0",
                   chosen.temperature);
  if (chosen.top_k < 0) return sq_fail(SQUALL_INVALID_ARGUMENT, "top-k is %d, but must be at least 0", chosen.top_k);
  if (!(chosen.top_p >= 0 && chosen.top_p <= 1))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "top-p is %g, but must be from 0 to 1", chosen.top_p);
  *sampler = malloc(sizeof **sampler);
  if (!*sampler) return sq_out_of_memory();
  **sampler = (squall_sampler){.options = chosen, .random = chosen.seed};
  return NULL;
}

void squall_sampler_free(squall_sampler *sampler) {
  if (!sampler) return;
  free(sampler->candidates);
  free(sampler);
}

bool sq_sampler_is_greedy(const squall_sampler *sampler) {
  return !sampler || sampler->options.temperature == 0 || sampler->options.top_k == 1;
}

size_t sq_sampler_top_k(const squall_sampler *sampler) { return (size_t)sampler->options.top_k; }

// Finds the first of the largest logits, and checks them all on the way.
static squall_status *find_likeliest(const float *logits, size_t count, squall_token *token) {
  float largest = -INFINITY;
  for (size_t i = 0; i < count; i++) {
    if (!isfinite(logits[i])) return sq_fail(SQUALL_INVALID_ARGUMENT, "the logit of token %zu is %g", i, logits[i]);
    if (logits[i] > largest) {
      largest = logits[i];
      *token = (squall_token)i;
    }
  }
  return NULL;
}

// Of equal logits, the lower token ranks first.
static bool outranks(const candidate *a, const candidate *b) {
  return a->logit > b->logit || (a->logit == b->logit && a->token < b->token);
}

static int by_rank(const void *a, const void *b) { return outranks(b, a) - outranks(a, b); }

static void swap(candidate *a, candidate *b) {
  const candidate held = *a;
  *a = *b;
  *b = held;
}

// Moves to the front the fewest of the likeliest candidates whose weights reach `needed`, and returns their number.
// This is quickselect: each round settles the candidates on one side of a pivot, so the time is linear on average.
static size_t keep_likeliest(candidate *candidates, size_t count, double needed) {
  uint64_t pivots = 0;
  size_t low = 0, high = count; // those before `low` are kept, and those from `high` on are dropped
  while (low < high && needed > 0) {
    candidate *pivot = &candidates[high - 1];
    swap(pivot, &candidates[low + sq_random_bits(&pivots) % (high - low)]);
    size_t split = low;
    double above = 0;
    for (size_t i = low; i < high - 1; i++) {
      if (!outranks(&candidates[i], pivot)) continue;
      above += candidates[i].weight;
      swap(&candidates[i], &candidates[split++]);
    }
    swap(pivot, &candidates[split]);
    if (above >= needed) {
      high = split;
    } else {
      needed -= above + candidates[split].weight;
      low = split + 1;
    }
  }
  return low;
}

static double total_weight(const candidate *candidates, size_t count) {
  double total = 0;
  for (size_t i = 0; i < count; i++) total += candidates[i].weight;
  return total;
}

// Fills the sampler's candidates with the tokens that the options keep, and returns their number.
static size_t weigh(squall_sampler *sampler, const float *logits, size_t count, float largest) {
  const squall_sampler_options *options = &sampler->options;
  candidate *candidates = sampler->candidates;
  // While every weight is 1, reaching a weight of k keeps k tokens.
  for (size_t i = 0; i < count; i++) candidates[i] = (candidate){logits[i], 1, (squall_token)i};
  if (options->top_k > 0 && (size_t)options->top_k < count) {
    count = keep_likeliest(candidates, count, options->top_k);
    qsort(candidates, count, sizeof *candidates, by_rank); // as a device gives them, so that a seed draws the same
  }
  for (size_t i = 0; i < count; i++)
    candidates[i].weight = expf((candidates[i].logit - largest) / options->temperature);
  if (options->top_p > 0 && options->top_p < 1)
    count = keep_likeliest(candidates, count, options->top_p * total_weight(candidates, count));
  return count;
}

squall_status *squall_sampler_draw(squall_sampler *sampler, const float *logits, size_t count, squall_token *token) {
  if (!logits || !token || count == 0 || count > INT32_MAX)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_sampler_draw needs logits and a place for the token");
  SQ_TRY(find_likeliest(logits, count, token));
  if (sq_sampler_is_greedy(sampler)) return NULL;

  if (count > sampler->capacity) {
    candidate *candidates = reallocarray(sampler->candidates, count, sizeof *candidates);
    if (!candidates) return sq_out_of_memory();
    sampler->candidates = candidates;
    sampler->capacity = count;
  }
  const size_t kept = weigh(sampler, logits, count, logits[*token]);
  double left = sq_random_uniform(&sampler->random) * total_weight(sampler->candidates, kept);
  // If rounding leaves something over at the end, the likeliest token stands.
  for (size_t i = 0; i < kept && left >= 0; i++) {
    left -= sampler->candidates[i].weight;
    if (left < 0) *token = sampler->candidates[i].token;
  }
  return NULL;
}
