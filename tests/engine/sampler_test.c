// Each way of sampling draws from the distribution that its formula gives.
#include "base/numbers.h"
#include "engine/sampling/sampler.h"
#include "tests/engine/vocabulary.h"

#include <math.h>
#include <stdlib.h>

#define WARM(...) SQUALL_SAMPLER_OPTIONS(.temperature = 1, __VA_ARGS__)

static squall_sampler *make(const squall_sampler_options *options) {
  squall_sampler *sampler;
  assert_ok(squall_sampler_create(options, &sampler));
  return sampler;
}

static void must(squall_status *status) {
  if (status) cr_assert_fail("%s", squall_status_message(status));
}

static squall_token draw(squall_sampler *sampler, const float *logits, size_t count) {
  squall_token token;
  must(squall_sampler_draw(sampler, logits, count, &token));
  return token;
}

enum { TOKENS = 6, DRAWS = 10000 };
static const double probabilities[TOKENS] = {0.1, 0.4, 0.05, 0.2, 0.1, 0.15};
static const sq_exemption no_exemption = {.token = -1};

// Tokens are digits. After the prompt, and after those that were drawn, a token must come in proportion to its weight.
static void assert_weights(const squall_sampler_options *options, const char *prompt, const char *drawn,
                           const float logits[TOKENS], const double weights[TOKENS]) {
  squall_token tokens[32];
  for (size_t i = 0; prompt[i]; i++) tokens[i] = prompt[i] - '0';
  int counts[TOKENS] = {0};
  squall_sampler *sampler = make(options);
  for (int i = 0; i < DRAWS; i++) {
    must(squall_sampler_start(sampler, tokens, strlen(prompt)));
    for (const char *digit = drawn; *digit; digit++) must(sq_sampler_accept(sampler, *digit - '0', no_exemption));
    counts[draw(sampler, logits, TOKENS)]++;
  }
  squall_sampler_free(sampler);
  double total = 0;
  for (int i = 0; i < TOKENS; i++) total += weights[i];
  for (int i = 0; i < TOKENS; i++) {
    const double p = weights[i] / total, deviation = sqrt(DRAWS * p * (1 - p));
    cr_assert_leq(fabs(counts[i] - DRAWS * p), 4 * deviation, "token %d came %d times, not %g", i, counts[i],
                  DRAWS * p);
  }
}

// The tokens marked x in `kept` must come in proportion to p^(1 / temperature), and the others never.
static void assert_keeps(const squall_sampler_options *options, const char kept[TOKENS]) {
  float logits[TOKENS];
  double weights[TOKENS];
  for (int i = 0; i < TOKENS; i++) {
    logits[i] = (float)log(probabilities[i]) + 200; // too large for exp, unless the largest is taken off
    weights[i] = kept[i] == 'x' ? pow(probabilities[i], 1 / options->temperature) : 0;
  }
  assert_weights(options, "", "", logits, weights);
}

// The logits 1, -1, 1, -1, 1, -1 must become these.
static void assert_logits(const squall_sampler_options *options, const char *prompt, const char *drawn,
                          const double wanted[TOKENS]) {
  double weights[TOKENS];
  for (int i = 0; i < TOKENS; i++) weights[i] = exp(wanted[i]);
  assert_weights(options, prompt, drawn, (float[]){1, -1, 1, -1, 1, -1}, weights);
}

Test(sampler, temperature) {
  assert_keeps(SQUALL_SAMPLER_OPTIONS(.temperature = 1), "xxxxxx");
  assert_keeps(SQUALL_SAMPLER_OPTIONS(.temperature = 0.5F), "xxxxxx");
  assert_keeps(SQUALL_SAMPLER_OPTIONS(.temperature = 3, .top_k = 100, .top_p = 1, .typical_p = 1), "xxxxxx");
}

Test(sampler, top_k_breaks_ties_by_token) {
  assert_keeps(WARM(.top_k = 1), ".x....");
  assert_keeps(WARM(.top_k = 2), ".x.x..");
  assert_keeps(SQUALL_SAMPLER_OPTIONS(.temperature = 2, .top_k = 4), "xx.x.x");
}

Test(sampler, top_p_keeps_the_token_that_reaches_it) {
  assert_keeps(WARM(.top_p = 1e-30F), ".x....");
  assert_keeps(WARM(.top_p = 0.59F), ".x.x..");
  assert_keeps(WARM(.top_p = 0.61F), ".x.x.x");
  assert_keeps(WARM(.top_p = 0.8F), "xx.x.x");
  assert_keeps(WARM(.top_p = 0.8F, .min_p = 0.01F), "xx.x.x");
}

Test(sampler, top_p_breaks_ties_by_token_in_a_larger_vocabulary) {
  const float logits[100] = {0};
  int counts[100] = {0};
  squall_sampler *sampler = make(WARM(.top_p = 0.395F));
  for (int i = 0; i < DRAWS; i++) counts[draw(sampler, logits, 100)]++;
  for (int i = 0; i < 100; i++) cr_assert(i < 40 ? abs(counts[i] - DRAWS / 40) < 64 : !counts[i], "token %d", i);
  squall_sampler_free(sampler);
}

Test(sampler, min_p_is_a_share_of_the_likeliest) {
  assert_keeps(WARM(.min_p = 0.37F), ".x.x.x");
  assert_keeps(WARM(.min_p = 0.38F), ".x.x..");
  assert_keeps(WARM(.min_p = 1), ".x....");
  assert_keeps(SQUALL_SAMPLER_OPTIONS(.temperature = 0.5F, .min_p = 0.2F), ".x.x..");
}

// The entropy is 1.58 nats, and the surprises are 2.30, 0.92, 3.00, 1.61, 2.30 and 1.90.
Test(sampler, typical_keeps_those_nearest_the_entropy) {
  assert_keeps(WARM(.typical_p = 0.19F), "...x..");
  assert_keeps(WARM(.typical_p = 0.34F), "...x.x");
  assert_keeps(WARM(.typical_p = 0.36F), ".x.x.x");
}

Test(sampler, steps_run_in_their_order) {
  // Squared, the two likeliest have 0.82 of the weight. Of the top three, they have 0.8.
  assert_keeps(SQUALL_SAMPLER_OPTIONS(.temperature = 0.5F, .top_p = 0.78F), ".x.x..");
  assert_keeps(SQUALL_SAMPLER_OPTIONS(.temperature = 0.5F, .top_p = 0.78F, .order = "top_p;temperature"), "xx.x.x");
  assert_keeps(WARM(.top_k = 3, .top_p = 0.78F), ".x.x..");
  assert_keeps(WARM(.top_k = 3, .top_p = 0.78F, .order = "top_p;top_k"), ".x.x.x");
  assert_keeps(WARM(.typical_p = 0.34F, .min_p = 0.7F, .top_k = 1, .order = "typ_p;min_p"), "...x.x");
}

Test(sampler, biases_add_up_and_come_before_the_penalty) {
  const squall_logit_bias biases[] = {{0, -INFINITY}, {1, 1.5F}, {1, 1.5F}, {2, -0.5F}};
  assert_logits(WARM(.biases = biases, .bias_count = 4), "", "", (double[]){-INFINITY, 2, 0.5, -1, 1, -1});
  assert_logits(WARM(.biases = biases, .bias_count = 4, .repetition_penalty = 2), "01", "",
                (double[]){-INFINITY, 1, 0.5, -1, 1, -1});
}

Test(sampler, the_repetition_penalty_counts_a_token_once) {
  assert_logits(WARM(.repetition_penalty = 2), "0010", "22", (double[]){0.5, -2, 0.5, -1, 1, -1});
  assert_logits(WARM(.repetition_penalty = 2, .penalty_window = 3), "0010", "22", (double[]){0.5, -1, 0.5, -1, 1, -1});
  assert_logits(WARM(.repetition_penalty = 2, .order = "temperature"), "0010", "", (double[]){1, -1, 1, -1, 1, -1});
}

Test(sampler, frequency_and_presence_count_what_was_drawn) {
  assert_logits(WARM(.frequency_penalty = 0.5F), "44", "0020", (double[]){-0.5, -1, 0.5, -1, 1, -1});
  assert_logits(WARM(.presence_penalty = 0.7F), "44", "0020", (double[]){0.3, -1, 0.3, -1, 1, -1});
  assert_logits(WARM(.frequency_penalty = -0.5F, .presence_penalty = 2, .penalty_window = 3), "44", "0020",
                (double[]){0, -1, -0.5, -1, 1, -1});
}

// The text ends with 135. Earlier, 135 was followed by 0, 35 by 2, and 5 by 4.
Test(sampler, dry_grows_with_the_repeat) {
  assert_logits(WARM(.dry_multiplier = 0.8F), "135035254", "135", (double[]){1 - 0.8 * 1.75, -1, 0.2, -1, 1, -1});
  assert_logits(WARM(.dry_multiplier = 0.2F, .dry_base = 3, .dry_allowed_length = 1), "135035254", "135",
                (double[]){-0.8, -1, 0.4, -1, 0.8, -1});
  assert_logits(WARM(.dry_multiplier = 0.8F, .dry_window = 10), "135035254", "135", (double[]){1, -1, 0.2, -1, 1, -1});
}

static squall_token greedy_after(const squall_sampler_options *options, const squall_token *text, size_t count,
                                 const float *logits, size_t size) {
  squall_sampler *sampler = make(options);
  must(squall_sampler_start(sampler, text, count));
  const squall_token token = draw(sampler, logits, size);
  squall_sampler_free(sampler);
  return token;
}

// With a base of 2, token 0 loses 2^(n - 1) for a repeat of n. Token 3 is in no text, and stands just above or below.
Test(sampler, dry_finds_the_longest_repeat_in_any_text) {
  const squall_sampler_options *options =
      SQUALL_SAMPLER_OPTIONS(.dry_multiplier = 1, .dry_base = 2, .dry_allowed_length = 1);
  uint64_t seed = 3;
  for (int round = 0; round < 500; round++) {
    squall_token text[20];
    for (int i = 0; i < 20; i++) text[i] = (squall_token)(sq_random_bits(&seed) % 5 / 2 % (2 + round % 2));
    int longest = 0;
    for (int next = 1; next < 20; next++)
      for (int n = 1; text[next] == 0 && n <= next && text[next - n] == text[20 - n]; n++)
        longest = (int)sq_max(longest, n);
    const float left = longest ? -ldexpf(1, longest - 1) : 0;
    cr_assert_eq(greedy_after(options, text, 20, (float[]){0, -1e9F, -1e9F, left + 0.25F}, 4), 3, "round %d", round);
    cr_assert_eq(greedy_after(options, text, 20, (float[]){0, -1e9F, -1e9F, left - 0.25F}, 4), 0, "round %d", round);
  }
}

Test(sampler, no_repeat_spans_a_breaker) {
  vocabulary v = vocabulary_open(NULL, NULL);
  static const struct {
    const char *text, *breaker;
    char next;
    bool penalised;
  } cases[] = {{"xabc xab", NULL, 'c', true}, {"x:bc x:b", NULL, 'c', false}, {"xab: xab", NULL, ':', false},
               {"x:bc x:b", "!", 'c', true},  {"xabc xab", "xa", 'c', false}, {"xabc xab", "ya", 'c', true}};
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    const token_list text = tokens_of(&v, cases[i].text);
    float logits[TINY_VOCABULARY] = {0};
    logits[BYTE_TOKEN(cases[i].next)] = 0.5F;
    const char *const breakers[] = {cases[i].breaker, NULL};
    const squall_token token = greedy_after(SQUALL_SAMPLER_OPTIONS(.dry_multiplier = 1, .tokenizer = v.tokenizer,
                                                                   .dry_breakers = *breakers ? breakers : NULL),
                                            text.items, text.count, logits, TINY_VOCABULARY);
    cr_assert_eq(token != BYTE_TOKEN(cases[i].next), cases[i].penalised, "case %zu", i);
  }
  vocabulary_free(&v);
}

// At first mu is 2 tau. The surprises are 3.32, 1.32, 4.32, 2.32, 3.32 and 2.74 bits.
Test(sampler, mirostat_2_drops_what_surprises_more_than_mu) {
  assert_keeps(WARM(.mirostat = 2, .mirostat_tau = 1.5F, .top_k = 1), ".x.x.x");
  assert_keeps(WARM(.mirostat = 2, .mirostat_tau = 1.2F), ".x.x..");
  assert_keeps(WARM(.mirostat = 2, .mirostat_tau = 0.1F), ".x....");
}

// With Zipf's exponent 2, k = sqrt(2^mu / (1 - 1/6)): 3.1 for a mu of 3, and 4.4 for 4.
Test(sampler, mirostat_1_takes_k_from_zipfs_law) {
  float logits[TOKENS];
  for (int i = 0; i < TOKENS; i++) logits[i] = -2 * logf((float)i + 1);
  assert_weights(WARM(.mirostat = 1, .mirostat_tau = 1.5F), "", "", logits, (double[]){1, 1 / 4., 1 / 9., 0, 0, 0});
  assert_weights(WARM(.mirostat = 1, .mirostat_tau = 2), "", "", logits, (double[]){1, 1 / 4., 1 / 9., 1 / 16., 0, 0});
}

// On Zipf's law, a token's number is its rank, so the test can follow mu and the cut.
Test(sampler, mirostat_follows_its_update_and_holds_the_surprise_at_tau) {
  enum { COUNT = 300, STEPS = 2000 };
  const double exponent = 1.25, tau = 3, eta = 0.2;
  float logits[COUNT];
  double sums[COUNT + 1] = {0};
  for (int i = 0; i < COUNT; i++)
    logits[i] = (float)(-exponent * log(i + 1)), sums[i + 1] = sums[i] + exp((double)logits[i]);
  for (int version = 1; version <= 2; version++) {
    squall_sampler *sampler = make(WARM(.mirostat = version, .mirostat_tau = 3, .mirostat_eta = 0.2F));
    double mu = 2 * tau, mean = 0;
    for (int step = 0; step < STEPS; step++) {
      const double factor = version == 1 ? (exponent - 1) / (1 - pow(COUNT, 1 - exponent)) : 1 / sums[COUNT];
      const int kept = (int)fmax(1, fmin(pow(factor * exp2(mu), 1 / exponent), COUNT));
      const squall_token token = draw(sampler, logits, COUNT);
      if (token >= kept) cr_assert_fail("version %d drew token %d of %d", version, token, kept);
      const double surprise = -log2(exp((double)logits[token]) / sums[kept]);
      mu -= eta * (surprise - tau);
      mean += surprise / STEPS;
    }
    cr_assert_float_eq(mean, tau, 0.02);
    squall_sampler_free(sampler);
  }
}

typedef struct {
  double key, weight;
  squall_token token;
} ranked;

static int by_key(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  return a->key != b->key ? (a->key < b->key) - (a->key > b->key) : a->token - b->token;
}

// The set must hold the first tokens by key, up to the one that reaches `share` of the weight, give or take rounding.
static void assert_as_sorted(const sq_candidates *set, ranked *all, size_t count, double share) {
  bool *held = calloc(count, sizeof *held);
  for (size_t i = 0; i < set->count; i++) held[set->tokens[i]] = set->logits[i] > -INFINITY;
  qsort(all, count, sizeof *all, by_key);
  double total = 0, before = 0;
  for (size_t i = 0; i < count; i++) total += all[i].weight;
  for (size_t i = 0; i < count; i++) {
    if (fabs(before - share) > 2e-6 && held[all[i].token] != (before < share))
      cr_assert_fail("rank %zu, after %g of %g", i, before, share);
    before += all[i].weight / total;
  }
  free(held);
}

Test(sampler, filters_keep_what_sorting_a_large_vocabulary_would) {
  enum { COUNT = 20011 };
  static float logits[COUNT];
  static ranked all[COUNT];
  static const float spreads[] = {0, 0.01F, 1, 6};
  sq_candidates set = {0};
  uint64_t seed = 1;
  for (size_t round = 0; round < 4 * SQ_COUNT(spreads); round++) {
    const size_t filter = round % 4, k = filter ? 5000 : 200;
    double total = 0, mean = 0;
    for (int i = 0; i < COUNT; i++) {
      logits[i] = i % 97 ? spreads[round / 4] * roundf(64 * sq_random_bell(&seed)) / 64 : -INFINITY; // with ties
      total += exp((double)logits[i]);
      if (i % 97) mean += exp((double)logits[i]) * logits[i];
    }
    for (int i = 0; i < COUNT; i++)
      all[i] = (ranked){filter == 3 ? -fabs(logits[i] - mean / total) : logits[i],
                        filter < 2 ? 1 : exp((double)logits[i]), i};
    assert_ok(sq_logits_read((sq_logits){.rows = logits, .count = COUNT}, &set));
    assert_ok(sq_candidates_check(&set));
    if (filter < 2) sq_candidates_top_k(&set, k);
    if (filter == 2) sq_candidates_top_p(&set, 0.9F);
    if (filter == 3) sq_candidates_typical(&set, 0.9F);
    assert_as_sorted(&set, all, COUNT, filter < 2 ? ((double)k - 0.5) / COUNT : 0.9);
  }
  sq_candidates_free(&set);
}

Test(sampler, weights_are_accurate_far_into_the_tail) {
  sq_candidates set = {0};
  double worst = 0;
  for (int i = 0; i < 7900; i++) {
    const float logit = (float)i / -100;
    must(sq_logits_read((sq_logits){.rows = (float[]){logit, 0}, .count = 2}, &set));
    must(sq_candidates_check(&set));
    sq_candidates_draw(&set, &(uint64_t){0}, NULL);
    worst = fmax(worst, fabs(set.weights[0] / exp((double)logit) - 1));
  }
  cr_assert_lt(worst, 5e-7);
  sq_candidates_free(&set);
}

Test(sampler, greedy_takes_the_first_of_the_largest) {
  const float logits[] = {-3, -1, -2, -1};
  cr_assert_eq(greedy_after(NULL, NULL, 0, logits, 4), 1);
  cr_assert_eq(greedy_after(SQUALL_SAMPLER_OPTIONS(.temperature = 1e-44F, .top_p = 0.5F), NULL, 0, logits, 3), 1);
}

Test(sampler, the_seed_decides_the_tokens) {
  const float logits[100] = {0};
  squall_token tokens[3][16];
  for (int run = 0; run < 3; run++) {
    squall_sampler *sampler = make(WARM(.top_p = 0.9F, .repetition_penalty = 1.1F, .seed = run < 2 ? 7 : 8));
    for (size_t i = 0; i < 16; i++) tokens[run][i] = draw(sampler, logits, 50 + 3 * i);
    squall_sampler_free(sampler);
  }
  cr_assert_arr_eq(tokens[0], tokens[1], sizeof tokens[0]);
  cr_assert_arr_neq(tokens[0], tokens[2], sizeof tokens[0]);
}

static void count_warning(void *count, const char *message) { *(int *)count += strstr(message, "top_p") != NULL; }

Test(sampler, defaults_come_from_gguf) {
  vocabulary v = vocabulary_open(NULL, NULL);
  int warnings = 0;
  v.model->warner = (sq_warner){count_warning, &warnings};
  const sq_meta entries[] = {
      {"general.sampling.temp", SQ_META_REAL, .count = 1, .reals = &(double){0.5}},
      {"general.sampling.top_p", SQ_META_REAL, .count = 1, .reals = &(double){95}},
      {"general.sampling.top_k", SQ_META_INTEGER, .count = 1, .integers = &(int64_t){20}},
      {"general.sampling.penalty_last_n", SQ_META_INTEGER, .count = 1, .integers = &(int64_t){-1}}};
  for (size_t i = 0; i < SQ_COUNT(entries); i++) vocabulary_set(&v, entries[i]);
  squall_sampler_options *o = WARM(.top_p = 0.75F, .min_p = 0.25F, .penalty_window = 64);
  assert_ok(squall_sampler_defaults(v.model, o));
  cr_assert(o->temperature == 0.5F && o->top_k == 20 && o->top_p == 0.75F && o->min_p == 0.25F && !o->penalty_window);
  cr_assert_eq(warnings, 1);
  vocabulary_free(&v);
}

Test(sampler, defaults_come_from_generation_config) {
  static const char *const configs[] = {
      "{\"do_sample\": true, \"temperature\": 0.5, \"top_k\": 20, \"top_p\": null, \"repetition_penalty\": 1.25}",
      "{\"do_sample\": false, \"temperature\": 0.5}"};
  squall_sampler_options *o = WARM(.top_p = 0.75F, .penalty_window = 64);
  scratch_file("folder/config.json", "{}", 2);
  scratch_file("folder/tokenizer.json", "{}", 2);
  for (size_t i = 0; i < SQ_COUNT(configs); i++) {
    scratch_file("folder/generation_config.json", configs[i], strlen(configs[i]));
    squall_model *model;
    assert_ok(squall_model_open(scratch_path("folder"), NULL, &model));
    assert_ok(squall_sampler_defaults(model, o));
    cr_assert(o->temperature == (i ? 0 : 0.5F) && o->top_k == 20 && o->top_p == 0.75F);
    cr_assert(o->repetition_penalty == 1.25F && !o->penalty_window);
    squall_model_free(model);
  }
}

Test(sampler, bad_options_and_logits_are_errors) {
  const struct {
    squall_sampler_options options;
    const char *words;
  } cases[] = {
      {{.temperature = -1}, "temperature is -1"},
      {{.temperature = NAN}, "temperature is nan"},
      {{.temperature = INFINITY}, "temperature is inf"},
      {{.top_k = -1}, "top-k is -1"},
      {{.top_p = 1.5F}, "top-p is 1.5"},
      {{.min_p = NAN}, "min-p is nan"},
      {{.repetition_penalty = -1}, "repetition penalty is -1"},
      {{.dry_base = 0.5F}, "base is 0.5"},
      {{.mirostat = 3}, "version is 3"},
      {{.biases = &(squall_logit_bias){1, INFINITY}, .bias_count = 1}, "bias of token 1 is inf"},
      {{.order = "top_k;xtc"}, "no sampler 'xtc'"},
      {{.order = "top_k;top_k"}, "twice"},
      {{.order = "top_k;dry"}, "must come before"},
      {{.dry_breakers = (const char *[]){NULL}}, "needs a tokenizer"},
  };
  squall_sampler *sampler;
  for (size_t i = 0; i < SQ_COUNT(cases); i++) {
    squall_sampler_options options = cases[i].options;
    options.struct_size = sizeof options;
    assert_fails(squall_sampler_create(&options, &sampler), SQUALL_INVALID_ARGUMENT, cases[i].words);
  }
  sampler = make(WARM(.biases = &(squall_logit_bias){1, -INFINITY}, .bias_count = 1));
  squall_token token;
  const float logits[] = {-INFINITY, 0, NAN, INFINITY, 0};
  assert_fails(squall_sampler_draw(sampler, logits, 3, &token), SQUALL_INVALID_ARGUMENT, "token 2 is nan");
  assert_fails(squall_sampler_draw(sampler, logits + 3, 2, &token), SQUALL_INVALID_ARGUMENT, "token 0 is inf");
  assert_fails(squall_sampler_draw(sampler, logits, 2, &token), SQUALL_INVALID_ARGUMENT, "no token is left");
  assert_fails(squall_sampler_draw(sampler, logits + 1, 1, &token), SQUALL_INVALID_ARGUMENT, "outside the vocabulary");
  assert_fails(squall_sampler_draw(sampler, logits, 0, &token), SQUALL_INVALID_ARGUMENT, "needs logits");
  squall_sampler_free(sampler);
}
