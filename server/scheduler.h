// The engine's thread: the only one that touches the device. Any thread may call these.
#ifndef SQ_SERVER_SCHEDULER_H
#define SQ_SERVER_SCHEDULER_H

#include "server/job.h"
#include "server/metrics.h"
#include "server/server.h"

typedef struct sq_scheduler sq_scheduler;

// The codes of failures that are the server's state, and no fault of a request.
#define SQ_BUSY ((squall_code)65)
#define SQ_UNAVAILABLE ((squall_code)66)

squall_status *sq_scheduler_create(const sq_server_options *options, sq_metrics *metrics, sq_scheduler **scheduler);
// Fails every job, refuses more, and ends the thread.
void sq_scheduler_halt(sq_scheduler *scheduler);
void sq_scheduler_free(sq_scheduler *scheduler);

// Fails with SQ_BUSY if the queue is full, or with SQ_UNAVAILABLE. Otherwise the job will be done some time.
squall_status *sq_scheduler_submit(sq_scheduler *scheduler, sq_job *job);
// Fails with SQ_UNAVAILABLE once the device is lost.
squall_status *sq_scheduler_health(sq_scheduler *scheduler);

#endif
