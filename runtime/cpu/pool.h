// A pool of threads that share out numbered items of work.
#ifndef SQ_RUNTIME_CPU_POOL_H
#define SQ_RUNTIME_CPU_POOL_H

#include "base/status.h"

typedef struct sq_pool sq_pool;
typedef void sq_item_fn(const void *job, int64_t item);

// `threads` counts the caller, which works too.
squall_status *sq_pool_create(int threads, sq_pool **pool);
void sq_pool_free(sq_pool *pool);

// Returns when items 0 to count - 1 are done.
void sq_pool_run(sq_pool *pool, sq_item_fn *function, const void *job, int64_t count);

#endif
