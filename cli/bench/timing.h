// Checking and timing one graph on one device.
#ifndef SQ_CLI_BENCH_TIMING_H
#define SQ_CLI_BENCH_TIMING_H

#include "cli/bench/bench.h"
#include "cli/graphs.h"

// Times are in seconds.
typedef struct {
  squall_expectations checks;
  double load, compile, first_run;
  sq_work upload, download;
  int64_t runs_per_sample;
} sq_graph_timing;

// Fills `timing`, and the result's samples and profile. An unexpected output fails before any sample is taken.
squall_status *sq_time_graph(const sq_bench *bench, const sq_opened_graph *opened, squall_device *device,
                             sq_graph_timing *timing, sq_result *result);

// Runs the plan, and reads every output back.
squall_status *sq_time_download(sq_arena *arena, const sq_opened_graph *opened, squall_device *device,
                                squall_plan *plan, sq_work *download);

#endif
