// A sampler as a generator uses it, which chooses tokens of its own too, and holds only an answer to the grammar.
#ifndef SQ_ENGINE_SAMPLING_SAMPLER_H
#define SQ_ENGINE_SAMPLING_SAMPLER_H

#include "engine/sampling/logits.h"

#include <squall/sampler.h>

// What may be drawn beside the tokens that the grammar allows.
typedef struct {
  bool any;
  squall_token token; // -1 for none
} sq_exemption;

// Fails if a number among the options is out of its range.
squall_status *sq_sampler_check(const squall_sampler_options *options);
bool sq_sampler_has_grammar(const squall_sampler *sampler);
// A number from 0 up to 1, from the sampler's own stream.
double sq_sampler_uniform(squall_sampler *sampler);

// `continues` is as for the detokenizer that spells the text.
squall_status *sq_sampler_start(squall_sampler *sampler, const squall_token *prompt, size_t count, bool continues);
// Draws a token, and moves the logits from the device only if its best token or its candidates could give another.
squall_status *sq_sampler_choose(squall_sampler *sampler, sq_logits logits, sq_exemption exempt, squall_token *token);
// Adds a token to the text. The grammar skips one that is exempt.
squall_status *sq_sampler_accept(squall_sampler *sampler, squall_token token, sq_exemption exempt);

#endif
