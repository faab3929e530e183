// Continuous batching: which answers run, and which of their tokens make the next batch. One thread uses it.
#ifndef SQ_SERVER_BATCHER_H
#define SQ_SERVER_BATCHER_H

#include "server/job.h"
#include "server/metrics.h"
#include "server/server.h"

typedef struct sq_batcher sq_batcher;

squall_status *sq_batcher_create(const sq_server_options *options, sq_metrics *metrics, sq_batcher **batcher);
// Every job must have been removed.
void sq_batcher_free(sq_batcher *batcher);

void sq_batcher_add(sq_batcher *batcher, sq_job *job);
// Forgets the job's choices that have not ended.
void sq_batcher_remove(sq_batcher *batcher, sq_job *job);

// Runs one batch, and posts its pieces. If the batch fails, so do its jobs, which the caller must then remove.
squall_status *sq_batcher_step(sq_batcher *batcher);
// Empties the cache, and runs a few tokens, to see that the device works. No answer may be running.
squall_status *sq_batcher_probe(sq_batcher *batcher);

#endif
