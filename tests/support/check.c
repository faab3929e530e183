// Scratch files. Criterion runs each test in a process of its own, so these globals belong to one test.
#include "tests/support/check.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/new_file.h"

#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

static sq_arena paths;
static char *folder;
static pid_t owner;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
  (void)facts, (void)kind, (void)walk;
  return remove(path);
}

static void remove_folder(void) {
  if (getpid() == owner) nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
  sq_arena_free(&paths);
}

const char *scratch_path(const char *format, ...) {
  if (!folder) {
    const char *parent = getenv("TMPDIR");
    folder = sq_arena_format(&paths, "%s/squall-test-XXXXXX", parent ? parent : "/tmp");
    cr_assert(folder && mkdtemp(folder));
    owner = getpid();
    atexit(remove_folder);
  }
  char name[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  return sq_arena_format(&paths, "%s/%s", folder, name);
}

const char *scratch_file(const char *name, const void *data, size_t size) {
  const char *path = scratch_path("%s", name);
  assert_ok(sq_make_folders(sq_arena_copy(&paths, path, (size_t)(strrchr(path, '/') - path))));
  sq_new_file file;
  assert_ok(sq_new_file_open(path, &file));
  assert_ok(sq_new_file_close(&file, sq_new_file_write(&file, data, size)));
  return path;
}

size_t count_matches(const char *pattern) {
  glob_t found = {0};
  glob(scratch_path("%s", pattern), 0, NULL, &found);
  const size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}
