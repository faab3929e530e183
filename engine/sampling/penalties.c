// Logit bias; repetition, frequency and presence penalties; and DRY.
#include "engine/sampling/penalties.h"

#include "base/numbers.h"
#include "engine/tokenizer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const float most_change = 1e30F; // keeps a logit finite

typedef struct {
  squall_token token;
  bool breaks;   // a DRY breaker ends in it
  int32_t match; // scratch: how many tokens up to this one equal the last of the text
} text_token;

typedef struct {
  squall_token token;
  bool seen;      // in the penalties' window
  int32_t drawn;  // times, in that window
  int32_t repeat; // the longest that it would extend
  float bias;
} change;

struct sq_penalties {
  const squall_sampler_options *options;
  text_token *text;
  size_t length, capacity, prompt_length;
  size_t unbroken; // the tokens since the last breaker
  sq_text tail;    // the last bytes of the text, in which a breaker may have begun

  size_t vocabulary_size, change_count;
  change *changes; // the first is blank
  int32_t *places; // by token, its index in `changes`
  bool raises;
};

squall_status *sq_penalties_create(const squall_sampler_options *options, sq_penalties **penalties) {
  if (!(*penalties = calloc(1, sizeof **penalties))) return sq_out_of_memory();
  (*penalties)->options = options;
  return NULL;
}

void sq_penalties_free(sq_penalties *penalties) {
  if (!penalties) return;
  free(penalties->text);
  free(penalties->changes);
  free(penalties->places);
  sq_text_free(&penalties->tail);
  free(penalties);
}

static bool penalizes(const squall_sampler_options *options) {
  return options->repetition_penalty != 1 || options->frequency_penalty != 0 || options->presence_penalty != 0;
}

static squall_status *find_breaker(sq_penalties *p, text_token *last) {
  sq_text *tail = &p->tail;
  const size_t old = tail->size;
  SQ_TRY(sq_tokenizer_decode(p->options->tokenizer->tokenizer, &(sq_decoding){.started = true}, last->token, tail));
  if (tail->size == old) return NULL;
  size_t longest = 0;
  for (const char *const *breaker = p->options->dry_breakers; *breaker; breaker++) {
    const size_t size = strlen(*breaker), from = old >= size ? old - size + 1 : 0;
    last->breaks |= memmem(tail->data + from, tail->size - from, *breaker, size) != NULL;
    if (size > longest) longest = size;
  }
  if (tail->size <= longest) return NULL;
  memmove(tail->data, tail->data + tail->size - longest, longest);
  tail->size = longest;
  return NULL;
}

squall_status *sq_penalties_push(sq_penalties *p, squall_token token) {
  if (!penalizes(p->options) && p->options->dry_multiplier == 0) return NULL;
  if (p->length == p->capacity) {
    text_token *text = reallocarray(p->text, 2 * p->capacity + 256, sizeof *text);
    if (!text) return sq_out_of_memory();
    p->text = text;
    p->capacity = 2 * p->capacity + 256;
  }
  text_token *last = &p->text[p->length++];
  *last = (text_token){token};
  if (p->options->dry_multiplier != 0 && p->options->tokenizer) SQ_TRY(find_breaker(p, last));
  p->unbroken = last->breaks ? 0 : p->unbroken + 1;
  return NULL;
}

squall_status *sq_penalties_start(sq_penalties *p, const squall_token *prompt, size_t count) {
  p->length = p->unbroken = p->tail.size = 0;
  for (size_t i = 0; i < count; i++) SQ_TRY(sq_penalties_push(p, prompt[i]));
  p->prompt_length = p->length;
  return NULL;
}

// NULL for a token outside the vocabulary.
static change *change_of(sq_penalties *p, squall_token token) {
  if (token < 0 || (size_t)token >= p->vocabulary_size) return NULL;
  if (!p->places[token]) {
    p->places[token] = (int32_t)++p->change_count;
    p->changes[p->change_count] = (change){token};
  }
  return &p->changes[p->places[token]];
}

static size_t window_start(const sq_penalties *p, int32_t window) {
  return window && (size_t)window < p->length ? p->length - (size_t)window : 0;
}

static void count_tokens(sq_penalties *p) {
  const squall_sampler_options *options = p->options;
  const size_t first = window_start(p, options->penalty_window);
  for (size_t i = options->repetition_penalty == 1 ? (size_t)sq_max(first, p->prompt_length) : first; i < p->length;
       i++) {
    change *found = change_of(p, p->text[i].token);
    if (!found) continue;
    found->seen = true;
    found->drawn += i >= p->prompt_length;
  }
  p->raises |= options->repetition_penalty < 1 || options->frequency_penalty < 0 || options->presence_penalty < 0;
}

// The Z algorithm, backwards from the last token: what one match has shown is not compared again, so time is linear.
static void find_repeats(sq_penalties *p) {
  const ptrdiff_t count = (ptrdiff_t)(p->length - window_start(p, p->options->dry_window));
  if (count < 2 || p->unbroken < (size_t)p->options->dry_allowed_length) return;
  text_token *last = &p->text[p->length - 1];
  for (ptrdiff_t back = 1, known_from = 0, known_to = 0; back < count; back++) {
    ptrdiff_t match = back < known_to ? sq_min(last[known_from - back].match, known_to - back) : 0;
    while (back + match < count && last[-match].token == last[-back - match].token) match++;
    last[-back].match = (int32_t)match;
    if (back + match > known_to) known_from = back, known_to = back + match;

    const text_token *next = &last[1 - back];
    const int64_t repeat = sq_min(match, (int64_t)p->unbroken);
    change *found = repeat >= p->options->dry_allowed_length && !next->breaks ? change_of(p, next->token) : NULL;
    if (found) found->repeat = (int32_t)sq_max(found->repeat, repeat);
  }
}

static squall_status *clear_changes(sq_penalties *p, size_t vocabulary_size) {
  for (; p->change_count; p->change_count--) p->places[p->changes[p->change_count].token] = 0;
  p->raises = false;
  if (vocabulary_size == p->vocabulary_size) return NULL;
  free(p->changes);
  free(p->places);
  p->changes = calloc(vocabulary_size + 1, sizeof *p->changes);
  p->places = calloc(vocabulary_size, sizeof *p->places);
  p->vocabulary_size = p->changes && p->places ? vocabulary_size : 0;
  return p->vocabulary_size ? NULL : sq_out_of_memory();
}

squall_status *sq_penalties_prepare(sq_penalties *p, size_t vocabulary_size) {
  const squall_sampler_options *options = p->options;
  SQ_TRY(clear_changes(p, vocabulary_size));
  for (const squall_logit_bias *bias = options->biases; bias < options->biases + options->bias_count; bias++) {
    change *found = change_of(p, bias->token);
    if (!found)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "token %d has a bias, but is outside the vocabulary of %zu", bias->token,
                     vocabulary_size);
    found->bias = fminf(found->bias + bias->bias, most_change);
    p->raises |= bias->bias > 0;
  }
  if (penalizes(options)) count_tokens(p);
  if (options->dry_multiplier != 0) find_repeats(p);
  return NULL;
}

bool sq_penalties_raise(const sq_penalties *p) { return p->raises; }

bool sq_penalties_touch(const sq_penalties *p, squall_token token) { return p->places[token] != 0; }

static float changed(const squall_sampler_options *options, const change *c, float logit) {
  logit += c->bias;
  if (c->seen) logit = logit > 0 ? logit / options->repetition_penalty : logit * options->repetition_penalty;
  if (c->drawn) logit -= (float)c->drawn * options->frequency_penalty + options->presence_penalty;
  if (!c->repeat) return logit;
  const float growth = powf(options->dry_base, (float)(c->repeat - options->dry_allowed_length));
  return logit - fminf(options->dry_multiplier * growth, most_change);
}

float sq_penalties_adjust(const sq_penalties *p, squall_token token, float logit) {
  return changed(p->options, &p->changes[p->places[token]], logit);
}

void sq_penalties_apply(const sq_penalties *p, float *logits) {
  for (const change *c = p->changes + 1; c <= p->changes + p->change_count; c++)
    logits[c->token] = changed(p->options, c, logits[c->token]);
}
