// Profiles as Chrome's trace events, which Perfetto opens. A result is a process, with a thread for each kind of event.
#include "cli/bench/bench.h"
#include "cli/console.h"

#include <math.h>

static const char *const kind_names[] = {[SQUALL_EVENT_LAUNCH] = "launches",
                                         [SQUALL_EVENT_UPLOAD] = "uploads",
                                         [SQUALL_EVENT_DOWNLOAD] = "downloads",
                                         [SQUALL_EVENT_COMPILE] = "compiles"};

// Threads count from 1, as processes do.
static int thread_of(squall_event_kind kind) { return (int)kind + 1; }

static json_t *naming_event(const char *what, int process, int thread, const char *name) {
  return json_pack("{ss ss si si s{so}}", "ph", "M", "name", what, "pid", process, "tid", thread, "args", "name",
                   sq_json_text(name));
}

static json_t *sizes_json(const size_t sizes[3]) {
  return json_pack("[III]", (json_int_t)sizes[0], (json_int_t)sizes[1], (json_int_t)sizes[2]);
}

static json_t *details_of(const squall_event *event) {
  json_t *details = json_object();
  if (event->kind != SQUALL_EVENT_COMPILE) sq_set_real(details, "bytes", event->bytes);
  if (event->kind != SQUALL_EVENT_LAUNCH) return details;
  json_t *tasks = json_array();
  for (const char *const *task = event->tasks; *task; task++) json_array_append_new(tasks, sq_json_text(*task));
  sq_set_real(details, "operations", event->operations);
  json_object_update_new(details, json_pack("{so so so so sb}", "kernel", sq_json_text(event->kernel), "tasks", tasks,
                                            "global_size", sizes_json(event->global_size), "local_size",
                                            sizes_json(event->local_size), "timed_on_host", event->timed_on_host));
  return details;
}

// Adds events from the nanosecond `origin`, and returns the one at which they end. Whole nanoseconds keep rounding from
// making neighbours overlap, which Perfetto does not allow on one thread.
static double add_events(json_t *trace, int process, sq_events events, double origin) {
  double end = origin;
  for (const squall_event *event = events.items; event < events.items + events.count; event++) {
    const double start = fmax(origin + round(event->start * 1e9), end + 1), duration = round(event->seconds * 1e9);
    end = start + duration;
    json_array_append_new(trace,
                          json_pack("{ss so ss si si sf sf so}", "ph", "X", "name", sq_json_text(event->name), "cat",
                                    kind_names[event->kind], "pid", process, "tid", thread_of(event->kind), "ts",
                                    start / 1e3, "dur", duration / 1e3, "args", details_of(event)));
  }
  return end;
}

static int append(const char *data, size_t size, void *text) {
  sq_text_append(text, data, size);
  return 0;
}

void sq_write_trace(const sq_bench *bench, sq_text *text) {
  json_t *events = json_array();
  for (size_t i = 0; i < bench->results.count; i++) {
    const sq_result *result = &bench->results.items[i];
    const int process = (int)i + 1;
    json_array_append_new(events, naming_event("process_name", process, 0, sq_result_title(bench->arena, result)));
    for (size_t kind = 0; kind < SQ_COUNT(kind_names); kind++)
      json_array_append_new(events, naming_event("thread_name", process, thread_of(kind), kind_names[kind]));
    add_events(events, process, result->profile.run, add_events(events, process, result->profile.setup, 0));
  }
  json_t *trace = json_pack("{ss so}", "displayTimeUnit", "ns", "traceEvents", events);
  json_dump_callback(trace, append, text, JSON_COMPACT | JSON_REAL_PRECISION(15));
  sq_text_append(text, "\n", 1);
  json_decref(trace);
}
