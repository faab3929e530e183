// Choosing a device by timing a graph on each.
#include "base/api.h"
#include "base/numbers.h"
#include "base/status.h"

#include <squall/plan.h>

#include <math.h>

enum { LEAST_RUNS = 3 };
#define SECONDS_A_DEVICE 0.2

static squall_status *best_run(squall_plan *plan, double *best) {
  SQ_TRY(squall_plan_run(plan)); // compiles
  const double begin = sq_seconds();
  for (int run = 0; run < LEAST_RUNS || sq_seconds() - begin < SECONDS_A_DEVICE; run++) {
    const double start = sq_seconds();
    SQ_TRY(squall_plan_run(plan));
    *best = fmin(*best, sq_seconds() - start);
  }
  return NULL;
}

static squall_status *time_graph(const squall_graph *graph, squall_device *device, const squall_plan_options *options,
                                 double *seconds) {
  squall_plan *plan;
  SQ_TRY(squall_plan_create(graph, device, options, &plan));
  squall_status *status = best_run(plan, seconds);
  squall_plan_free(plan);
  return status;
}

squall_status *squall_device_open_fastest(const squall_graph *graph, const squall_device_options *options,
                                          const squall_plan_options *plan_options, squall_device **device) {
  *device = NULL;
  SQ_TRY(squall_graph_check(graph));
  squall_device_options ours;
  SQ_STRUCT_READ(&ours, options);
  squall_device_list *list;
  SQ_TRY(squall_device_list_create(&list));

  double best = INFINITY;
  squall_status *failure = NULL;
  squall_device_info info = {sizeof info};
  for (size_t i = 0; squall_device_list_get(list, i, &info); i++) {
    if (info.problem) continue;
    ours.id = info.id;
    squall_device *candidate;
    double seconds = INFINITY;
    squall_status *status = squall_device_open(&ours, &candidate);
    if (!status) status = time_graph(graph, candidate, plan_options, &seconds);
    if (status)
      sq_warn(&(sq_warner){ours.warn, ours.warn_user}, "skipping %s: %s", info.id, squall_status_message(status));
    const bool wins = !status && seconds < best;
    squall_device_free(wins ? *device : candidate);
    if (wins) *device = candidate, best = seconds;
    failure = sq_first_failure(failure, status);
  }
  squall_device_list_free(list);
  if (!*device) return sq_annotate(failure, "no device can run the graph");
  squall_status_free(failure);
  return NULL;
}
