// The scalar reference: what each kind of task means, in plain loops. Every fast kernel is checked against it.
#ifndef SQ_TASKGRAPH_REFERENCE_H
#define SQ_TASKGRAPH_REFERENCE_H

#include "taskgraph/graph.h"

// Computes `rows` rows of a task. `data` holds where each input's buffer starts, and then the output's.
// Buffers are row-major in their own types. A cache's row is a token's heads, each a key and then a value.
squall_status *sq_task_reference(const sq_task *task, void *const *data, int64_t rows);

#endif
