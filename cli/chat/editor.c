// libedit, with keys of our own for a new line, a paste and Ctrl-C.
#include "cli/chat/editor.h"

#include "base/file.h"
#include "base/new_file.h"
#include "cli/console.h"
#include "cli/input.h"

#include <histedit.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

enum { HISTORY_SIZE = 1000 };

static const char quotes[] = "\"\"\"";

struct sq_editor {
  EditLine *line;
  History *history;
  const char *history_path; // NULL if it is not kept
  FILE *screen;
  bool continuing; // the message has earlier lines
  bool cancelled;
  bool pasted_end; // the line's last character was pasted, so a backslash there is text
  sq_text message;
};

// The terminal that is asked to mark pastes, or -1.
static volatile sig_atomic_t marking = -1;

static void ask_terminal(const char *request) {
  if (marking >= 0 && write(marking, request, strlen(request)) < 0) marking = -1;
}

// Also after Ctrl-Z and `fg`, since a shell turns the marks off.
static void mark_pastes(int signal_number) {
  (void)signal_number;
  ask_terminal("\033[?2004h");
}

static sq_editor *editor_of(EditLine *line) {
  void *editor;
  el_get(line, EL_CLIENTDATA, &editor);
  return editor;
}

static const char *prompt(EditLine *line) { return editor_of(line)->continuing ? "... " : "> "; }

static unsigned char insert_newline(EditLine *line, wint_t key) {
  (void)key;
  return el_winsertstr(line, L"\n") == 0 ? CC_REFRESH : CC_ERROR;
}

static unsigned char cancel(EditLine *line, wint_t key) {
  (void)key;
  editor_of(line)->cancelled = true;
  el_wpush(line, L"\x05\n"); // to the end, so that what follows is printed below the whole text
  return CC_NORM;
}

// Takes all up to the terminal's closing mark as text, so that no line of it is sent, and no character is a key.
static unsigned char paste(EditLine *line, wint_t key) {
  static const wchar_t mark[] = L"\033[201~";
  const size_t mark_size = SQ_COUNT(mark) - 1;
  (void)key;
  wchar_t *text = NULL;
  size_t size = 0;
  FILE *stream = sq_allocated(open_wmemstream(&text, &size));
  size_t matched = 0;
  for (wchar_t next, last = 0; matched < mark_size && el_wgetc(line, &next) == 1; last = next) {
    matched = next == mark[matched] ? matched + 1 : next == mark[0];
    if (next && !(next == L'\n' && last == L'\r')) fputwc(next == L'\r' ? L'\n' : next, stream);
  }
  fclose(stream);
  ((wchar_t *)sq_allocated(text))[size - matched] = 0;
  el_winsertstr(line, text);
  editor_of(line)->pasted_end = size > matched && text[size - matched - 1] == L'\\';
  free(text);
  return CC_REFRESH;
}

static void bind_keys(EditLine *line) {
  el_wset(line, EL_ADDFN, L"squall-newline", L"Start a new line of the message", insert_newline);
  el_wset(line, EL_ADDFN, L"squall-paste", L"Insert a bracketed paste", paste);
  el_wset(line, EL_ADDFN, L"squall-cancel", L"Drop the message", cancel);
  static const char *const keys[][2] = {
      {"\033\r", "squall-newline"},  {"\033\n", "squall-newline"},       {"\033[200~", "squall-paste"},
      {"^C", "squall-cancel"},       {"^R", "em-inc-search-prev"},       {"^W", "ed-delete-prev-word"},
      {"^U", "vi-kill-line-prev"},   {"\033[3~", "ed-delete-next-char"}, {"\033[1~", "ed-move-to-beg"},
      {"\033[4~", "ed-move-to-end"}, {"\033[1;5C", "em-next-word"},      {"\033[1;5D", "ed-prev-word"},
      {"\t", "ed-insert"},
  };
  // While a line is edited, Ctrl-C is a key, and not a signal.
  el_set(line, EL_SETTY, "-d", "-intr", NULL);
  for (size_t i = 0; i < SQ_COUNT(keys); i++) el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
}

// Models read UTF-8, which terminals send whatever a container's locale says.
static void use_utf8(void) {
  if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0) setlocale(LC_CTYPE, "C.UTF-8");
}

static const char *find_history(sq_arena *arena) {
  const char *chosen = getenv("SQUALL_HISTORY"), *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
  if (chosen) return *chosen ? chosen : NULL;
  if (!(state && *state == '/') && !(home && *home)) return NULL;
  const char *folder =
      state && *state == '/' ? SQ_FORMAT(arena, "%s/squall", state) : SQ_FORMAT(arena, "%s/.local/state/squall", home);
  squall_status_free(sq_make_folders(folder)); // saving reports it
  return SQ_FORMAT(arena, "%s/history", folder);
}

// A file of something else is left as it is.
static void load_history(sq_editor *editor) {
  HistEvent event;
  struct stat facts;
  history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
  history(editor->history, &event, H_SETUNIQUE, 1);
  if (!editor->history_path || stat(editor->history_path, &facts) != 0 || facts.st_size == 0) return;
  if (history(editor->history, &event, H_LOAD, editor->history_path) >= 0) return;
  sq_note("warning: cannot read %s as a history, so none is kept", editor->history_path);
  editor->history_path = NULL;
}

static squall_status *save_history(const sq_editor *editor) {
  sq_new_file file;
  HistEvent event;
  SQ_TRY(sq_new_file_open(editor->history_path, &file));
  const bool saved = (file.direct || fchmod(fileno(file.stream), S_IRUSR | S_IWUSR) == 0) &&
                     history(editor->history, &event, H_SAVE_FP, file.stream) >= 0;
  return sq_new_file_close(&file, saved ? NULL : sq_fail_errno("cannot write %s", editor->history_path));
}

static void remember(sq_editor *editor) {
  HistEvent event;
  history(editor->history, &event, H_ENTER, editor->message.data);
  squall_status *status = editor->history_path ? save_history(editor) : NULL;
  if (!status) return;
  sq_note("warning: %s; the history is not kept", squall_status_message(status));
  squall_status_free(status);
  editor->history_path = NULL;
}

sq_editor *sq_editor_open(sq_arena *arena) {
  use_utf8();
  sq_editor *editor = SQ_ARRAY(arena, sq_editor, 1);
  editor->screen = isatty(STDERR_FILENO) || !isatty(STDOUT_FILENO) ? stderr : stdout;
  if (sq_takes_escapes(editor->screen)) marking = fileno(editor->screen);
  sigaction(SIGCONT, &(struct sigaction){.sa_handler = mark_pastes, .sa_flags = SA_RESTART}, NULL);
  editor->history = sq_allocated(history_init());
  editor->history_path = find_history(arena);
  load_history(editor);

  EditLine *line = editor->line = sq_allocated(el_init("squall", stdin, editor->screen, stderr));
  el_set(line, EL_CLIENTDATA, editor);
  el_set(line, EL_PROMPT, prompt);
  el_set(line, EL_EDITOR, "emacs");
  el_set(line, EL_HIST, history, editor->history);
  el_set(line, EL_SIGNAL, 1);
  el_set(line, EL_SAFEREAD, 1);
  bind_keys(line);
  el_source(line, NULL);
  return editor;
}

void sq_editor_close(sq_editor *editor) {
  ask_terminal("\033[?2004l");
  marking = -1;
  el_end(editor->line);
  history_end(editor->history);
  sq_text_free(&editor->message);
}

static bool is_quotes(const char *text) { return strncmp(text, quotes, strlen(quotes)) == 0; }

// Adds a line to the message, and returns whether more follow: after a backslash, or until """ is closed.
static bool add_line(sq_editor *editor, sq_span line, bool *quoted) {
  const size_t width = strlen(quotes);
  // What merely starts with a quotation, such as a pasted docstring, is an ordinary line.
  const bool opens = !editor->continuing && line.size >= width && is_quotes(line.data) &&
                     !memmem(line.data + width, line.size - width, quotes, width);
  const bool closes = *quoted && line.size >= width && is_quotes(line.data + line.size - width);
  const bool escaped = !*quoted && !opens && !editor->pasted_end && line.size && line.data[line.size - 1] == '\\';
  if (opens) line.data += width, line.size -= width;
  line.size -= closes ? width : escaped;
  *quoted = (*quoted || opens) && !closes;

  sq_text *message = &editor->message;
  if (message->size && !(closes && !line.size)) sq_text_append(message, "\n", 1);
  sq_text_append(message, line.data, line.size);
  sq_allocated(message->failed ? NULL : message->data);
  return *quoted || escaped;
}

sq_typed sq_editor_read(sq_editor *editor, sq_span *message) {
  editor->message.size = 0;
  editor->continuing = editor->cancelled = false;
  bool quoted = false;
  do {
    int count;
    editor->pasted_end = false;
    mark_pastes(0); // and they stay on, for what is pasted during an answer
    const char *line = el_gets(editor->line, &count);
    if (editor->cancelled) return SQ_TYPED_CANCEL;
    if (!line || count <= 0) {
      fputc('\n', editor->screen);
      return SQ_TYPED_END;
    }
    editor->continuing = add_line(editor, sq_without_newline(sq_span_of(line)), &quoted);
  } while (editor->continuing);
  if (editor->message.size) remember(editor);
  *message = (sq_span){editor->message.data, editor->message.size};
  return SQ_TYPED_MESSAGE;
}
