// The self-check: no program runs in a plan on an OpenCL device before it has agreed with the reference there.
#ifndef SQ_RUNTIME_CHECK_CHECK_H
#define SQ_RUNTIME_CHECK_CHECK_H

#include "runtime/check/tuning.h"

// Checks the programs that a graph runs with these capacities, in at most `room` bytes of the device, and gives the
// target whose kernels passed. A tuned choice that fails is dropped from `tuning`, and a variant of the device's own
// gives way to the next.
squall_status *sq_check_graph(const squall_graph *graph, squall_device *device, sq_tuning *tuning,
                              const int64_t *capacities, uint64_t room, sq_target *target);

// For a graph that leaves no room for checks once it is loaded, checks every bucket of rows now.
squall_status *sq_check_before_loading(const squall_graph *graph, squall_device *device, sq_tuning *tuning,
                                       uint64_t limit);

#endif
