// A generator's step, from logits that need not be a context's.
#ifndef SQ_ENGINE_GENERATOR_H
#define SQ_ENGINE_GENERATOR_H

#include "engine/sampling/logits.h"

#include <squall/generate.h>

squall_status *sq_generator_step(squall_generator *generator, sq_logits logits, squall_piece *piece);
// Adds a token that was chosen in another way. The sampler does not hear of it.
squall_status *sq_generator_take(squall_generator *generator, squall_token token, squall_piece *piece);
// The caller's, or a greedy one.
squall_sampler *sq_generator_sampler(const squall_generator *generator);

#endif
