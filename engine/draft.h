// Guessing an answer's next tokens, so that one step can check several.
#ifndef SQ_ENGINE_DRAFT_H
#define SQ_ENGINE_DRAFT_H

#include "engine/context.h"

enum { SQ_MOST_DRAFTED = 64 };

typedef struct {
  bool lookup;
  squall_sequence *sequence; // of a draft model, or NULL
  int32_t most;              // 0 for the default
  int32_t length;            // of the next draft; it follows how the last ones fared
  squall_token *text;
} sq_drafter;

squall_status *sq_drafter_start(sq_drafter *drafter, const squall_context *context);
void sq_drafter_free(sq_drafter *drafter);

// `tokens[0]` is to follow the sequence. Guesses up to `room` more, and puts them after it.
squall_status *sq_draft(sq_drafter *drafter, const squall_sequence *sequence, int32_t room,
                        squall_token tokens[static 1 + SQ_MOST_DRAFTED], int32_t *count);
void sq_drafter_learn(sq_drafter *drafter, int32_t drafted, int32_t accepted);

#endif
