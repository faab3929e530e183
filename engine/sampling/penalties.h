// The steps that change a few tokens' logits: biases, and penalties for what the text already holds.
#ifndef SQ_ENGINE_SAMPLING_PENALTIES_H
#define SQ_ENGINE_SAMPLING_PENALTIES_H

#include <squall/sampler.h>

typedef struct sq_penalties sq_penalties;

// The options have their defaults filled in, and must outlive it.
squall_status *sq_penalties_create(const squall_sampler_options *options, sq_penalties **penalties);
void sq_penalties_free(sq_penalties *penalties);

squall_status *sq_penalties_start(sq_penalties *penalties, const squall_token *prompt, size_t count);
squall_status *sq_penalties_push(sq_penalties *penalties, squall_token token);

// Works out the changes for the next token, which the functions below tell of.
squall_status *sq_penalties_prepare(sq_penalties *penalties, size_t vocabulary_size);
// Whether any logit may grow.
bool sq_penalties_raise(const sq_penalties *penalties);
bool sq_penalties_touch(const sq_penalties *penalties, squall_token token);
float sq_penalties_adjust(const sq_penalties *penalties, squall_token token, float logit);
// Adjusts the logits of the whole vocabulary.
void sq_penalties_apply(const sq_penalties *penalties, float *logits);

#endif
