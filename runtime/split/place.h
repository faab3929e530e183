// Fitting a graph to a list of devices and the host, and loading it there.
#ifndef SQ_RUNTIME_SPLIT_PLACE_H
#define SQ_RUNTIME_SPLIT_PLACE_H

#include "runtime/plan.h"

typedef struct {
  const squall_graph *graph;
  squall_device *device;
  uint64_t memory_limit;             // of each device; 0 for what it has
  const squall_placement *placement; // optional
  bool dry;                          // the plan only describes its parts
  // If it fails for want of memory: the bytes that a device is short of, and the share of all caches that it holds.
  double excess, cache_share;
} sq_place_request;

// Free the plan even after a failure.
squall_status *sq_place(sq_place_request *request, squall_plan **plan);

// Copies a placement's shares, which must be `count`, if it has any.
squall_status *sq_read_shares(const squall_placement *placement, int count, const char *of_what, double *shares);

#endif
