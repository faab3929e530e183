// Records results through a device's observer, and learns from its profile how each was computed.
#include "cli/diff/recording.h"

#include "base/types.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  sq_session *session;
  const sq_workload *work;
  sq_recording *recording;
  int run;
} recorder;

static sq_result *find_or_add(sq_arena *arena, sq_recording *recording, const char *name) {
  sq_result *result = sq_names_find(&recording->by_name, name);
  if (result) return result;
  result = SQ_ARRAY(arena, sq_result, 1);
  result->name = SQ_COPY(arena, name, strlen(name));
  SQ_APPEND(arena, recording, result);
  sq_add_name(arena, &recording->by_name, result->name, result);
  return result;
}

static bool observe(void *user, const squall_task_result *seen) {
  const recorder *r = user;
  if (r->run > 1 && !sq_names_find(&r->recording->by_name, seen->name)) return true; // a task that a pass added
  sq_result *result = find_or_add(r->session->arena, r->recording, seen->name);
  const squall_type type = seen->type == SQUALL_I32 ? SQUALL_I32 : SQUALL_F32;
  if (result->run != r->run) {
    sq_text_free(&result->values);
    *result = (sq_result){result->name,          type, 0, seen->columns, .run = r->run, .routes = result->routes,
                          .mixes = result->mixes};
  }
  const size_t count = (size_t)(seen->rows * seen->columns);
  float *decoded = seen->type == type ? NULL : sq_allocated(calloc(count, sizeof *decoded));
  if (decoded) sq_type(seen->type)->decode(seen->data, decoded, count);
  sq_text_append(&result->values, decoded ? decoded : seen->data, count * sizeof *decoded);
  free(decoded);
  result->rows += seen->rows;
  if (result->values.failed) sq_allocated(NULL);
  return true;
}

static void note_launch(const recorder *r, const squall_event *launch) {
  const sq_words tasks = sq_words_of(launch->tasks);
  for (size_t i = 0; i < tasks.count; i++) {
    sq_result *result = sq_names_find(&r->recording->by_name, tasks.items[i]);
    if (!result || result->run != r->run) continue;
    result->quantized |= launch->integer_operations;
    result->routes |= strcmp(launch->kernel, "route") == 0 && tasks.count == 1;
    result->mixes |= strcmp(launch->kernel, "mix_parts") == 0 && i == 0;
    if (tasks.count > 1 && !result->launch) result->launch = sq_join(r->session->arena, tasks, ", ");
  }
}

static squall_status *drop_logits(void *user, size_t index, const float *logits) {
  (void)user, (void)index, (void)logits;
  return NULL;
}

static bool holds_non_finite(const sq_result *result) {
  for (size_t i = 0; i < (size_t)(result->rows * result->columns); i++)
    if (!isfinite(sq_result_at(result, i))) return true;
  return false;
}

// A context refuses to go on from logits that are not finite. What led to them is just what the user wants to see.
static squall_status *run_tokens(const recorder *r) {
  squall_status *status = sq_session_score(r->session, r->work->tokens, 0, drop_logits, NULL);
  if (squall_status_code(status) != SQUALL_DEVICE_ERROR) return status;
  sq_result **results = r->recording->items;
  bool explained = false;
  for (size_t i = 0; i < r->recording->count; i++) {
    if (results[i]->run != r->run) continue;
    results[i]->cut_short = true;
    explained = explained || holds_non_finite(results[i]);
  }
  if (!explained) return status;
  squall_status_free(status);
  return NULL;
}

// `plan` is NULL for a model.
static squall_status *watch(recorder *r, squall_plan *plan) {
  squall_device *device = r->session->device;
  SQ_TRY(squall_profile_begin(device));
  squall_device_observe(device, observe, r);
  squall_status *status = plan ? squall_plan_run(plan) : run_tokens(r);
  squall_device_observe(device, NULL, NULL);

  squall_profile *profile;
  squall_status_free(squall_profile_end(device, &profile)); // fails only if none has begun
  squall_event event = {.struct_size = sizeof event};
  for (size_t i = 0; !status && squall_profile_event(profile, i, &event); i++)
    if (event.kind == SQUALL_EVENT_LAUNCH) note_launch(r, &event);
  squall_profile_free(profile);
  return status;
}

static squall_status *run_once(recorder *r, const sq_arguments *arguments) {
  sq_session *session = r->session;
  r->run++;
  SQ_TRY(sq_session_open_device(session, arguments->device.id, arguments->device.threads));
  squall_plan *plan = NULL;
  squall_status *status = r->work->graph
                              ? squall_plan_create(r->work->graph, session->device, &arguments->plan, &plan)
                              : sq_session_load(session, (int32_t)r->work->tokens.count, arguments->context.batch_size);
  if (!status) status = watch(r, plan);
  squall_plan_free(plan);
  return status;
}

squall_status *sq_record_results(sq_session *session, const sq_arguments *arguments, const sq_workload *work,
                                 sq_recording *recording) {
  const sq_arguments *given = session->arguments;
  sq_arguments changed = *arguments;
  recorder r = {session, work, recording};
  session->arguments = &changed;
  changed.device.no_fuse = true;
  squall_status *status = run_once(&r, &changed);

  if (!status && !arguments->device.no_fuse && strcmp(session->device_info.kernels, "reference") != 0) {
    changed.device.no_fuse = false;
    changed.device.id = SQ_FORMAT(session->arena, "%s", session->device_info.id);
    session->quiet = true;
    status = run_once(&r, &changed);
    session->quiet = false;
  }
  session->arguments = given;
  return status;
}

void sq_recording_free(sq_recording *recording) {
  for (size_t i = 0; i < recording->count; i++) sq_text_free(&recording->items[i]->values);
}
