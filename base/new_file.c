// Where the file system allows it, a file has no name while it is written, so that a killed process leaves nothing.
// It then gets a temporary name, and is renamed. Elsewhere it has the temporary name from the start.
#include "base/new_file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static squall_status *cannot_write(const sq_new_file *file) { return sq_fail_errno("cannot write %s", file->path); }

typedef struct {
  char text[32];
} alias;

static alias alias_of(int descriptor) {
  alias path;
  snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
  return path;
}

// -1 if there is no such thing here, or if it could not be named later.
static int open_nameless(const char *path) {
  char *copy = strdup(path);
  const int descriptor = copy ? open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
  free(copy);
  if (descriptor < 0 || access(alias_of(descriptor).text, F_OK) == 0) return descriptor;
  close(descriptor);
  return -1;
}

// Gives a free temporary name to the nameless file, or to a new one if the descriptor is -1.
static squall_status *take_name(sq_new_file *file, int *descriptor) {
  for (unsigned attempt = 0;; attempt++) {
    sq_text name = {0};
    sq_text_format(&name, "%s.%ld-%u.tmp", file->path, (long)getpid(), attempt);
    SQ_TRY(sq_text_status(&name));
    if (*descriptor >= 0 ? linkat(AT_FDCWD, alias_of(*descriptor).text, AT_FDCWD, name.data, AT_SYMLINK_FOLLOW) == 0
                         : (*descriptor = open(name.data, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666)) >= 0) {
      file->temporary = name.data;
      return NULL;
    }
    squall_status *status = errno == EEXIST ? NULL : cannot_write(file);
    sq_text_free(&name);
    SQ_TRY(status);
  }
}

static squall_status *open_beside(sq_new_file *file, const struct stat *old) {
  int descriptor = open_nameless(file->path);
  if (descriptor < 0) SQ_TRY(take_name(file, &descriptor));
  if (old) fchmod(descriptor, old->st_mode & 0777); // some file systems have no permissions
  if ((file->stream = fdopen(descriptor, "wb"))) return NULL;
  close(descriptor);
  return sq_out_of_memory();
}

squall_status *sq_new_file_open(const char *path, sq_new_file *file) {
  struct stat facts;
  const bool exists = stat(path, &facts) == 0;
  *file = (sq_new_file){.direct = exists && !S_ISREG(facts.st_mode)};
  // Renaming onto a symbolic link would replace the link, and not the file that it names.
  file->path = exists && !file->direct ? realpath(path, NULL) : strdup(path);
  if (!file->path) return sq_fail_errno("cannot write %s", path);
  squall_status *status = NULL;
  if (!file->direct)
    status = open_beside(file, exists ? &facts : NULL);
  else if (!(file->stream = fopen(path, "wbe")))
    status = cannot_write(file);
  return status ? sq_new_file_close(file, status) : NULL;
}

squall_status *sq_new_file_write(sq_new_file *file, const void *data, size_t size) {
  return size && fwrite(data, 1, size, file->stream) != size ? cannot_write(file) : NULL;
}

static squall_status *finish(sq_new_file *file) {
  int descriptor = fileno(file->stream);
  if (fflush(file->stream) != 0 || ferror(file->stream) || (!file->direct && fsync(descriptor) != 0))
    return cannot_write(file);
  return file->direct || file->temporary ? NULL : take_name(file, &descriptor);
}

squall_status *sq_new_file_close(sq_new_file *file, squall_status *status) {
  if (file->stream) {
    if (!status) status = finish(file);
    if (fclose(file->stream) != 0 && !status) status = cannot_write(file);
  }
  if (file->temporary) {
    if (!status && rename(file->temporary, file->path) != 0) status = cannot_write(file);
    if (status) unlink(file->temporary);
  }
  free(file->path);
  free(file->temporary);
  *file = (sq_new_file){0};
  return status;
}
