// What a graph takes on a device, and making it take less.
#ifndef SQ_RUNTIME_FIT_H
#define SQ_RUNTIME_FIT_H

#include "runtime/device.h"

// The bytes that a plan may take on a device, given a limit or 0.
uint64_t sq_usable_memory(const squall_device *device, uint64_t limit);

squall_status *sq_graph_needs(const squall_graph *graph, const squall_device *device, sq_memory_needs *needs);

// What replays of fewer rows may take beyond that, for their small inputs and for scratch of other shapes.
double sq_graph_margin(const squall_graph *graph);

// Halves the capacity of extents until no scratch buffer or result is larger than the target's largest buffer.
squall_status *sq_fit_extents(squall_graph *graph, const sq_target *target);

#endif
