// Starts programs with their streams in scratch files, or on a pseudo-terminal.
#include "tests/support/program.h"

#include "base/arena.h"
#include "base/file.h"
#include "tests/support/devices.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 600 }; // turns a hang into a failure

// Criterion runs each test in a process of its own, so these belong to one test.
static sq_arena kept;
static json_t *documents;
static bool isolated;

void isolate_program(void) {
  static const char *const settings[] = {
      "HF_TOKEN",          "HF_TOKEN_PATH", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_DOWNLOAD_TIMEOUT",
      "SQUALL_PLUGIN_PATH"};
  if (isolated) return;
  isolated = true;
  for (size_t i = 0; i < SQ_COUNT(settings); i++) unsetenv(settings[i]);
  setenv("HF_HOME", scratch_path("huggingface"), true);
  setenv("HF_HUB_OFFLINE", "1", true);
  share_kernel_cache();
}

static const char *keep(sq_text *text) {
  const char *copy = sq_arena_copy(&kept, text->data, text->size);
  cr_assert(copy && !text->failed);
  sq_text_free(text);
  return copy;
}

const char *contents_of(const char *path, size_t *size) {
  sq_text text = {0};
  assert_ok(sq_file_read(path, &text));
  if (size) *size = text.size;
  return keep(&text);
}

// Starts the program on these descriptors, and closes them.
static pid_t start(const char *const *words, const int streams[3], bool ignore_sigpipe) {
  cr_assert(streams[0] >= 0 && streams[1] >= 0 && streams[2] >= 0);
  const pid_t child = fork();
  cr_assert(child >= 0);
  if (child == 0) {
    for (int i = 0; i < 3; i++) dup2(streams[i], i);
    if (ignore_sigpipe) signal(SIGPIPE, SIG_IGN);
    alarm(PATIENCE_SECONDS);
    execvp(words[0], (char *const *)words);
    _exit(127);
  }
  for (int i = 0; i < 3; i++) close(streams[i]);
  return child;
}

static int finish(pid_t child) {
  int status;
  cr_assert(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static program_result run_on_terminal(const char *input, const char *const *words) {
  int screen, terminal;
  struct termios mode;
  cr_assert(openpty(&screen, &terminal, NULL, NULL, NULL) == 0 && tcgetattr(terminal, &mode) == 0);
  mode.c_lflag &= ~(tcflag_t)ECHO;
  mode.c_oflag &= ~(tcflag_t)OPOST;
  cr_assert(tcsetattr(terminal, TCSANOW, &mode) == 0);
  cr_assert(write(screen, input, strlen(input)) == (ssize_t)strlen(input));
  const pid_t child = start(words, (int[]){terminal, dup(terminal), dup(terminal)}, false);

  sq_text shown = {0};
  char piece[4096];
  for (ssize_t size; (size = read(screen, piece, sizeof piece)) > 0;) sq_text_append(&shown, piece, (size_t)size);
  const int status = finish(child);
  close(screen);
  const char *text = keep(&shown);
  return (program_result){status, text, text};
}

static int open_closed_pipe(void) {
  int ends[2];
  cr_assert(pipe2(ends, O_CLOEXEC) == 0);
  close(ends[0]);
  return ends[1];
}

program_result run_program(program_options options, const char *const *words) {
  isolate_program();
  const char *input = options.input ? options.input : "";
  if (options.terminal) return run_on_terminal(input, words);
  const char *out = scratch_file("streams/out", "", 0), *err = scratch_file("streams/err", "", 0);
  const int streams[] = {
      open(scratch_file("streams/in", input, strlen(input)), O_RDONLY | O_CLOEXEC),
      options.closed_pipe ? open_closed_pipe()
                          : open(options.output_path ? options.output_path : out, O_WRONLY | O_CLOEXEC),
      open(err, O_WRONLY | O_CLOEXEC),
  };
  const int status = finish(start(words, streams, options.closed_pipe));
  return (program_result){status, contents_of(out, NULL), contents_of(err, NULL)};
}

const char *output_of(program_result result) {
  assert_exits(result, 0, "");
  return result.out;
}

json_t *json_of(program_result result) {
  json_t *document = json_loads(output_of(result), JSON_ALLOW_NUL, NULL);
  cr_assert(document, "not JSON: %s", result.out);
  if (!documents) documents = json_array();
  json_array_append_new(documents, document);
  return document;
}

void use_decimal_comma(void) {
  output_of(run_program((program_options){0},
                        (const char *[]){"localedef", "-i", "de_DE", "-f", "ISO-8859-1", scratch_path("comma"), NULL}));
  setenv("LOCPATH", scratch_path("."), true);
  setenv("LC_ALL", "comma", true);
}
