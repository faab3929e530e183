// Opening a draft model, and seeing that its tokens mean what the model's do.
#include "cli/chat/draft.h"

#include "base/numbers.h"
#include "cli/console.h"
#include "cli/convert.h"
#include "cli/hub/hub.h"

#include <string.h>

static bool spelled_alike(const squall_tokenizer *a, const squall_tokenizer *b, squall_token token) {
  char *bytes[2];
  size_t sizes[2];
  squall_status_free(squall_token_bytes(a, token, &bytes[0], &sizes[0]));
  squall_status_free(squall_token_bytes(b, token, &bytes[1], &sizes[1]));
  const bool alike = sizes[0] == sizes[1] && (!sizes[0] || memcmp(bytes[0], bytes[1], sizes[0]) == 0);
  squall_free(bytes[0]);
  squall_free(bytes[1]);
  return alike;
}

// Relatives often rename a few control tokens, which costs only a wrong guess.
static squall_status *compare_vocabularies(const squall_tokenizer *ours, const squall_tokenizer *theirs) {
  const int32_t count = (int32_t)sq_min(squall_tokenizer_size(ours), squall_tokenizer_size(theirs));
  int32_t different = 0;
  for (squall_token token = 0; token < count; token++) different += !spelled_alike(ours, theirs, token);
  if (different <= count / 20) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "%d of its %d tokens are not the model's; choose one of the same family",
                 different, count);
}

static squall_status *open_model(sq_session *session, const char *name, squall_model **model) {
  sq_session own = *session;
  SQ_TRY(sq_locate_model(own.arena, name, NULL, 0, &own.path, &own.quant));
  sq_conversion conversion;
  sq_conversion_start(&conversion, &own);
  const squall_model_options *options = SQUALL_MODEL_OPTIONS(.warn = sq_note_warning, .plugins = own.plugins,
                                                             .quantize = own.quant ? &conversion.options : NULL);
  SQ_TRY(sq_conversion_end(&conversion, squall_model_open(own.path, options, model)));
  squall_tokenizer *tokenizer;
  SQ_TRY(squall_tokenizer_create(*model, &tokenizer));
  squall_status *status = compare_vocabularies(session->tokenizer, tokenizer);
  squall_tokenizer_free(tokenizer);
  return status;
}

squall_status *sq_draft_model_open(sq_session *session, sq_draft_model *draft) {
  const char *name = session->arguments->answer.draft_model;
  return name ? sq_annotate(open_model(session, name, &draft->model), "the draft model") : NULL;
}

squall_status *sq_draft_model_load(const sq_session *session, sq_draft_model *draft) {
  if (!draft->model) return NULL;
  squall_model_summary summary = {.struct_size = sizeof summary};
  SQ_TRY(sq_annotate(squall_model_summarize(draft->model, NULL, &summary), "the draft model"));
  const int32_t size = squall_context_size(session->context), trained = summary.trained_context;
  const squall_context_options *options =
      SQUALL_CONTEXT_OPTIONS(.context_size = trained && trained < size ? trained : size,
                             .batch_size = session->arguments->context.batch_size);
  SQ_TRY(
      sq_annotate(squall_context_create(draft->model, session->device, options, &draft->context), "the draft model"));
  return squall_sequence_create(draft->context, &draft->sequence);
}

void sq_draft_model_free(sq_draft_model *draft) {
  squall_context_free(draft->context);
  squall_model_free(draft->model);
}
