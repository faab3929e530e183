// The profile of a test: the events of a typical run, and their sums by task.
#ifndef SQ_CLI_BENCH_PROFILE_H
#define SQ_CLI_BENCH_PROFILE_H

#include "cli/bench/figures.h"

#include <squall/inspect.h>

typedef struct {
  squall_event *items;
  size_t count;
} sq_events;

// The sum of some events.
typedef struct {
  const char *name, *kernel;
  sq_words tasks;
  size_t count;
  double seconds, bytes, operations;
  double integer_operations; // those of the operations that are 8-bit
  bool timed_on_host;
} sq_work;

typedef struct {
  sq_work *items;
  size_t count;
} sq_works;

typedef struct {
  sq_events setup; // uploads and compiles
  sq_events run;
  sq_work total;        // of the run's launches
  sq_works launches;    // by name and kernel, in order
  sq_works layers;      // the same with layers added up, as "blk.*.qkv", and slowest first
  squall_limits limits; // zeros where they are not known
} sq_run_profile;

typedef squall_status *sq_action_fn(void *user);

// Does something, and appends its events. Their strings live in the arena.
squall_status *sq_record(sq_arena *arena, squall_device *device, sq_action_fn *action, void *user, sq_events *events);
sq_work sq_add_up(sq_events events, squall_event_kind kind);

// Records an action a few times, and fills the run and its sums. Each event gets its median time and median delay.
squall_status *sq_profile_run(sq_arena *arena, squall_device *device, sq_action_fn *action, void *user,
                              size_t repetitions, sq_run_profile *profile);

// "blk.*.qkv" for "blk.3.qkv".
const char *sq_name_over_layers(sq_arena *arena, const char *name);
// The tasks of a fused launch, without the prefix that they share with it: "attn_norm, qkv, rope". "" for a lone task.
const char *sq_list_fused_tasks(sq_arena *arena, const sq_work *work);
// Whether adding up layers merged any launches.
static inline bool sq_has_layers(const sq_run_profile *profile) {
  return profile->layers.count < profile->launches.count;
}

// Of what the device can do in the same time. NaN without limits.
double sq_bandwidth_share(const sq_work *work, const squall_limits *limits);
double sq_compute_share(const sq_work *work, const squall_limits *limits);

json_t *sq_work_json(const sq_work *work, const sq_run_profile *profile);
json_t *sq_profile_json(const sq_run_profile *profile);

#define SQ_TIMED_ON_HOST                                                                                               \
  "had no timestamps from the driver. They were timed on the host, submitting and waiting included"

#endif
