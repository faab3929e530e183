// Where a step's logits are, and what is computed from all of them: log-probabilities and guidance.
#ifndef SQ_ENGINE_SAMPLING_LOGITS_H
#define SQ_ENGINE_SAMPLING_LOGITS_H

#include "engine/sampling/candidates.h"

#include <squall/context.h>

typedef struct {
  squall_context *context; // whose last batch has them; or NULL, and then
  const float *rows;       // [outputs, count]
  size_t output, count;
} sq_logits;

// Starts the set over with these logits, unchecked.
squall_status *sq_logits_read(sq_logits logits, sq_candidates *set);
// Starts the set over with their log-probabilities.
squall_status *sq_logits_normalize(sq_logits logits, sq_candidates *set);
// Turns `negative` into negative + scale * (positive - negative). Both hold log-probabilities.
void sq_logits_guide(const sq_candidates *positive, sq_candidates *negative, float scale);

#endif
