// Files: mapping them, reading them, and writing them whole or not at all.
#ifndef SQ_BASE_FILE_H
#define SQ_BASE_FILE_H

#include "base/text.h"

#include <stdio.h>

// A read-only map of a whole regular file. An empty file has no data.
typedef struct {
  const uint8_t *data;
  size_t size;
} sq_mapping;

squall_status *sq_file_map(const char *path, sq_mapping *mapping);
void sq_file_unmap(sq_mapping *mapping);
// Drops the pages around part of a mapping from the resident set. They come back when next read.
void sq_file_release(const void *data, size_t size);
// Maps such pages all at once, which is quicker than a fault for every few. It is only a hint.
void sq_file_fetch(const void *data, size_t size);

// Appends the contents of a file or pipe to `text`.
squall_status *sq_file_read(const char *path, sq_text *text);

// Makes a folder and its parents.
squall_status *sq_make_folders(const char *path);

// A file that is written under a temporary name, and gets its own only when it is whole.
// A path that names a device or a pipe is written directly.
typedef struct {
  FILE *stream;
  char *path, *temporary;
} sq_new_file;

squall_status *sq_new_file_open(const char *path, sq_new_file *file);
squall_status *sq_new_file_write(sq_new_file *file, const void *data, size_t size);
// Renames the file into place if `status` is success, and deletes it otherwise. Returns the outcome.
squall_status *sq_new_file_close(sq_new_file *file, squall_status *status);

#endif
