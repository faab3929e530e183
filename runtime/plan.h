// What the engine needs of a plan beyond the public API.
#ifndef SQ_RUNTIME_PLAN_H
#define SQ_RUNTIME_PLAN_H

#include <squall/plan.h>

// As squall_plan_start, for a caller that waits or reads next: the CPU executor does the work now, on this thread.
squall_status *sq_plan_submit(squall_plan *plan);

#endif
