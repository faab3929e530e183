// What the engine needs of a plan beyond the public API.
#ifndef SQ_RUNTIME_PLAN_H
#define SQ_RUNTIME_PLAN_H

#include <squall/plan.h>

// As squall_plan_start, for a caller that waits or reads next: the CPU executor does the work now, on this thread.
squall_status *sq_plan_submit(squall_plan *plan);

// The bytes that a plan may take on a device, given a limit or 0.
uint64_t sq_usable_memory(const squall_device *device, uint64_t limit);

// The bytes that a plan of a graph takes, with every extent at its capacity.
typedef struct {
  double weights, caches, other;
} sq_memory_needs;

squall_status *sq_graph_needs(const squall_graph *graph, const squall_device *device, sq_memory_needs *needs);

// Halves the capacity of extents until no scratch buffer or result is larger than the device's largest buffer.
squall_status *sq_fit_extents(squall_graph *graph, const squall_device *device);

#endif
