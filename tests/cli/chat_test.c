// A chat on a pseudo-terminal, typed a key at a time as the program asks for it.
#include "tests/cli/models.h"

#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define UP "\033[A"
#define LEFT "\033[D"
#define PROMPT "\033[?2004h> "
#define CHAT(...) CHAT_WITH(tiny_model(), __VA_ARGS__)
#define CHAT_WITH(model, ...)                                                                                          \
  open_chat(model, (const char *const[]){"--temp", "0", "--ignore-eos", "-v", __VA_ARGS__, NULL})

enum { PATIENCE_MS = 60000 };

typedef struct {
  int screen;
  pid_t child;
  sq_text shown;
  size_t read; // of what was shown
} terminal;

// Returns all that was shown since the last wait, up to the end of `text`.
static const char *wait_for(terminal *t, const char *text) {
  const char *found;
  sq_text_append(&t->shown, "", 0);
  while (!(found = strstr(t->shown.data + t->read, text))) {
    char piece[4096];
    const ssize_t size =
        poll(&(struct pollfd){t->screen, POLLIN}, 1, PATIENCE_MS) == 1 ? read(t->screen, piece, sizeof piece) : 0;
    cr_assert(size > 0, "waited for \"%s\" after: %s", text, t->shown.data + t->read);
    sq_text_append(&t->shown, piece, (size_t)size);
  }
  const size_t start = t->read;
  t->read = (size_t)(found - t->shown.data) + strlen(text);
  return contents_of(scratch_file("seen", t->shown.data + start, t->read - start), NULL);
}

static void press(terminal *t, const char *keys) {
  cr_assert_eq(write(t->screen, keys, strlen(keys)), (ssize_t)strlen(keys));
}

// libedit shows its prompt before it takes the terminal over.
static const char *wait_for_prompt(terminal *t) {
  const char *shown = wait_for(t, PROMPT);
  struct termios mode;
  for (int waited = 0; tcgetattr(t->screen, &mode) == 0 && mode.c_lflag & ICANON && waited < PATIENCE_MS; waited++)
    usleep(1000);
  return shown;
}

static const char *type(terminal *t, const char *keys) {
  press(t, keys);
  return wait_for_prompt(t);
}

// The template refuses a message that ends with "?", and so shows the whole conversation.
static terminal open_chat(const char *model, const char *const *options) {
  const char *words[32] = {
      SQUALL_PROGRAM,
      "run",
      model,
      ON_CPU,
      "--chat-template-file",
      text_file("chat.jinja",
                "{% set all %}{% for m in messages %}[{{ m.role }}]{{ m.content }}|{% endfor %}{% endset %}"
                "{{ raise_exception(all | tojson) if all.endswith('?|') else all }}[assistant]"
                "{{ '<think>' if thinks }}")};
  for (size_t at = 9; *options; at++) words[at] = *options++;
  setenv("TERM", "xterm", true);
  setenv("LC_ALL", "C", true);
  setenv("EDITRC", "/dev/null", true);
  setenv("SQUALL_HISTORY", scratch_path("history"), true);
  unsetenv("NO_COLOR");
  terminal t = {0};
  t.child = forkpty(&t.screen, NULL, NULL, &(struct winsize){24, 200});
  cr_assert(t.child >= 0);
  if (t.child == 0) {
    execv(words[0], (char *const *)words);
    _exit(127);
  }
  wait_for_prompt(&t);
  return t;
}

static void leave(terminal *t, const char *keys) {
  press(t, keys);
  wait_for(t, "\033[?2004l");
  struct termios mode;
  int status;
  cr_assert(waitpid(t->child, &status, 0) == t->child && status == 0);
  cr_assert(tcgetattr(t->screen, &mode) == 0 && mode.c_lflag & ECHO && mode.c_cc[VINTR] == 3);
  close(t->screen);
  sq_text_free(&t->shown);
}

Test(chat, a_line_is_edited_in_characters_and_recalled_in_the_next_chat) {
  terminal t = CHAT("-n", "4");
  assert_holds(type(&t, "caf\u00e9\u00e8\177 \u4e2d?" LEFT LEFT "\u6587\r"), "\"[user]caf\u00e9 \u6587\u4e2d?|\"");
  assert_holds(type(&t, "one\\\rtwo\033\rthree?\r"), "\"[user]one\\ntwo\\nthree?|\"");
  leave(&t, "\004");

  struct stat facts;
  cr_assert(stat(scratch_path("history"), &facts) == 0 && (facts.st_mode & 077) == 0);
  t = CHAT("-n", "4");
  assert_holds(type(&t, UP "\r"), "\"[user]one\\ntwo\\nthree?|\"");
  assert_holds(type(&t, UP UP "\001a \r"), "\"[user]a caf\u00e9 \u6587\u4e2d?|\"");
  leave(&t, "/exit\r");
}

Test(chat, pastes_are_marked_again_after_a_suspension) {
  terminal t = CHAT("-n", "4");
  kill(t.child, SIGCONT);
  wait_for(&t, "\033[?2004h");
  assert_holds(type(&t, "?\r"), "[user]?|");
  leave(&t, "\004");
}

Test(chat, a_paste_or_a_quotation_is_one_message) {
  terminal t = CHAT("-n", "4");
  assert_holds(type(&t, "see \033[200~a\\\r\tb\r\n\r/exit\033[201~?\r"), "\"[user]see a\\\\\\n\\tb\\n\\n/exit?|\"");
  assert_holds(type(&t, "\"\"\"\rone\r\r  two?\r\"\"\"\r"), "\"[user]one\\n\\n  two?|\"");
  leave(&t, "\004");
}

static long computed(const char *shown) {
  assert_holds(shown, "prompt: ");
  return strtol(strstr(shown, "prompt: ") + strlen("prompt: "), NULL, 10);
}

Test(chat, a_turn_computes_only_what_changed) {
  terminal t = CHAT("-n", "4", "-l", "100+50"); // the answer is "aaaa"
  const long first = computed(type(&t, "0123456789\r"));
  cr_assert_gt(first, 20);
  cr_assert_eq(computed(type(&t, "Hi\r")), (long)strlen("a|[user]Hi|[assistant]"));
  assert_holds(type(&t, "/stats\r"), "4 messages; the cache holds");
  type(&t, "/clear\r");
  cr_assert_eq(computed(type(&t, "0123456789\r")), 1);
  leave(&t, "\004");
}

Test(chat, commands_change_the_conversation_and_refusals_do_not) {
  terminal t = CHAT("-n", "2", "-l", "100+50", "-c", "64", "--system", "Old");
  assert_holds(type(&t, "/help\r"), "/system [TEXT|none]");
  assert_holds(type(&t, "/hlep\r"), "no command /hlep");
  type(&t, "Hi\r");
  assert_holds(type(&t, "A message that is longer than what the context has left\r"), "/clear to start over");
  assert_holds(type(&t, "/system New\r"), "is: New");
  assert_holds(type(&t, "/a/b?\r"), "\"[system]New|[user]Hi|[assistant]aa|[user]/a/b?|\"");
  type(&t, "/clear\r");
  assert_holds(type(&t, "?\r"), "\"[system]New|[user]?|\"");
  type(&t, "/system none\r");
  assert_holds(type(&t, "?\r"), "\"[user]?|\"");
  leave(&t, "\004");
}

Test(chat, ctrl_c_stops_an_answer_or_drops_a_line_and_keeps_the_conversation) {
  terminal t = CHAT("-l", "100+50", "-c", "1000000");
  assert_holds(type(&t, "never mind\003"), "nothing was sent");
  press(&t, "Hi\r");
  wait_for(&t, "aaa");
  assert_lacks(type(&t, "\003"), "cut short");
  const char *shown = type(&t, "?\r");
  assert_holds(shown, "\"[user]Hi|[assistant]aaa");
  leave(&t, "\004");
}

Test(chat, reasoning_is_dim_and_a_models_escapes_are_spelled_out) {
  terminal t =
      CHAT("-n", "14", "-l", "30+50", "--reasoning-budget", "1", "--chat-template-kwargs", "{\"thinks\": true}");
  assert_holds(type(&t, "Hi\r"), "\033[2m\\x1b\033[0m\r\n\r\n\\x1b");
  leave(&t, "\004");
}

Test(chat, a_saved_conversation_goes_on_in_the_next_chat_without_being_computed_again) {
  char command[512];
  terminal t = CHAT("-n", "4", "-l", "100+50");
  type(&t, "0123456789\r");
  snprintf(command, sizeof command, "/save %s\r", scratch_path("talk"));
  assert_holds(type(&t, command), "saved 2 messages");
  leave(&t, "\004");

  t = CHAT("-n", "4", "-l", "100+50");
  assert_holds(type(&t, "/load nowhere\r"), "nowhere");
  snprintf(command, sizeof command, "/load %s\r", scratch_path("talk"));
  type(&t, command);
  cr_assert_eq(computed(type(&t, "Hi\r")), (long)strlen("a|[user]Hi|[assistant]"));
  leave(&t, "\004");
}

Test(chat, a_conversation_of_version_1_opens) {
  terminal t = CHAT_WITH(SAMPLES "converted.gguf", "-n", "4");
  type(&t, "/load " SAMPLES "chat_version_1.state\r");
  assert_holds(type(&t, "?\r"), "[system]Brief|[user]0123456789|[assistant]aaaa|[user]?|");
  cr_assert_eq(computed(type(&t, "Hi\r")), (long)strlen("a|[user]Hi|[assistant]"));
  leave(&t, "\004");
}
