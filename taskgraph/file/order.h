// The order in which a file's tasks run.
#ifndef SQ_TASKGRAPH_FILE_ORDER_H
#define SQ_TASKGRAPH_FILE_ORDER_H

#include "taskgraph/graph.h"

typedef struct {
  const char *buffer;
  bool reads, writes;
} sq_access;

typedef struct {
  const char *name;
  sq_access *accesses;
  size_t access_count;
} sq_listed_task;

// Fills `order` with the indices of the tasks. They stay as listed, except that the only writer of a buffer moves ahead
// of its readers. Fails on a cycle, and if a move would change what a task sees in state or in a buffer that has
// several writers. `graph` holds the declared buffers.
squall_status *sq_order_tasks(const squall_graph *graph, const sq_listed_task *tasks, size_t count, sq_arena *arena,
                              size_t *order);

#endif
