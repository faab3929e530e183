// Choosing a token from logits, by a chain of steps: bias, penalties, DRY and a grammar, then the filters in order.
#ifndef SQUALL_SAMPLER_H
#define SQUALL_SAMPLER_H

#include <squall/grammar.h>
#include <squall/text.h>

// Holds a random state and the text so far, so each stream of text needs its own.
typedef struct squall_sampler squall_sampler;

typedef struct {
  squall_token token;
  float bias; // added to its logit; -INFINITY bans it
} squall_logit_bias;

// Zero turns a step off, and chooses the default of a step's other settings.
typedef struct {
  size_t struct_size;
  uint64_t seed;

  float temperature; // 0 is greedy
  int32_t top_k;     // keep the k likeliest tokens
  float top_p;       // keep the fewest whose probabilities reach p
  float min_p;       // keep those at least p times as likely as the likeliest
  float typical_p;   // keep the fewest that reach p, of those whose surprise is nearest the entropy
  // The steps that run. Default "penalties;dry;temperature;top_k;top_p;min_p;typ_p". The first two can only lead.
  const char *order;

  const squall_logit_bias *biases; // [bias_count]
  size_t bias_count;

  float repetition_penalty; // divides a positive logit, and multiplies a negative one, if the token has come before
  float frequency_penalty;  // is subtracted for each time that the token was drawn
  float presence_penalty;   // is subtracted if it was drawn at all
  int32_t penalty_window;   // these three see only this many of the last tokens. Default: all

  // A token that would extend a repeat of n >= allowed_length tokens loses multiplier * base^(n - allowed_length).
  float dry_multiplier;
  float dry_base;                  // default 1.75
  int32_t dry_allowed_length;      // default 2
  int32_t dry_window;              // default: all tokens
  const char *const *dry_breakers; // no repeat spans one; ends with NULL. Default: newline, colon, quote and asterisk

  int32_t mirostat;   // version 1 or 2, which takes the place of every filter but the temperature
  float mirostat_tau; // the surprise to aim for, in bits. Default 5
  float mirostat_eta; // the learning rate. Default 0.1

  // These two must outlive the sampler. Everything else is copied.
  const squall_grammar *grammar;
  const squall_tokenizer *tokenizer; // without it, DRY has no breakers
} squall_sampler_options;
#define SQUALL_SAMPLER_OPTIONS(...) SQUALL_STRUCT(squall_sampler_options, __VA_ARGS__)

// Overwrites the options that the model recommends values for, in generation_config.json or in general.sampling.*.
SQUALL_API squall_status *squall_sampler_defaults(const squall_model *model, squall_sampler_options *options);

SQUALL_API squall_status *squall_sampler_create(const squall_sampler_options *options, squall_sampler **sampler);
SQUALL_API void squall_sampler_free(squall_sampler *sampler);

// Begins a new text after this prompt: penalties, Mirostat and the grammar start over, and the random numbers go on.
SQUALL_API squall_status *squall_sampler_start(squall_sampler *sampler, const squall_token *prompt, size_t count);
// Draws the text's next token from `count` logits, which may be -INFINITY.
SQUALL_API squall_status *squall_sampler_draw(squall_sampler *sampler, const float *logits, size_t count,
                                              squall_token *token);

#endif
