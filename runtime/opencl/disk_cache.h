// Compiled programs on disk, under $XDG_CACHE_HOME/squall/programs. The cache only saves time: an entry that is
// missing, damaged or cannot be written is no error.
#ifndef SQ_RUNTIME_OPENCL_DISK_CACHE_H
#define SQ_RUNTIME_OPENCL_DISK_CACHE_H

#include "base/text.h"

// True if there is a whole entry, whose contents then replace the empty `*contents`.
bool sq_disk_cache_load(const char *key, sq_text *contents);
squall_status *sq_disk_cache_store(const char *key, const void *data, size_t size);

#endif
