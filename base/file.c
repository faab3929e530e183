// Files, through POSIX.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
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

squall_status *sq_file_read(const char *path, sq_text *text) {
  FILE *stream = fopen(path, "rbe");
  if (!stream) return sq_fail_errno("cannot open %s", path);
  char piece[16384];
  size_t size;
  do {
    size = fread(piece, 1, sizeof piece, stream);
    sq_text_append(text, piece, size);
  } while (size == sizeof piece && !text->failed);
  squall_status *status = ferror(stream) ? sq_fail_errno("cannot read %s", path) : sq_text_status(text);
  fclose(stream);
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

static squall_status *open_temporary(sq_new_file *file) {
  for (unsigned attempt = 0;; attempt++) {
    sq_text name = {0};
    sq_text_format(&name, "%s.%ld-%u.tmp", file->path, (long)getpid(), attempt);
    SQ_TRY(sq_text_status(&name));
    file->stream = fopen(name.data, "wbxe");
    if (file->stream) {
      file->temporary = name.data;
      return NULL;
    }
    squall_status *status = errno == EEXIST ? NULL : sq_fail_errno("cannot write %s", file->path);
    sq_text_free(&name);
    SQ_TRY(status);
  }
}

squall_status *sq_new_file_open(const char *path, sq_new_file *file) {
  *file = (sq_new_file){0};
  struct stat facts;
  const bool exists = stat(path, &facts) == 0, special = exists && !S_ISREG(facts.st_mode);
  // Renaming onto a symbolic link would replace the link, and not the file that it names.
  file->path = exists && !special ? realpath(path, NULL) : strdup(path);
  if (!file->path) return sq_fail_errno("cannot write %s", path);
  squall_status *status = NULL;
  if (!special)
    status = open_temporary(file);
  else if (!(file->stream = fopen(path, "wbe")))
    status = sq_fail_errno("cannot write %s", path);
  return status ? sq_new_file_close(file, status) : NULL;
}

squall_status *sq_new_file_write(sq_new_file *file, const void *data, size_t size) {
  return size && fwrite(data, 1, size, file->stream) != size ? sq_fail_errno("cannot write %s", file->path) : NULL;
}

squall_status *sq_new_file_close(sq_new_file *file, squall_status *status) {
  if (file->stream) {
    if (!status && (fflush(file->stream) != 0 || (file->temporary && fsync(fileno(file->stream)) != 0)))
      status = sq_fail_errno("cannot write %s", file->path);
    if (fclose(file->stream) != 0 && !status) status = sq_fail_errno("cannot write %s", file->path);
  }
  if (file->temporary) {
    if (!status && rename(file->temporary, file->path) != 0) status = sq_fail_errno("cannot write %s", file->path);
    if (status) unlink(file->temporary);
  }
  free(file->path);
  free(file->temporary);
  *file = (sq_new_file){0};
  return status;
}
