// Files, through POSIX.
#include "base/file.h"

#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static squall_status *map_descriptor(int descriptor, const char *path, sq_mapping *mapping) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0) return sq_fail_errno("cannot read %s", path);
  if (!S_ISREG(facts.st_mode)) return sq_fail(SQUALL_BAD_FILE, "%s is not a regular file", path);
  if (facts.st_size == 0) return NULL;
  void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return sq_fail_errno("cannot map %s", path);
  *mapping = (sq_mapping){data, (size_t)facts.st_size};
  return NULL;
}

bool sq_file_is_absent(const char *path) {
  struct stat facts;
  return lstat(path, &facts) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

squall_status *sq_file_map(const char *path, sq_mapping *mapping) {
  *mapping = (sq_mapping){0};
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return sq_fail_errno("cannot open %s", path);
  squall_status *status = map_descriptor(descriptor, path, mapping);
  close(descriptor);
  return status;
}

void sq_file_unmap(sq_mapping *mapping) {
  if (mapping->data) munmap((void *)mapping->data, mapping->size);
  *mapping = (sq_mapping){0};
}

void sq_file_fetch(const void *data, size_t size) {
  const size_t lead = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
  madvise((char *)data - lead, size + lead, MADV_POPULATE_READ);
}

void sq_file_release(const void *data, size_t size) {
  const size_t lead = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
  if (size) madvise((char *)data - lead, size + lead, MADV_DONTNEED);
}

squall_status *sq_file_read_open(int descriptor, const char *name, sq_text *text) {
  char piece[16384];
  for (ssize_t size = 1; size;) {
    if ((size = TEMP_FAILURE_RETRY(read(descriptor, piece, sizeof piece))) < 0)
      return sq_fail_errno("cannot read %s", name);
    SQ_TRY(sq_annotate(sq_check_text_size(text->size + (size_t)size), "%s", name));
    sq_text_append(text, piece, (size_t)size);
    SQ_TRY(sq_text_status(text));
  }
  return NULL;
}

squall_status *sq_file_read(const char *path, sq_text *text) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return sq_fail_errno("cannot open %s", path);
  squall_status *status = sq_file_read_open(descriptor, path, text);
  close(descriptor);
  return status;
}

squall_status *sq_make_folders(const char *path) {
  char *prefix = strdup(path);
  if (!prefix) return sq_out_of_memory();
  squall_status *status = NULL;
  for (size_t end = 1, size = strlen(path); end <= size && !status; end++) {
    if (end < size && path[end] != '/') continue;
    prefix[end] = '\0';
    if (mkdir(prefix, 0777) != 0 && errno != EEXIST) status = sq_fail_errno("cannot make the folder %s", prefix);
    prefix[end] = path[end];
  }
  free(prefix);
  return status;
}

bool sq_can_write_in(const char *folder) {
  char copy[PATH_MAX];
  if (snprintf(copy, sizeof copy, "%s/.", folder) >= PATH_MAX) return false;
  for (char *nearest = copy; access(nearest, W_OK | X_OK) != 0; nearest = dirname(nearest))
    if (errno != ENOENT || !nearest[1]) return false;
  return true;
}
