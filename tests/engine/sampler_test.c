// Each way of sampling draws from the distribution that its formula gives.
#include "base/numbers.h"
#include "engine/sampler.h"
#include "tests/support/check.h"

#include <math.h>

static squall_sampler *make(const squall_sampler_options *options) {
  squall_sampler *sampler;
  assert_ok(squall_sampler_create(options, &sampler));
  return sampler;
}

static squall_token draw(squall_sampler *sampler, const float *logits, size_t count) {
  squall_token token;
  squall_status *status = squall_sampler_draw(sampler, logits, count, &token);
  if (status) cr_assert_fail("%s", squall_status_message(status));
  return token;
}

enum { TOKENS = 6, DRAWS = 40000 };
static const double probabilities[TOKENS] = {0.1, 0.4, 0.05, 0.2, 0.1, 0.15};

// The tokens marked x in `kept` must come in proportion to p^(1 / temperature), and the others never.
static void assert_distribution(const squall_sampler_options *options, const char kept[TOKENS]) {
  float logits[TOKENS];
  double weights[TOKENS], total = 0;
  for (int i = 0; i < TOKENS; i++) {
    logits[i] = (float)log(probabilities[i]) + 200; // too large for expf, unless the largest is taken off
    total += weights[i] = kept[i] == 'x' ? pow(probabilities[i], 1 / options->temperature) : 0;
  }
  int counts[TOKENS] = {0};
  squall_sampler *sampler = make(options);
  for (int i = 0; i < DRAWS; i++) counts[draw(sampler, logits, TOKENS)]++;
  squall_sampler_free(sampler);
  for (int i = 0; i < TOKENS; i++) {
    const double p = weights[i] / total, deviation = sqrt(DRAWS * p * (1 - p));
    cr_assert_leq(fabs(counts[i] - DRAWS * p), 4 * deviation, "%.6s: token %d came %d times, not %g", kept, i,
                  counts[i], DRAWS * p);
  }
}

Test(sampler, temperature) {
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 1), "xxxxxx");
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 0.5F), "xxxxxx");
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 3, .top_k = 100, .top_p = 1), "xxxxxx");
}

Test(sampler, top_k_breaks_ties_by_token) {
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_k = 1), ".x....");
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_k = 2), ".x.x..");
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 2, .top_k = 4), "xx.x.x");
}

Test(sampler, top_p_keeps_the_token_that_reaches_it) {
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_p = 1e-30F), ".x....");
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_p = 0.59F), ".x.x..");
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_p = 0.61F), ".x.x.x");
}

Test(sampler, top_p_comes_after_temperature_and_top_k) {
  // Squared, the two likeliest have 0.82 of the weight. Of the top three, they have 0.8.
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 0.5F, .top_p = 0.78F), ".x.x..");
  assert_distribution(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_k = 3, .top_p = 0.78F), ".x.x..");
}

Test(sampler, a_large_vocabulary_keeps_exactly_the_likeliest) {
  enum { VOCABULARY = 150000, STRIDE = 7919 };
  static float logits[VOCABULARY];
  uint64_t seed = 1;
  for (int i = 0; i < VOCABULARY; i++) logits[i] = i % STRIDE ? sq_random_bell(&seed) - 20 : 0; // 19 equal peaks
  squall_sampler *samplers[] = {make(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_k = 4)),
                                make(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_p = 0.2F))};
  for (size_t i = 0; i < SQ_COUNT(samplers); i++) {
    unsigned peaks = 0;
    for (int round = 0; round < 40; round++) {
      const squall_token token = draw(samplers[i], logits, VOCABULARY);
      cr_assert_eq(token % STRIDE, 0);
      peaks |= 1U << token / STRIDE;
    }
    cr_assert_eq(peaks, 0xf);
    squall_sampler_free(samplers[i]);
  }
}

Test(sampler, greedy_takes_the_first_of_the_largest) {
  const float logits[] = {-3, -1, -2, -1};
  squall_sampler *greedy = make(NULL), *cold = make(SQUALL_SAMPLER_OPTIONS(.temperature = 1e-44F));
  cr_assert(sq_sampler_is_greedy(NULL) && sq_sampler_is_greedy(greedy) && !sq_sampler_is_greedy(cold));
  cr_assert(draw(greedy, logits, 4) == 1 && draw(cold, logits, 3) == 1);
  squall_sampler_free(greedy);
  squall_sampler_free(cold);
}

Test(sampler, the_seed_decides_the_tokens) {
  const float logits[100] = {0};
  squall_token tokens[3][16];
  for (int run = 0; run < 3; run++) {
    squall_sampler *sampler = make(SQUALL_SAMPLER_OPTIONS(.temperature = 1, .top_p = 0.9F, .seed = run < 2 ? 7 : 8));
    for (size_t i = 0; i < 16; i++) tokens[run][i] = draw(sampler, logits, 50 + 3 * i);
    squall_sampler_free(sampler);
  }
  cr_assert_arr_eq(tokens[0], tokens[1], sizeof tokens[0]);
  cr_assert_arr_neq(tokens[0], tokens[2], sizeof tokens[0]);
}

Test(sampler, bad_options_and_logits_are_errors) {
  static const struct {
    squall_sampler_options options;
    const char *words;
  } cases[] = {
      {{.temperature = -1}, "temperature is -1"},
      {{.temperature = NAN}, "temperature is nan"},
      {{.temperature = INFINITY}, "temperature is inf"},
      {{.top_k = -1}, "top-k is -1"},
      {{.top_p = 1.5F}, "top-p is 1.5"},
      {{.top_p = NAN}, "top-p is nan"},
  };
  squall_sampler *sampler;
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    squall_sampler_options options = cases[i].options;
    options.struct_size = sizeof options;
    assert_fails(squall_sampler_create(&options, &sampler), SQUALL_INVALID_ARGUMENT, cases[i].words);
  }
  sampler = make(NULL);
  squall_token token;
  const float logits[] = {0, NAN, INFINITY};
  assert_fails(squall_sampler_draw(sampler, logits, 2, &token), SQUALL_INVALID_ARGUMENT, "token 1 is nan");
  assert_fails(squall_sampler_draw(sampler, logits + 2, 1, &token), SQUALL_INVALID_ARGUMENT, "token 0 is inf");
  assert_fails(squall_sampler_draw(sampler, logits, 0, &token), SQUALL_INVALID_ARGUMENT, "needs logits");
  squall_sampler_free(sampler);
}
