// Profiles: recording transfers, compiles and launches, or listing launches without making them.
#include "base/api.h"
#include "runtime/check/tuning.h"
#include "runtime/device.h"
#include "runtime/opencl/source.h"

#include <stdlib.h>
#include <string.h>

struct squall_profile {
  squall_event *events;
  size_t count;
  double origin;
  bool out_of_memory;
  squall_profile *next; // that of the next device of a list
  sq_names texts;
  sq_arena arena;
};

static const char *keep(squall_profile *profile, const char *text) {
  char *kept = sq_names_find(&profile->texts, text);
  if (kept) return kept;
  kept = sq_arena_copy(&profile->arena, text, strlen(text));
  profile->out_of_memory |= !kept || !sq_names_add(&profile->texts, &profile->arena, kept, kept);
  return kept;
}

static squall_status *record(squall_profile *profile, squall_event event) {
  squall_event *events = sq_arena_grow(&profile->arena, profile->events, profile->count, sizeof event);
  event.name = keep(profile, event.name);
  if (!events || profile->out_of_memory) return sq_out_of_memory();
  event.start -= profile->origin;
  profile->events = events;
  events[profile->count++] = event;
  return NULL;
}

static squall_status *record_since(squall_device *device, squall_event_kind kind, const char *name, double start,
                                   size_t bytes) {
  return record(
      device->profile,
      (squall_event){
          .kind = kind, .name = name, .start = start, .seconds = sq_seconds() - start, .bytes = (double)bytes});
}

squall_status *sq_profile_compile(squall_device *device, double start) {
  return device->profile ? record_since(device, SQUALL_EVENT_COMPILE, "compile", start, 0) : NULL;
}

squall_status *sq_device_write(squall_device *device, const char *name, sq_memory *memory, size_t offset,
                               const void *data, size_t bytes, bool wait) {
  if (!device->profile) return device->executor->write(device, memory, offset, data, bytes, wait);
  const double start = sq_seconds();
  SQ_TRY(device->executor->write(device, memory, offset, data, bytes, true));
  return record_since(device, SQUALL_EVENT_UPLOAD, name, start, bytes);
}

squall_status *sq_device_read(squall_device *device, const char *name, sq_memory *memory, size_t offset, void *data,
                              size_t bytes) {
  const double start = device->profile ? sq_seconds() : 0;
  SQ_TRY(device->executor->read(device, memory, offset, data, bytes));
  return device->profile ? record_since(device, SQUALL_EVENT_DOWNLOAD, name, start, bytes) : NULL;
}

static const char *kernel_name(const sq_launch *launch) {
  switch (launch->kind) {
  case SQ_LAUNCH_KERNEL: return sq_kernels[launch->kernel].name;
  case SQ_LAUNCH_USER: return launch->step->main->kernel->entry;
  case SQ_LAUNCH_GEMM: return "clblast";
  default: return "reference";
  }
}

static squall_event describe(squall_profile *profile, const sq_launch *launch, int rows, sq_cost cost) {
  const sq_step *step = launch->step;
  const char **tasks = SQ_NEW(&profile->arena, const char *, step->count + 1);
  profile->out_of_memory |= !tasks;
  for (size_t i = 0; tasks && i < step->count; i++) tasks[i] = keep(profile, step->tasks[i].name);
  squall_event event = {.name = step->main->name,
                        .start = profile->origin,
                        .bytes = cost.bytes,
                        .operations = cost.operations,
                        .kernel = keep(profile, kernel_name(launch)),
                        .tasks = tasks,
                        .integer_operations = cost.integer};
  sq_launch_grid(launch, rows, event.global_size, event.local_size);
  return event;
}

squall_status *sq_profile_launch(squall_device *device, const sq_launch *launch, int rows, sq_cost cost) {
  squall_event event = describe(device->profile, launch, rows, cost);
  const sq_executor *executor = device->executor;
  event.start = sq_seconds();
  SQ_TRY(executor->time ? executor->time(device, launch, rows, cost.operations, &event.seconds)
                        : executor->launch(device, launch, rows, cost.operations));
  event.timed_on_host = executor->time && event.seconds <= 0;
  if (event.seconds <= 0) event.seconds = sq_seconds() - event.start;
  return record(device->profile, event);
}

static squall_profile *take_profiles(squall_device *device) {
  squall_profile *first = NULL;
  for (squall_profile **link = &first; device; device = device->next) {
    sq_device_settle(device);
    if ((*link = device->profile)) link = &device->profile->next;
    device->profile = NULL;
  }
  return first;
}

static squall_status *begin_one(squall_device *device, double origin) {
  sq_device_settle(device);
  SQ_TRY(device->executor->flush(device, true));
  if (!(device->profile = calloc(1, sizeof *device->profile))) return sq_out_of_memory();
  device->profile->origin = origin;
  return NULL;
}

squall_status *squall_profile_begin(squall_device *device) {
  if (device->profile) return sq_fail(SQUALL_INVALID_ARGUMENT, "%s is being profiled already", device->info.id);
  const double origin = sq_seconds();
  squall_status *status = NULL;
  for (squall_device *each = device; each && !status; each = each->next) status = begin_one(each, origin);
  if (status) squall_profile_free(take_profiles(device));
  return status;
}

squall_status *squall_profile_end(squall_device *device, squall_profile **profile) {
  *profile = take_profiles(device);
  return *profile ? NULL : sq_fail(SQUALL_INVALID_ARGUMENT, "%s is not being profiled", device->info.id);
}

static squall_status *list_launch(squall_profile *profile, const sq_launch *launch, bool specialize) {
  const sq_task *task = launch->step->main;
  const int32_t *places = task->kind == SQ_ATTENTION ? task->inputs[2]->buffer->data : NULL;
  if (!sq_launch_applies(launch, places, launch->rows)) return NULL;
  squall_event event = describe(profile, launch, (int)launch->rows, sq_launch_cost(launch, places, launch->rows));
  sq_text source = {0};
  sq_source_of_launch(&source, launch, specialize);
  profile->out_of_memory |= source.failed;
  if (source.data) event.source = keep(profile, source.data);
  sq_text_free(&source);
  return record(profile, event);
}

static squall_status *list_launches(squall_profile *profile, const squall_graph *graph, squall_device *device,
                                    sq_arena *arena) {
  const int64_t *capacities = sq_full_capacities(graph, arena);
  if (!capacities) return sq_out_of_memory();
  const sq_tuning tuning = sq_tuning_load(device, graph);
  const sq_target target = sq_tuned_target(&device->target, &tuning);
  sq_launch_list list;
  SQ_TRY(sq_lower(graph, &target, capacities, arena, &list));
  for (size_t i = 0; i < list.count; i++) SQ_TRY(list_launch(profile, &list.launches[i], list.specialize));
  return NULL;
}

squall_status *squall_graph_launches(const squall_graph *graph, squall_device *device, squall_profile **profile) {
  *profile = NULL;
  SQ_TRY(squall_graph_check(graph));
  squall_profile *p = calloc(1, sizeof *p);
  sq_arena arena = {0};
  squall_status *status = p ? list_launches(p, graph, device, &arena) : sq_out_of_memory();
  sq_arena_free(&arena);
  if (status)
    squall_profile_free(p);
  else
    *profile = p;
  return status;
}

bool squall_profile_event(const squall_profile *profile, size_t index, squall_event *event) {
  for (; profile && index >= profile->count; profile = profile->next) index -= profile->count;
  if (!profile) return false;
  SQ_STRUCT_WRITE(event, &profile->events[index]);
  return true;
}

void squall_profile_free(squall_profile *profile) {
  for (squall_profile *next; profile; profile = next) {
    next = profile->next;
    sq_arena_free(&profile->arena);
    free(profile);
  }
}
