// The run command: one answer, or a chat on a terminal.
#include "cli/chat/chat.h"
#include "cli/chat/sampling.h"
#include "cli/chat/saved.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"

static squall_status *open_template(sq_session *session, const char *source) {
  squall_status *status = squall_template_create(session->tokenizer, source, &session->chat_template);
  if (source || squall_status_code(status) != SQUALL_NOT_FOUND)
    return sq_annotate(status, "cannot use the chat template (--raw goes without it)");
  squall_status_free(status);
  if (session->summary.encoder_decoder && !session->arguments->system) return NULL;
  sq_note("the model has no chat template, so it continues the text, as with --raw%s",
          session->arguments->system ? ", and --system is left out" : "");
  return NULL;
}

static squall_status *converse(sq_conversation *talk) {
  sq_session *session = talk->session;
  const sq_arguments *arguments = session->arguments;
  if (arguments->raw && (arguments->system || arguments->template_file))
    return sq_fail(SQ_WRONG_USAGE, "--raw uses no template, so it takes neither --system nor --chat-template-file");
  sq_span text;
  SQ_TRY(sq_read_input(arguments, &text));
  if (!arguments->prompt) text = sq_without_newline(text);
  if (text.data && !text.size && !arguments->prompt && !arguments->file)
    return sq_fail(SQ_WRONG_USAGE, "there is no prompt: give -p TEXT or -f FILE, or pipe one in");
  const char *source;
  SQ_TRY(sq_read_string(session->arena, arguments->template_file, &source));
  SQ_TRY(sq_open_grammar(session));

  SQ_TRY(sq_session_prepare(session));
  SQ_TRY(squall_tokenizer_create(session->model, &session->tokenizer));
  if (!arguments->raw) SQ_TRY(open_template(session, source));
  SQ_TRY(sq_open_sampler(session));
  SQ_TRY(sq_draft_model_open(session, &talk->draft));
  if (text.data) SQ_TRY(sq_conversation_ask(talk, text));
  SQ_TRY(sq_session_load(session, arguments->context.context_size, arguments->context.batch_size));
  SQ_TRY(sq_draft_model_load(session, &talk->draft));
  SQ_TRY(sq_read_prompt_cache(talk));
  return text.data ? sq_conversation_answer(talk) : sq_chat(talk);
}

static squall_status *run(sq_session *session) {
  sq_conversation talk;
  squall_status *status = sq_conversation_open(&talk, session);
  if (!status) status = converse(&talk);
  sq_conversation_close(&talk);
  return status;
}

squall_status *sq_command_run(const sq_arguments *arguments) { return sq_with_session(arguments, run); }
