// Fetching logits, normalising them, and classifier-free guidance.
#include "engine/sampling/logits.h"

#include <string.h>

squall_status *sq_logits_read(sq_logits logits, sq_candidates *set) {
  SQ_TRY(sq_candidates_reset(set, logits.count));
  if (logits.context) return squall_context_logits(logits.context, logits.output, set->logits);
  memcpy(set->logits, logits.rows + logits.output * logits.count, logits.count * sizeof(float));
  return NULL;
}

squall_status *sq_logits_normalize(sq_logits logits, sq_candidates *set) {
  SQ_TRY(sq_logits_read(logits, set));
  SQ_TRY(sq_candidates_check(set));
  sq_candidates_normalize(set);
  return NULL;
}

void sq_logits_guide(const sq_candidates *positive, sq_candidates *negative, float scale) {
  for (size_t i = 0; i < positive->count; i++)
    negative->logits[i] += scale * (positive->logits[i] - negative->logits[i]);
}
