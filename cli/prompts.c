// The commands that show what a model would be given: tokenize and template.
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/session.h"

static squall_status *tokenize(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  sq_span text;
  SQ_TRY(sq_read_input(arguments, &text));
  if (!text.data) return sq_fail(SQ_WRONG_USAGE, "there is no text: give -p TEXT or -f FILE, or pipe it in");
  session->as_stored = true;
  SQ_TRY(sq_session_open_model(session));
  SQ_TRY(squall_tokenizer_create(session->model, &session->tokenizer));
  sq_integers tokens;
  SQ_TRY(sq_session_tokenize(session, text, &tokens));
  putchar('[');
  for (size_t i = 0; i < tokens.count; i++) printf("%s%d", i ? ", " : "", tokens.items[i]);
  puts("]");
  return NULL;
}

squall_status *sq_command_tokenize(const sq_arguments *arguments) { return sq_with_session(arguments, tokenize); }

static squall_status *render(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  if (!arguments->request) return sq_fail(SQ_WRONG_USAGE, "'template' needs --request FILE");
  if (!arguments->operand && !arguments->template_file)
    return sq_fail(SQ_WRONG_USAGE, "'template' needs a MODEL or --chat-template-file FILE");
  const char *request, *source;
  SQ_TRY(sq_read_string(session->arena, arguments->request, &request));
  SQ_TRY(sq_read_string(session->arena, arguments->template_file, &source));
  if (arguments->operand) {
    session->as_stored = true;
    SQ_TRY(sq_session_open_model(session));
    SQ_TRY(squall_tokenizer_create(session->model, &session->tokenizer));
  }
  SQ_TRY(squall_template_create(session->tokenizer, source, &session->chat_template));
  char *text;
  size_t size;
  SQ_TRY(squall_template_render(session->chat_template, request, &text, &size));
  sq_print_result((sq_span){text, size});
  squall_free(text);
  return NULL;
}

squall_status *sq_command_template(const sq_arguments *arguments) { return sq_with_session(arguments, render); }
