// Writing a file whole or not at all.
#ifndef SQ_BASE_NEW_FILE_H
#define SQ_BASE_NEW_FILE_H

#include "base/status.h"

#include <stdio.h>

// It gets its name only when it is whole, and keeps the permissions of a file that it replaces.
typedef struct {
  FILE *stream;
  bool direct; // the path names a device or a pipe, which is simply written
  char *path, *temporary;
} sq_new_file;

squall_status *sq_new_file_open(const char *path, sq_new_file *file);
squall_status *sq_new_file_write(sq_new_file *file, const void *data, size_t size);
// Renames the file into place if `status` is success, and deletes it otherwise. Returns the outcome.
squall_status *sq_new_file_close(sq_new_file *file, squall_status *status);

#endif
