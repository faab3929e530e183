// Signals, and the settings of other libraries.
#include "cli/process.h"

#include "base/file.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void *allocate_json(size_t size) { return sq_allocated(malloc(size ? size : 1)); }

// Models are mapped, so a read that fails arrives as a signal.
static void end_on_failed_read(int number) {
  static const char message[] =
      "squall: error: a file that is in use was cut short, or cannot be read; replace a model with mv, not cp\n";
  if (write(STDERR_FILENO, message, sizeof message - 1) < 0) _exit(128 + number);
  _exit(EXIT_FAILURE);
}

// PoCL offers no device unless it can write its cache. It loads code from there, so the folder must be this user's
// alone.
static void give_pocl_a_cache(sq_arena *arena) {
  const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME"), *temporary = getenv("TMPDIR");
  const char *usual = cache && *cache ? SQ_FORMAT(arena, "%s/pocl/kcache", cache)
                      : home          ? SQ_FORMAT(arena, "%s/.cache/pocl/kcache", home)
                                      : NULL;
  if (getenv("POCL_CACHE_DIR") || (usual && sq_can_write_in(usual))) return;
  const char *folder = SQ_FORMAT(arena, "%s/squall-pocl-%u", temporary && *temporary ? temporary : "/tmp", geteuid());
  mkdir(folder, S_IRWXU);
  struct stat facts;
  if (lstat(folder, &facts) == 0 && facts.st_uid == geteuid() &&
      (facts.st_mode & (S_IFMT | S_IRWXG | S_IRWXO)) == S_IFDIR)
    setenv("POCL_CACHE_DIR", folder, true);
}

void sq_prepare_process(sq_arena *arena) {
  // A reader that closes the pipe ends the program quietly, even under a parent that ignores the signal.
  signal(SIGPIPE, SIG_DFL);
  // A file that outgrows its limit is a failed write like any other.
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGBUS, end_on_failed_read);
  json_set_alloc_funcs(allocate_json, free);
  give_pocl_a_cache(arena);
}
