// Moving whole pages of a cache between its device and the host, where they have the reference's layout.
#ifndef SQ_RUNTIME_CACHE_PAGES_H
#define SQ_RUNTIME_CACHE_PAGES_H

#include "runtime/residents.h"

// Both return when they are done.
squall_status *sq_read_pages(const sq_residents *residents, const sq_buffer *cache, int64_t first, int64_t count,
                             void *tokens);
squall_status *sq_write_pages(const sq_residents *residents, const sq_buffer *cache, int64_t first, int64_t count,
                              const void *tokens);

#endif
