// What the engine needs of a plan beyond the public API.
#ifndef SQ_RUNTIME_PLAN_H
#define SQ_RUNTIME_PLAN_H

#include "runtime/check/tuning.h"
#include "runtime/fit.h"
#include "runtime/replay.h"

#include <squall/plan.h>

// A plan is on one device, or else it is split.
struct squall_plan {
  const squall_graph *graph;
  squall_device *device;
  size_t buffer_count;
  squall_part_info *parts; // if it was placed
  size_t part_count;
  struct sq_split *split;

  bool running, has_bound_inputs;
  squall_status *failure; // of a run in the background, until a wait or read reports it
  sq_residents residents;
  sq_tuning tuning;
  sq_replay *replays, *current;
  int64_t *rows, *capacities; // by extent: of the next run, and of the replay that takes it
};

// The first makes a plan that holds nothing, and the second loads its graph onto its one device.
squall_status *sq_plan_new(const squall_graph *graph, squall_device *device, squall_plan **plan);
squall_status *sq_plan_fill(squall_plan *plan, const squall_plan_options *options);

// As squall_plan_start, for a caller that waits or reads next: the CPU executor does the work now, on this thread.
squall_status *sq_plan_submit(squall_plan *plan);

#endif
