// What is known of devices, on disk under $XDG_CACHE_HOME/squall. The cache only saves time: an entry that is missing
// or damaged is no error.
#ifndef SQ_RUNTIME_OPENCL_DISK_CACHE_H
#define SQ_RUNTIME_OPENCL_DISK_CACHE_H

#include "base/text.h"

// The cache's folders.
#define SQ_CACHED_PROGRAMS "programs"
#define SQ_CACHED_CHECKS "checks"
#define SQ_CACHED_TUNINGS "tunings"
#define SQ_CACHED_MODELS "models" // whose files are plain GGUF

// Appends the path of one of them.
squall_status *sq_disk_cache_folder(sq_text *path, const char *folder);

typedef struct {
  char text[33]; // a hash, in hexadecimal
} sq_key;

// The key of `contents` for a device. `context` is whatever else the entry depends on.
sq_key sq_key_of(const char *device, const char *context, const sq_text *contents);

// True if there is an entry, whole or not.
bool sq_disk_cache_has(const char *folder, const sq_key *key);
// True if there is a whole entry, whose contents then replace the empty `*contents`.
bool sq_disk_cache_load(const char *folder, const sq_key *key, sq_text *contents);
squall_status *sq_disk_cache_store(const char *folder, const sq_key *key, const void *data, size_t size);

#endif
