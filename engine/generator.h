// A generator's step, from logits that need not be a context's.
#ifndef SQ_ENGINE_GENERATOR_H
#define SQ_ENGINE_GENERATOR_H

#include "engine/sampling/logits.h"

#include <squall/generate.h>

squall_status *sq_generator_step(squall_generator *generator, sq_logits logits, squall_piece *piece);

#endif
