// The sampling chain: its options, and its steps from logits to a token.
#include "engine/sampling/sampler.h"

#include "base/api.h"
#include "base/numbers.h"
#include "engine/context.h"
#include "engine/grammar/matcher.h"
#include "engine/sampling/penalties.h"
#include "engine/stops.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum { PENALTIES, DRY, TEMPERATURE, TOP_K, TOP_P, MIN_P, TYPICAL, STEP_COUNT } step;

static const char *const step_names[STEP_COUNT] = {"penalties", "dry",   "temperature", "top_k",
                                                   "top_p",     "min_p", "typ_p"};
// The filters come in transformers' order, for which models recommend their settings.
static const char usual_order[] = "penalties;dry;temperature;top_k;top_p;min_p;typ_p";

struct squall_sampler {
  squall_sampler_options options;
  step filters[STEP_COUNT]; // those that do something
  size_t filter_count;
  size_t leaders; // how many of the likeliest tokens decide a draw; 0 for all

  sq_penalties *penalties;
  sq_matcher *matcher;
  sq_candidates candidates;
  uint64_t random;
  double most_surprise; // Mirostat's mu, in bits
  sq_arena arena;
};

squall_status *sq_sampler_check(const squall_sampler_options *o) {
  const double large = 1e6;
  const struct {
    const char *name;
    double value, least, most;
  } ranges[] = {
      {"the temperature", o->temperature, 0, large},
      {"top-k", o->top_k, 0, INT32_MAX},
      {"top-p", o->top_p, 0, 1},
      {"min-p", o->min_p, 0, 1},
      {"typical-p", o->typical_p, 0, 1},
      {"the repetition penalty", o->repetition_penalty == 0 ? 1 : o->repetition_penalty, 1 / large, large},
      {"the frequency penalty", o->frequency_penalty, -large, large},
      {"the presence penalty", o->presence_penalty, -large, large},
      {"the penalties' window", o->penalty_window, 0, INT32_MAX},
      {"DRY's multiplier", o->dry_multiplier, 0, large},
      {"DRY's base", o->dry_base == 0 ? 1 : o->dry_base, 1, large},
      {"DRY's allowed length", o->dry_allowed_length, 0, INT32_MAX},
      {"DRY's window", o->dry_window, 0, INT32_MAX},
      {"Mirostat's version", o->mirostat, 0, 2},
      {"Mirostat's tau", o->mirostat_tau, 0, large},
      {"Mirostat's eta", o->mirostat_eta, 0, large},
  };
  for (size_t i = 0; i < SQ_COUNT(ranges); i++)
    if (!(ranges[i].value >= ranges[i].least && ranges[i].value <= ranges[i].most))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is %g, but must be from %.10g to %.10g", ranges[i].name,
                     ranges[i].value, ranges[i].least, ranges[i].most);
  for (size_t i = 0; i < o->bias_count; i++)
    if (!(o->biases[i].bias < INFINITY))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the bias of token %d is %g", o->biases[i].token, o->biases[i].bias);
  return NULL;
}

static void fill_defaults(squall_sampler_options *o) {
  static const char *const breakers[] = {"\n", ":", "\"", "*", NULL};
  if (!o->order) o->order = usual_order;
  if (o->repetition_penalty == 0) o->repetition_penalty = 1;
  if (o->dry_base == 0) o->dry_base = 1.75F;
  if (!o->dry_allowed_length) o->dry_allowed_length = 2;
  if (!o->dry_breakers) o->dry_breakers = breakers;
  if (o->mirostat_tau == 0) o->mirostat_tau = 5;
  if (o->mirostat_eta == 0) o->mirostat_eta = 0.1F;
}

static bool filters_anything(const squall_sampler_options *o, step filter) {
  if (o->mirostat && filter != TEMPERATURE) return false;
  switch (filter) {
  case TEMPERATURE: return true;
  case TOP_K: return o->top_k > 0;
  case TOP_P: return o->top_p > 0 && o->top_p < 1;
  case MIN_P: return o->min_p > 0;
  case TYPICAL: return o->typical_p > 0 && o->typical_p < 1;
  default: return false;
  }
}

static squall_status *read_order(squall_sampler *s) {
  squall_sampler_options *o = &s->options;
  unsigned named = 0;
  for (const char *at = o->order; *at;) {
    const sq_span name = {at, strcspn(at, ";")};
    at += name.size + (at[name.size] == ';');
    step next = 0;
    while (next < STEP_COUNT && !sq_span_is(name, step_names[next])) next++;
    if (next == STEP_COUNT)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no sampler '%.*s' among %s", (int)name.size, name.data,
                     usual_order);
    if (named >> next & 1) return sq_fail(SQUALL_INVALID_ARGUMENT, "the sampler %s comes twice", step_names[next]);
    if (next < TEMPERATURE && named >> (next + 1))
      return sq_fail(SQUALL_INVALID_ARGUMENT, "penalties and then dry must come before the other samplers");
    named |= 1U << next;
    if (filters_anything(o, next)) s->filters[s->filter_count++] = next;
  }
  if (!(named >> PENALTIES & 1)) o->repetition_penalty = 1, o->frequency_penalty = o->presence_penalty = 0;
  if (!(named >> DRY & 1)) o->dry_multiplier = 0;
  o->order = NULL; // the caller's
  return NULL;
}

// A temperature of 0 is greedy wherever it stands, and any other leaves the ranking as it is.
static size_t count_leaders(const squall_sampler *s) {
  if (s->options.temperature == 0) return 1;
  const size_t first = s->filter_count && s->filters[0] == TEMPERATURE;
  return first < s->filter_count && s->filters[first] == TOP_K ? (size_t)s->options.top_k : 0;
}

static squall_status *set_up(squall_sampler *s) {
  squall_sampler_options *o = &s->options;
  if (o->bias_count && !o->biases) return sq_fail(SQUALL_INVALID_ARGUMENT, "the sampler's biases are missing");
  if (!o->tokenizer && (o->grammar || o->dry_breakers))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a sampler with a grammar or with DRY's breakers needs a tokenizer");
  SQ_TRY(sq_sampler_check(o));
  fill_defaults(o);
  SQ_TRY(read_order(s));
  SQ_TRY(sq_copy_texts(&s->arena, "a DRY breaker", &o->dry_breakers));
  o->biases = (const squall_logit_bias *)sq_arena_copy(&s->arena, o->biases, o->bias_count * sizeof *o->biases);
  if (!o->biases) return sq_out_of_memory();
  s->leaders = count_leaders(s);
  s->random = o->seed;
  SQ_TRY(sq_penalties_create(o, &s->penalties));
  if (o->grammar) SQ_TRY(sq_matcher_create(o->grammar, o->tokenizer, &s->matcher));
  return squall_sampler_start(s, NULL, 0);
}

squall_status *squall_sampler_create(const squall_sampler_options *options, squall_sampler **sampler) {
  if (!sampler) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_sampler_create needs a place for the sampler");
  if (!(*sampler = calloc(1, sizeof **sampler))) return sq_out_of_memory();
  SQ_STRUCT_READ(&(*sampler)->options, options);
  squall_status *status = set_up(*sampler);
  if (status) squall_sampler_free(*sampler), *sampler = NULL;
  return status;
}

void squall_sampler_free(squall_sampler *sampler) {
  if (!sampler) return;
  sq_penalties_free(sampler->penalties);
  sq_matcher_free(sampler->matcher);
  sq_candidates_free(&sampler->candidates);
  sq_arena_free(&sampler->arena);
  free(sampler);
}

bool sq_sampler_has_grammar(const squall_sampler *sampler) { return sampler->matcher != NULL; }

double sq_sampler_uniform(squall_sampler *sampler) { return sq_random_uniform(&sampler->random); }

squall_status *sq_sampler_start(squall_sampler *sampler, const squall_token *prompt, size_t count, bool continues) {
  sampler->most_surprise = 2 * sampler->options.mirostat_tau;
  if (sampler->matcher) sq_matcher_reset(sampler->matcher, continues);
  return sq_penalties_start(sampler->penalties, prompt, count);
}

squall_status *squall_sampler_start(squall_sampler *sampler, const squall_token *prompt, size_t count) {
  if (!sampler || (count && !prompt))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_sampler_start needs a sampler and its prompt");
  return sq_sampler_start(sampler, prompt, count, false);
}

static bool is_bound(const squall_sampler *s, sq_exemption exempt, squall_token token) {
  return s->matcher && !exempt.any && token != exempt.token;
}

static bool allows(squall_sampler *s, sq_exemption exempt, squall_token token) {
  return !is_bound(s, exempt, token) || sq_matcher_allows(s->matcher, token);
}

static int by_rank(const void *left, const void *right) {
  const sq_scored *a = left, *b = right;
  return sq_outranks(*b, *a) - sq_outranks(*a, *b);
}

// While penalties and the grammar only lower logits, a token that the device left out stays below its last candidate.
// So if enough candidates stay at or above that one, they are the leaders of the whole vocabulary.
static squall_status *take_device_candidates(squall_sampler *s, sq_logits logits, sq_exemption exempt, bool *taken) {
  const size_t count = sq_candidate_count(logits.context);
  if (s->leaders > count) return NULL;
  squall_token tokens[SQ_MAX_TOP_K];
  float values[SQ_MAX_TOP_K];
  SQ_TRY(squall_context_candidates(logits.context, logits.output, count, tokens, values));
  sq_scored ranked[SQ_MAX_TOP_K];
  for (size_t i = 0; i < count; i++)
    ranked[i] = (sq_scored){sq_penalties_adjust(s->penalties, tokens[i], values[i]), tokens[i]};
  qsort(ranked, count, sizeof *ranked, by_rank);

  const sq_scored last = {values[count - 1], tokens[count - 1]};
  size_t kept = 0;
  for (size_t i = 0; i < count && kept < s->leaders && !sq_outranks(last, ranked[i]); i++)
    if (allows(s, exempt, ranked[i].token)) ranked[kept++] = ranked[i];
  if (kept < s->leaders) return NULL;
  *taken = true;
  SQ_TRY(sq_candidates_reset(&s->candidates, kept));
  sq_candidates_assign(&s->candidates, ranked, kept);
  return NULL;
}

static squall_status *take_all(squall_sampler *s, sq_logits logits, sq_exemption exempt) {
  SQ_TRY(sq_logits_read(logits, &s->candidates));
  float *values = s->candidates.logits;
  sq_penalties_apply(s->penalties, values);
  if (s->matcher && !exempt.any) {
    const bool spares = exempt.token >= 0 && (size_t)exempt.token < logits.count;
    const float spared = spares ? values[exempt.token] : 0;
    SQ_TRY(sq_matcher_mask(s->matcher, values, logits.count));
    if (spares) values[exempt.token] = spared;
  }
  return sq_candidates_check(&s->candidates);
}

static void run_filters(squall_sampler *s, size_t count) {
  const squall_sampler_options *o = &s->options;
  sq_candidates *set = &s->candidates;
  for (size_t i = 0; i < count; i++) switch (s->filters[i]) {
    case TEMPERATURE: sq_candidates_temper(set, o->temperature); break;
    case TOP_K: sq_candidates_top_k(set, (size_t)o->top_k); break;
    case TOP_P: sq_candidates_top_p(set, o->top_p); break;
    case MIN_P: sq_candidates_min_p(set, o->min_p); break;
    default: sq_candidates_typical(set, o->typical_p); break;
    }
}

// Mirostat 1 fits Zipf's law to the likeliest tokens, and keeps as many as would give the surprise that it wants.
// See Basu et al., "Mirostat", 2021: equations 2 and 30.
static size_t zipf_top_k(const sq_candidates *set, double most_surprise) {
  sq_scored leaders[100];
  const size_t count = sq_candidates_leaders(set, SQ_COUNT(leaders), leaders);
  double product = 0, square = 0;
  for (size_t rank = 1; rank < count; rank++) {
    const double t = log((double)(rank + 1) / (double)rank);
    product += t * (leaders[rank - 1].logit - leaders[rank].logit) * set->sharpness;
    square += t * t;
  }
  if (count < 2) return 1;
  const double exponent = product / square, epsilon = exponent - 1, log_count = log((double)set->count);
  const double factor = epsilon == 0 ? 1 / log_count : epsilon / -expm1(-epsilon * log_count);
  return (size_t)fmax(1, fmin(pow(factor * exp2(most_surprise), 1 / exponent), (double)set->count));
}

static squall_token draw(squall_sampler *s) {
  const squall_sampler_options *o = &s->options;
  sq_candidates *set = &s->candidates;
  if (s->leaders == 1) {
    sq_candidates_top_k(set, 1);
    return set->tokens[0];
  }
  const bool ends_in_top_p = s->filter_count && s->filters[s->filter_count - 1] == TOP_P;
  run_filters(s, s->filter_count - ends_in_top_p);
  if (ends_in_top_p) return sq_candidates_draw_top_p(set, o->top_p, &s->random);
  if (o->mirostat == 1) sq_candidates_top_k(set, zipf_top_k(set, s->most_surprise));
  if (o->mirostat == 2) sq_candidates_at_least(set, exp2(-s->most_surprise));
  double probability;
  const squall_token token = sq_candidates_draw(set, &s->random, &probability);
  if (o->mirostat) s->most_surprise -= o->mirostat_eta * (-log2(probability) - o->mirostat_tau);
  return token;
}

squall_status *sq_sampler_choose(squall_sampler *sampler, sq_logits logits, sq_exemption exempt, squall_token *token) {
  SQ_TRY(sq_penalties_prepare(sampler->penalties, logits.count));
  const bool device_may_know = logits.context && sampler->leaders && !sq_penalties_raise(sampler->penalties);
  if (device_may_know && sampler->leaders == 1) {
    SQ_TRY(squall_context_best_token(logits.context, logits.output, token));
    if (!sq_penalties_touch(sampler->penalties, *token) && allows(sampler, exempt, *token)) return NULL;
  }
  bool taken = false;
  if (device_may_know) SQ_TRY(take_device_candidates(sampler, logits, exempt, &taken));
  if (!taken) SQ_TRY(take_all(sampler, logits, exempt));
  *token = draw(sampler);
  return NULL;
}

squall_status *sq_sampler_accept(squall_sampler *sampler, squall_token token, sq_exemption exempt) {
  if (is_bound(sampler, exempt, token)) SQ_TRY(sq_matcher_accept(sampler->matcher, token));
  return sq_penalties_push(sampler->penalties, token);
}

squall_status *squall_sampler_draw(squall_sampler *sampler, const float *logits, size_t count, squall_token *token) {
  if (!sampler || !logits || !token || count == 0 || count > INT32_MAX)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_sampler_draw needs logits, a sampler and a place for the token");
  const sq_exemption none = {.token = -1};
  SQ_TRY(sq_sampler_choose(sampler, (sq_logits){.rows = logits, .count = count}, none, token));
  return sq_sampler_accept(sampler, *token, none);
}
