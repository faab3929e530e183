// A pass that spares work on rows that a later gather would drop.
#ifndef SQ_TASKGRAPH_NARROW_H
#define SQ_TASKGRAPH_NARROW_H

#include "taskgraph/graph.h"

// Moves the gather that takes `indices` ahead of as many tasks as it can, which then work on the gathered rows alone.
// It takes the name of its new table, with "_rows". Failures stick to the graph.
void sq_gather_early(squall_graph *graph, const squall_value *indices);

#endif
