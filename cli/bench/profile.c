// Recording runs, and adding up their events.
#include "cli/bench/profile.h"

#include "base/names.h"
#include "cli/console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RECORDED_RUNS = 7 };

static const char *keep(sq_arena *arena, const char *text) { return text ? SQ_COPY(arena, text, strlen(text)) : ""; }

static squall_event keep_event(sq_arena *arena, squall_event event) {
  sq_words tasks = {0};
  for (const char *const *task = event.tasks; task && *task; task++) SQ_APPEND(arena, &tasks, keep(arena, *task));
  SQ_APPEND(arena, &tasks, NULL);
  event.tasks = tasks.items;
  event.name = keep(arena, event.name);
  event.kernel = keep(arena, event.kernel);
  return event;
}

squall_status *sq_record(sq_arena *arena, squall_device *device, sq_action_fn *action, void *user, sq_events *events) {
  SQ_TRY(squall_profile_begin(device));
  squall_status *status = action(user);
  squall_profile *profile = NULL;
  squall_status *ending = squall_profile_end(device, &profile);
  squall_event event = {.struct_size = sizeof event};
  for (size_t i = 0; profile && squall_profile_event(profile, i, &event); i++)
    SQ_APPEND(arena, events, keep_event(arena, event));
  squall_profile_free(profile);
  if (status) squall_status_free(ending);
  return status ? status : ending;
}

static void add_event(sq_work *work, const squall_event *event) {
  work->count++;
  work->seconds += event->seconds;
  work->bytes += event->bytes;
  work->operations += event->operations;
  if (event->integer_operations) work->integer_operations += event->operations;
  work->timed_on_host |= event->timed_on_host;
}

sq_work sq_add_up(sq_events events, squall_event_kind kind) {
  sq_work work = {"", ""};
  for (size_t i = 0; i < events.count; i++)
    if (events.items[i].kind == kind) add_event(&work, &events.items[i]);
  return work;
}

const char *sq_name_over_layers(sq_arena *arena, const char *name) {
  sq_words parts = {0};
  for (char *rest = SQ_COPY(arena, name, strlen(name)); rest;) {
    const char *part = strsep(&rest, ".");
    SQ_APPEND(arena, &parts, rest && *part && !part[strspn(part, "0123456789")] ? "*" : part);
  }
  return sq_join(arena, parts, ".");
}

static void add_task(sq_arena *arena, sq_work *work, const char *task) {
  for (size_t i = 0; i < work->tasks.count; i++)
    if (strcmp(work->tasks.items[i], task) == 0) return;
  SQ_APPEND(arena, &work->tasks, task);
}

// Adds up the launches that have one kernel and, once renamed, one name.
static sq_works group_launches(sq_arena *arena, sq_events run, const char *(*rename)(sq_arena *, const char *)) {
  sq_works works = {SQ_ARRAY(arena, sq_work, run.count)};
  sq_names known = {0};
  for (const squall_event *event = run.items; event < run.items + run.count; event++) {
    if (event->kind != SQUALL_EVENT_LAUNCH) continue;
    const char *name = rename(arena, event->name), *key = SQ_FORMAT(arena, "%s %s", event->kernel, name);
    sq_work *work = sq_names_find(&known, key);
    if (!work) {
      work = &works.items[works.count++];
      *work = (sq_work){name, event->kernel};
      sq_allocated(sq_names_add(&known, arena, key, work) ? work : NULL);
    }
    add_event(work, event);
    for (const char *const *task = event->tasks; *task; task++) add_task(arena, work, rename(arena, *task));
  }
  return works;
}

static int slower_first(const void *a, const void *b) {
  const double ours = ((const sq_work *)a)->seconds, theirs = ((const sq_work *)b)->seconds;
  return (ours < theirs) - (ours > theirs);
}

// The last run, retimed by the medians of all that had as many events.
static sq_events typical_run(sq_arena *arena, const sq_events *runs, size_t count) {
  const sq_events last = runs[count - 1];
  sq_events typical = {0};
  double now = 0;
  for (size_t i = 0; i < last.count; i++) {
    double seconds[MOST_RECORDED_RUNS], delays[MOST_RECORDED_RUNS];
    size_t alike = 0;
    for (const sq_events *run = runs; run < runs + count; run++) {
      if (run->count != last.count) continue;
      const squall_event *event = &run->items[i];
      seconds[alike] = event->seconds;
      delays[alike++] = i ? fmax(event->start - event[-1].start - event[-1].seconds, 0) : 0;
    }
    squall_event event = keep_event(arena, last.items[i]);
    event.start = now + sq_summarize((sq_samples){delays, alike}).median;
    event.seconds = sq_summarize((sq_samples){seconds, alike}).median;
    now = event.start + event.seconds;
    SQ_APPEND(arena, &typical, event);
  }
  return typical;
}

squall_status *sq_profile_run(sq_arena *arena, squall_device *device, sq_action_fn *action, void *user,
                              size_t repetitions, sq_run_profile *profile) {
  sq_arena scratch = {0};
  sq_events runs[MOST_RECORDED_RUNS] = {0};
  size_t count = 0;
  squall_status *status = NULL;
  do status = sq_record(&scratch, device, action, user, &runs[count++]);
  while (!status && count < repetitions && count < MOST_RECORDED_RUNS);
  if (!status) profile->run = typical_run(arena, runs, count);
  sq_arena_free(&scratch);
  SQ_TRY(status);

  profile->total = sq_add_up(profile->run, SQUALL_EVENT_LAUNCH);
  profile->launches = group_launches(arena, profile->run, keep);
  profile->layers = group_launches(arena, profile->run, sq_name_over_layers);
  if (!sq_has_layers(profile)) profile->layers = group_launches(arena, profile->run, keep);
  qsort(profile->layers.items, profile->layers.count, sizeof(sq_work), slower_first);
  return NULL;
}

const char *sq_list_fused_tasks(sq_arena *arena, const sq_work *work) {
  const char *dot = strrchr(work->name, '.');
  const size_t prefix = dot ? (size_t)(dot + 1 - work->name) : 0;
  sq_words tasks = {0};
  for (size_t i = 0; work->tasks.count > 1 && i < work->tasks.count; i++) {
    const char *task = work->tasks.items[i];
    SQ_APPEND(arena, &tasks, strncmp(task, work->name, prefix) == 0 ? task + prefix : task);
  }
  return sq_join(arena, tasks, ", ");
}

double sq_bandwidth_share(const sq_work *work, const squall_limits *limits) {
  return limits->bytes > 0 ? work->bytes / limits->bytes / work->seconds : NAN;
}

double sq_compute_share(const sq_work *work, const squall_limits *limits) {
  if (!(limits->float_operations > 0 && limits->integer_operations > 0)) return NAN;
  const double floats = work->operations - work->integer_operations;
  return (floats / limits->float_operations + work->integer_operations / limits->integer_operations) / work->seconds;
}

json_t *sq_work_json(const sq_work *work, const sq_run_profile *profile) {
  json_t *row = json_object(), *tasks = json_array();
  for (size_t i = 0; i < work->tasks.count; i++) json_array_append_new(tasks, sq_json_text(work->tasks.items[i]));
  sq_set_text(row, "name", work->name);
  sq_set_text(row, "kernel", work->kernel);
  json_object_set_new(row, "tasks", tasks);
  sq_set_integer(row, "launches", (int64_t)work->count);
  sq_set_nanoseconds(row, "time_ns", work->seconds);
  sq_set_real(row, "time_share", work->seconds / profile->total.seconds);
  sq_set_real(row, "bytes", work->bytes);
  sq_set_real(row, "operations", work->operations);
  sq_set_text(row, "peak",
              !work->integer_operations                      ? "float"
              : work->integer_operations == work->operations ? "int8"
                                                             : "mixed");
  sq_set_real(row, "bytes_per_second", work->bytes / work->seconds);
  sq_set_real(row, "operations_per_second", work->operations / work->seconds);
  sq_set_real(row, "bandwidth_share", sq_bandwidth_share(work, &profile->limits));
  sq_set_real(row, "compute_share", sq_compute_share(work, &profile->limits));
  json_object_set_new(row, "timed_on_host", json_boolean(work->timed_on_host));
  return row;
}

static json_t *works_json(sq_works works, const sq_run_profile *profile) {
  json_t *list = json_array();
  for (size_t i = 0; i < works.count; i++) json_array_append_new(list, sq_work_json(&works.items[i], profile));
  return list;
}

json_t *sq_profile_json(const sq_run_profile *profile) {
  const squall_limits *limits = &profile->limits;
  json_t *peaks = limits->bytes > 0
                      ? json_pack("{sf sf sf}", "bytes_per_second", limits->bytes, "float_operations_per_second",
                                  limits->float_operations, "int8_operations_per_second", limits->integer_operations)
                      : NULL;
  return json_pack("{so? so so so}", "limits", peaks, "total", sq_work_json(&profile->total, profile), "layers",
                   works_json(sq_has_layers(profile) ? profile->layers : (sq_works){0}, profile), "launches",
                   works_json(profile->launches, profile));
}
