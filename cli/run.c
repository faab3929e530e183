// The run command: one answer, or a chat on a terminal.
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/session.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

typedef struct {
  sq_session *session;
  json_t *messages;
  sq_integers cached; // the tokens that the sequence starts with
  sq_text answer;
} conversation;

// Ctrl-C during a chat's answer.
static volatile sig_atomic_t interrupted;

static void interrupt(int number) { interrupted = number; }

static squall_status *add_message(conversation *talk, const char *role, sq_span content) {
  SQ_TRY(sq_annotate(sq_utf8_check(content), "the %s message", role));
  json_array_append_new(talk->messages, json_pack("{ss ss%}", "role", role, "content", content.data, content.size));
  return NULL;
}

static squall_status *start_over(conversation *talk) {
  const char *system = talk->session->arguments->system;
  json_array_clear(talk->messages);
  return system ? add_message(talk, "system", sq_span_of(system)) : NULL;
}

static void drop_last_message(conversation *talk) {
  if (talk->session->chat_template) json_array_remove(talk->messages, json_array_size(talk->messages) - 1);
}

static squall_status *encode_messages(conversation *talk, sq_integers *prompt) {
  json_t *request = json_pack("{sO sb}", "messages", talk->messages, "add_generation_prompt", true);
  char *text = sq_allocated(json_dumps(request, 0));
  json_decref(request);
  squall_token *tokens;
  size_t count;
  squall_status *status = squall_template_tokenize(talk->session->chat_template, text, &tokens, &count);
  free(text);
  if (!status) *prompt = sq_session_keep_tokens(talk->session, tokens, count);
  return status;
}

// The prompt for the user's next text: the whole conversation, or without a template that text alone.
static squall_status *make_prompt(conversation *talk, sq_span text, sq_integers *prompt) {
  sq_session *session = talk->session;
  if (session->chat_template) SQ_TRY(add_message(talk, "user", text));
  squall_status *status =
      session->chat_template ? encode_messages(talk, prompt) : sq_session_tokenize(session, text, prompt);
  if (!status) status = sq_session_check_length(session, prompt->count);
  if (!status && !prompt->count) status = sq_fail(SQUALL_INVALID_ARGUMENT, "the prompt is empty");
  if (status) drop_last_message(talk);
  return status;
}

static bool print_text(void *user, const char *text, size_t size) {
  conversation *talk = user;
  sq_text_append(&talk->answer, text, size);
  sq_print_result((sq_span){text, size});
  return fflush(stdout) == 0 && !interrupted;
}

// Keeps what the sequence shares with the prompt, and gives its length. The last token always runs, for its logits.
static squall_status *reuse_prefix(conversation *talk, sq_integers prompt, size_t *kept) {
  *kept = 0;
  while (*kept < talk->cached.count && *kept + 1 < prompt.count && talk->cached.items[*kept] == prompt.items[*kept])
    ++*kept;
  talk->cached = prompt;
  return squall_sequence_rewind(talk->session->sequence, (int32_t)*kept);
}

static void report(const sq_session *session, const squall_generation *result, size_t computed) {
  if (result->finish == SQUALL_FINISH_CONTEXT)
    sq_note("the answer was cut short: the context of %d tokens is full; -c sets its size",
            squall_context_size(session->context));
  if (!session->arguments->verbose) return;
  sq_note("prompt: %zu tokens, %.1f tokens/s; answer: %d tokens, %.1f tokens/s", computed,
          (double)computed / result->prompt_seconds, result->tokens,
          result->answer_seconds > 0 ? result->tokens / result->answer_seconds : 0);
}

static squall_status *answer(conversation *talk, sq_integers prompt) {
  const sq_session *session = talk->session;
  const sq_arguments *arguments = session->arguments;
  if (arguments->max_tokens == 0) return NULL;
  size_t kept;
  SQ_TRY(reuse_prefix(talk, prompt, &kept));
  const squall_generate_options *options =
      SQUALL_GENERATE_OPTIONS(.sampler = session->sampler,
                              .max_tokens = arguments->max_tokens < 0 ? 0 : arguments->max_tokens,
                              .ignore_end = arguments->ignore_end, .continues = !session->chat_template,
                              .on_text = print_text, .user = talk);
  squall_generation result = {.struct_size = sizeof result};
  talk->answer.size = 0;
  squall_status *status = squall_generate(session->sequence, session->tokenizer, prompt.items + kept,
                                          prompt.count - kept, options, &result);
  if (!status || talk->answer.size) putchar('\n');
  SQ_TRY(status);
  SQ_TRY(sq_flush());
  report(session, &result, prompt.count - kept);
  return NULL;
}

// A message that the template or the context cannot take is refused, and the chat goes on.
static squall_status *take_turn(conversation *talk, sq_span line) {
  sq_integers prompt;
  squall_status *refusal = make_prompt(talk, line, &prompt);
  if (refusal) {
    sq_note("%s%s", squall_status_message(refusal),
            squall_status_code(refusal) == SQUALL_CONTEXT_FULL ? ", or type /clear to start over" : "");
    squall_status_free(refusal);
    return NULL;
  }
  interrupted = 0;
  // The first Ctrl-C stops the answer, and a second the program.
  sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND}, NULL);
  squall_status *status = answer(talk, prompt);
  signal(SIGINT, SIG_DFL);
  SQ_TRY(status);
  sq_text_append(&talk->answer, "", 0);
  SQ_TRY(sq_text_status(&talk->answer));
  return add_message(talk, "assistant", (sq_span){talk->answer.data, talk->answer.size});
}

static squall_status *chat(conversation *talk) {
  sq_note("Ctrl-C stops an answer, /clear starts over, and /exit or Ctrl-D ends");
  squall_status *status = NULL;
  char *buffer = NULL;
  for (size_t capacity = 0; !status;) {
    fputs("\n> ", stderr);
    const ssize_t size = getline(&buffer, &capacity, stdin);
    if (size < 0) {
      fputc('\n', stderr);
      break;
    }
    const sq_span line = sq_without_newline((sq_span){buffer, (size_t)size});
    if (sq_span_is(line, "/exit")) break;
    if (line.size) status = sq_span_is(line, "/clear") ? start_over(talk) : take_turn(talk, line);
  }
  free(buffer);
  return status;
}

static squall_status *open_template(sq_session *session, const char *source) {
  squall_status *status = squall_template_create(session->tokenizer, source, &session->chat_template);
  if (source || squall_status_code(status) != SQUALL_NOT_FOUND)
    return sq_annotate(status, "cannot use the chat template (--raw goes without it)");
  squall_status_free(status);
  sq_note("the model has no chat template, so it continues the text, as with --raw%s",
          session->arguments->system ? ", and --system is left out" : "");
  return NULL;
}

static squall_status *open_sampler(sq_session *session) {
  squall_sampler_options options = session->arguments->sampler;
  if (options.seed == SQ_ANY_SEED) {
    uint32_t seed; // short enough to type again
    if (getrandom(&seed, sizeof seed, 0) < 0) return sq_fail_errno("cannot draw a seed; give one with --seed");
    options.seed = seed;
  }
  if (session->arguments->verbose) sq_note("seed %" PRIu64, options.seed);
  return squall_sampler_create(&options, &session->sampler);
}

static squall_status *converse(conversation *talk) {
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
  SQ_TRY(start_over(talk));

  SQ_TRY(sq_session_prepare(session));
  SQ_TRY(squall_tokenizer_create(session->model, &session->tokenizer));
  if (!arguments->raw) SQ_TRY(open_template(session, source));
  SQ_TRY(open_sampler(session));
  sq_integers prompt = {0};
  if (text.data) SQ_TRY(make_prompt(talk, text, &prompt));
  SQ_TRY(sq_session_load(session, arguments->context.context_size, arguments->context.batch_size));
  return text.data ? answer(talk, prompt) : chat(talk);
}

static squall_status *run(sq_session *session) {
  conversation talk = {session, json_array()};
  squall_status *status = converse(&talk);
  json_decref(talk.messages);
  sq_text_free(&talk.answer);
  return status;
}

squall_status *sq_command_run(const sq_arguments *arguments) { return sq_with_session(arguments, run); }
