// The draft model of --model-draft.
#ifndef SQ_CLI_CHAT_DRAFT_H
#define SQ_CLI_CHAT_DRAFT_H

#include "cli/session.h"

typedef struct {
  squall_model *model;
  squall_context *context;
  squall_sequence *sequence;
} sq_draft_model;

// Both do nothing without the flag. The first needs the session's tokenizer, and the second its context.
squall_status *sq_draft_model_open(sq_session *session, sq_draft_model *draft);
squall_status *sq_draft_model_load(const sq_session *session, sq_draft_model *draft);
void sq_draft_model_free(sq_draft_model *draft);

#endif
