// Copying buffers and tasks into another graph, which borrows their data.
#ifndef SQ_TASKGRAPH_COPY_H
#define SQ_TASKGRAPH_COPY_H

#include "taskgraph/graph.h"

typedef struct {
  squall_graph *graph;
  squall_value **values;   // by buffer of the original: its copy, or NULL
  squall_extent **extents; // likewise
} sq_copy;

// Starts an empty graph, which the caller frees even after a failure. Its arena holds the rest.
squall_status *sq_copy_begin(const squall_graph *original, sq_copy *copy);
squall_extent *sq_copy_extent(const sq_copy *copy, const squall_extent *extent);
squall_status *sq_copy_buffer(const sq_copy *copy, const sq_buffer *buffer, squall_role role);
// Its buffers must have their copies.
squall_status *sq_copy_task(const sq_copy *copy, sq_task task);

#endif
