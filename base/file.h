// Files: mapping them, and reading them.
#ifndef SQ_BASE_FILE_H
#define SQ_BASE_FILE_H

#include "base/text.h"

// A read-only map of a whole regular file. An empty file has no data.
typedef struct {
  const uint8_t *data;
  size_t size;
} sq_mapping;

// A dangling link is not absent: it shows a damaged folder.
bool sq_file_is_absent(const char *path);

squall_status *sq_file_map(const char *path, sq_mapping *mapping);
void sq_file_unmap(sq_mapping *mapping);
// Drops the pages around part of a mapping from the resident set. They come back when next read.
void sq_file_release(const void *data, size_t size);
// Maps such pages all at once, which is quicker than a fault for every few. It is only a hint.
void sq_file_fetch(const void *data, size_t size);

// Appends the contents of a file or pipe to `text`, up to the limit on text.
squall_status *sq_file_read(const char *path, sq_text *text);
squall_status *sq_file_read_open(int descriptor, const char *name, sq_text *text);

// Makes a folder and its parents.
squall_status *sq_make_folders(const char *path);
// Whether a folder takes new files, or could be made. It makes nothing.
bool sq_can_write_in(const char *folder);

#endif
