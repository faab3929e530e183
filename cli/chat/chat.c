// A chat's turns and its commands.
#include "cli/chat/chat.h"

#include "cli/chat/editor.h"
#include "cli/chat/saved.h"
#include "cli/console.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  sq_conversation *talk;
  bool ended;
} chat;

typedef struct {
  const char *name, *argument, *help;
  squall_status *(*run)(chat *c, sq_span argument);
} command;

// Ctrl-C during an answer.
static volatile sig_atomic_t interrupted;

static void interrupt(int number) { interrupted = number; }

static squall_status *clear(chat *c, sq_span argument) {
  (void)argument;
  json_array_clear(c->talk->turns);
  sq_note("the conversation starts over");
  return NULL;
}

static squall_status *set_system(chat *c, sq_span text) {
  sq_conversation *talk = c->talk;
  if (!talk->session->chat_template) return sq_fail(SQUALL_UNSUPPORTED, "a system message needs a chat template");
  if (text.size) SQ_TRY(sq_conversation_set_system(talk, sq_span_is(text, "none") ? (sq_span){0} : text));
  if (talk->system)
    sq_note("the system message is: %s", json_string_value(talk->system));
  else
    sq_note("there is no system message, but for any that the template has");
  return NULL;
}

static squall_status *show_statistics(chat *c, sq_span argument) {
  (void)argument;
  const sq_conversation *talk = c->talk;
  const sq_session *session = talk->session;
  const int32_t negative = talk->negative_sequence ? squall_sequence_length(talk->negative_sequence) : 0;
  sq_note("%zu messages; the cache holds %d of %d tokens, on %s", json_array_size(talk->turns),
          squall_sequence_length(session->sequence) + negative, squall_context_size(session->context),
          session->device_info.id);
  if (talk->last.finish) sq_note("last %s", sq_conversation_speed(talk));
  return NULL;
}

// No shell has seen the text, so this does what a user expects of one: "~/", quotes, and spaces at the end.
static squall_status *read_path(const chat *c, sq_span text, const char **path) {
  while (text.size && strchr(" \t\n", text.data[text.size - 1])) text.size--;
  if (text.size > 1 && strchr("\"'", text.data[0]) && text.data[text.size - 1] == text.data[0])
    text.data++, text.size -= 2;
  if (!text.size) return sq_fail(SQ_WRONG_USAGE, "give the name of a file after the command");
  const char *home = strncmp(text.data, "~/", 2) == 0 ? getenv("HOME") : NULL;
  if (home) text.data++, text.size--;
  *path = SQ_FORMAT(c->talk->session->arena, "%s%.*s", home ? home : "", (int)text.size, text.data);
  return NULL;
}

static squall_status *save(chat *c, sq_span argument) {
  const char *path = NULL;
  SQ_TRY(read_path(c, argument, &path));
  SQ_TRY(sq_save_chat(c->talk, path));
  sq_note("saved %zu messages to %s", json_array_size(c->talk->turns), path);
  return NULL;
}

static squall_status *load(chat *c, sq_span argument) {
  const char *path = NULL;
  SQ_TRY(read_path(c, argument, &path));
  SQ_TRY(sq_load_chat(c->talk, path));
  sq_note("loaded %zu messages from %s", json_array_size(c->talk->turns), path);
  return NULL;
}

static squall_status *end(chat *c, sq_span argument) {
  (void)argument;
  c->ended = true;
  return NULL;
}

static squall_status *show_help(chat *c, sq_span argument);

static const command commands[] = {
    {"/clear", NULL, "forget the conversation, but for the system message", clear},
    {"/system", "[TEXT|none]", "show, set or remove the system message", set_system},
    {"/save", "FILE", "save the conversation, with what the model has computed of it", save},
    {"/load", "FILE", "go on with a saved one, in place of this", load},
    {"/stats", NULL, "show the tokens in use, and the last answer's speed", show_statistics},
    {"/help", NULL, "show this", show_help},
    {"/exit", NULL, "end the chat, as Ctrl-D does", end},
};

static squall_status *show_help(chat *c, sq_span argument) {
  (void)argument;
  sq_table table = {c->talk->session->arena, .stream = stderr};
  for (const command *each = commands; each < commands + SQ_COUNT(commands); each++)
    SQ_ROW(&table, SQ_FORMAT(table.arena, "%s %s", each->name, each->argument ? each->argument : ""), each->help);
  SQ_ROW(&table, "Alt-Enter, or \\ and Enter", "start a new line; so does Enter between \"\"\" and \"\"\"");
  SQ_ROW(&table, "Up, Down, Ctrl-R", "recall or search earlier messages");
  SQ_ROW(&table, "Ctrl-C", "stop the answer, or drop what is typed");
  sq_table_print(&table, "  ");
  return NULL;
}

// A command is a slash and a word, so "/usr/bin is full" and "/no_think" are messages.
static size_t command_size(const char *text) {
  const size_t size = text[0] == '/' ? 1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz?") : 0;
  return size > 1 && (!text[size] || text[size] == ' ' || text[size] == '\n') ? size : 0;
}

static squall_status *run_command(chat *c, const char *text, size_t size) {
  const sq_span name = {text, size}, argument = sq_span_of(text + size + strspn(text + size, " \n"));
  for (const command *each = commands; each < commands + SQ_COUNT(commands); each++) {
    if (!sq_span_is(name, each->name)) continue;
    return argument.size && !each->argument ? sq_fail(SQ_WRONG_USAGE, "%s takes nothing after it", each->name)
                                            : each->run(c, argument);
  }
  return sq_fail(SQ_WRONG_USAGE, "there is no command %.*s; see /help, or put a space before it to send it", (int)size,
                 text);
}

static squall_status *answer(sq_conversation *talk) {
  interrupted = 0;
  // The first Ctrl-C stops the answer, and a second the program.
  sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND}, NULL);
  squall_status *status = sq_conversation_answer(talk);
  signal(SIGINT, SIG_DFL);
  return status;
}

// What a command, the template or the context cannot take is refused, and the chat goes on.
static squall_status *take(chat *c, sq_span text) {
  const size_t size = command_size(text.data);
  squall_status *refusal = size ? run_command(c, text.data, size) : sq_conversation_ask(c->talk, text);
  if (!refusal) return size ? NULL : answer(c->talk);
  sq_note("%s%s", squall_status_message(refusal),
          !size && squall_status_code(refusal) == SQUALL_CONTEXT_FULL ? ", or type /clear to start over" : "");
  squall_status_free(refusal);
  return NULL;
}

squall_status *sq_chat(sq_conversation *talk) {
  sq_note("/help lists commands and keys; Ctrl-C stops an answer, and Ctrl-D ends");
  talk->interrupted = &interrupted;
  sq_editor *editor = sq_editor_open(talk->session->arena);
  chat c = {talk};
  squall_status *status = NULL;
  while (!status && !c.ended) {
    fputc('\n', stderr);
    sq_span text;
    const sq_typed typed = sq_editor_read(editor, &text);
    c.ended = typed == SQ_TYPED_END;
    if (typed == SQ_TYPED_CANCEL) sq_note("nothing was sent; Ctrl-D or /exit ends the chat");
    if (typed == SQ_TYPED_MESSAGE && text.size) status = take(&c, text);
  }
  sq_editor_close(editor);
  return status;
}
