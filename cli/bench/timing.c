// The stages of a graph's benchmark: set up, check, warm up, take samples, profile, and read the results back.
#include "cli/bench/timing.h"

#include "base/numbers.h"

#include <math.h>

enum { LEAST_SAMPLES = 5 };
#define WARM_UP_SECONDS 0.1
#define SAMPLE_SECONDS 0.01 // a shorter run is repeated, so that samples stay few
#define TEST_SECONDS 1.0

typedef struct {
  const sq_bench *bench;
  const sq_opened_graph *opened;
  squall_device *device;
  squall_plan *plan;
} trial;

static squall_status *make_plan(void *user) {
  trial *t = user;
  squall_plan_free(t->plan);
  SQ_TRY(squall_plan_create(t->opened->graph, t->device, &t->bench->arguments->plan, &t->plan));
  return squall_plan_compile(t->plan);
}

static squall_status *run(void *user) { return squall_plan_run(((trial *)user)->plan); }

static squall_status *time_runs(const trial *t, int64_t count, double *seconds_each) {
  const double start = sq_seconds();
  for (int64_t i = 0; i < count; i++) SQ_TRY(squall_plan_run(t->plan));
  *seconds_each = (sq_seconds() - start) / (double)count;
  return NULL;
}

static squall_status *set_up(trial *t, sq_graph_timing *timing, sq_events *events) {
  const double start = sq_seconds();
  SQ_TRY(sq_record(t->bench->arena, t->device, make_plan, t, events));
  timing->compile = sq_add_up(*events, SQUALL_EVENT_COMPILE).seconds;
  timing->load = sq_seconds() - start - timing->compile;
  return time_runs(t, 1, &timing->first_run);
}

// Expected outputs are those of a plan's first run, so this makes a new one, which is then the one to be timed.
static squall_status *check(trial *t, squall_expectations *checks) {
  *checks = (squall_expectations){.struct_size = sizeof *checks};
  if (!t->opened->file || t->opened->part) return NULL;
  SQ_TRY(make_plan(t));
  return squall_graph_file_check(t->opened->file, t->plan, checks);
}

static squall_status *take_samples(const trial *t, int64_t *runs_per_sample, sq_samples *samples) {
  double seconds = 0, quickest = INFINITY;
  const double warm = sq_seconds() + WARM_UP_SECONDS;
  do {
    SQ_TRY(time_runs(t, 1, &seconds));
    quickest = fmin(quickest, seconds);
  } while (sq_seconds() < warm);
  *runs_per_sample = (int64_t)ceil(SAMPLE_SECONDS / fmax(quickest, 1e-7));

  const size_t asked = (size_t)t->bench->arguments->bench.repetitions;
  const double end = sq_seconds() + TEST_SECONDS;
  while (asked ? samples->count < asked : samples->count < LEAST_SAMPLES || sq_seconds() < end) {
    SQ_TRY(time_runs(t, *runs_per_sample, &seconds));
    SQ_APPEND(t->bench->arena, samples, seconds);
  }
  return NULL;
}

static squall_status *run_stages(trial *t, sq_graph_timing *timing, sq_result *result) {
  sq_run_profile *profile = &result->profile;
  SQ_TRY(set_up(t, timing, &profile->setup));
  SQ_TRY(check(t, &timing->checks));
  SQ_TRY(take_samples(t, &timing->runs_per_sample, &result->samples));
  SQ_TRY(sq_profile_run(t->bench->arena, t->device, run, t, result->samples.count * (size_t)timing->runs_per_sample,
                        profile));
  // Small inputs travel with each run, and all else when the plan is made.
  const sq_work small_inputs = sq_add_up(profile->run, SQUALL_EVENT_UPLOAD);
  timing->upload = sq_add_up(profile->setup, SQUALL_EVENT_UPLOAD);
  timing->upload.seconds += small_inputs.seconds;
  timing->upload.bytes += small_inputs.bytes;
  return sq_time_download(t->bench->arena, t->opened, t->device, t->plan, &timing->download);
}

squall_status *sq_time_graph(const sq_bench *bench, const sq_opened_graph *opened, squall_device *device,
                             sq_graph_timing *timing, sq_result *result) {
  trial t = {bench, opened, device};
  squall_status *status = run_stages(&t, timing, result);
  squall_plan_free(t.plan);
  return status;
}
