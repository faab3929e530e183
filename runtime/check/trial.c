// Reaching a verdict on a step's kernels, and keeping it on disk.
#include "runtime/check/trial.h"

#include <string.h>

// Verdicts of another version are not found. Raise it when cases or tolerances change.
#define VERSION "check 3"

bool sq_next_step(const sq_launch_list *list, sq_step_launches *step) {
  const sq_launch *launch = step->end ? step->end : list->launches, *end = list->launches + list->count;
  while (launch != end && launch->kind >= SQ_LAUNCH_USER) launch++;
  step->first = launch;
  while (launch != end && launch->step == step->first->step) launch++;
  step->end = launch;
  return step->first != end;
}

unsigned sq_step_kernels(sq_step_launches step) {
  unsigned kernels = 0;
  for (const sq_launch *launch = step.first; launch < step.end; launch++)
    kernels |= 1U << (launch->kind == SQ_LAUNCH_GEMM ? SQ_LIBRARY_GEMM : launch->kernel);
  return kernels;
}

static bool specializes(const squall_device *device) { return device->target.specialize == SQUALL_ON; }

squall_status *sq_step_key(const sq_cl_device *cl, sq_step_launches step, bool specialize, sq_key *key) {
  sq_text sources = {0};
  for (const sq_launch *launch = step.first; launch < step.end; launch++) {
    sq_source_of_launch(&sources, launch, specialize);
    if (launch->kind == SQ_LAUNCH_GEMM) sq_text_append(&sources, &launch->gemm, sizeof launch->gemm);
  }
  squall_status *status = sq_text_status(&sources);
  if (!status) *key = sq_cl_key(cl, VERSION, &sources);
  sq_text_free(&sources);
  return status;
}

sq_suspended sq_trial_begin(squall_device *device, const sq_target *target, bool specialize) {
  const sq_suspended suspended = {device->target, device->profile, device->observer};
  device->target = *target;
  device->target.specialize = specialize ? SQUALL_ON : SQUALL_OFF;
  device->profile = NULL;
  device->observer = NULL;
  return suspended;
}

void sq_trial_end(squall_device *device, const sq_suspended *suspended) {
  device->target = suspended->target;
  device->profile = suspended->profile;
  device->observer = suspended->observer;
}

// Binds a copy of the launch, with no memory behind it.
static squall_status *try_launch(sq_cl_device *cl, sq_launch launch, bool recalls_failures, sq_verdict *verdict) {
  squall_device *device = &cl->device;
  sq_text source = {0};
  sq_source_of_launch(&source, &launch, specializes(device));
  bool refused = false;
  sq_cl_build build = sq_cl_build_of(cl, &source, launch.variant.dialect, recalls_failures);
  build.refused = &refused;
  squall_status *status = sq_cl_program(cl, &build, &(cl_program){0});
  sq_text_free(&source);
  if (!status) status = device->executor->bind(device, &launch, specializes(device));
  device->executor->unbind(device, &launch);
  if (!refused && squall_status_code(status) != SQUALL_UNSUPPORTED) return status;
  *verdict = (sq_verdict){refused ? SQ_UNBUILT : SQ_GROUP_TOO_LARGE, 1U << launch.kernel, status};
  return NULL;
}

static void judge(sq_step_launches step, const sq_comparison *comparison, sq_verdict *verdict) {
  *verdict = (sq_verdict){SQ_PASSED, sq_step_kernels(step), .error = comparison->error};
  if (comparison->skipped) {
    verdict->outcome = SQ_NO_ROOM;
    verdict->reason = sq_fail(SQUALL_OUT_OF_MEMORY, "the device has no room left for a check");
  } else if (!sq_comparison_agrees(comparison)) {
    verdict->outcome = SQ_WRONG;
    verdict->reason = sq_fail(SQUALL_DEVICE_ERROR, "wrong results, with an NMSE of %.1e where %.0e is allowed",
                              comparison->error, comparison->tolerance);
  }
}

// An entry is a comparison's error and tolerance.
static bool recall(const sq_key *key, const sq_trial_options *options, sq_comparison *comparison) {
  sq_text entry = {0};
  double numbers[2] = {0};
  const bool found = sq_disk_cache_load(SQ_CACHED_CHECKS, key, &entry) && entry.size == sizeof numbers;
  if (found) memcpy(numbers, entry.data, sizeof numbers);
  sq_text_free(&entry);
  *comparison = (sq_comparison){numbers[0], numbers[1]};
  return found && (sq_comparison_agrees(comparison) ? options->recalls_passes : options->recalls_failures);
}

static squall_status *try_opencl_step(sq_cl_device *cl, sq_step_launches step, const sq_trial_options *options,
                                      sq_verdict *verdict) {
  for (const sq_launch *launch = step.first; launch < step.end && !verdict->reason; launch++)
    if (launch->kind == SQ_LAUNCH_KERNEL) SQ_TRY(try_launch(cl, *launch, options->recalls_failures, verdict));
  if (verdict->reason) return NULL;

  sq_key key;
  sq_comparison comparison;
  SQ_TRY(sq_step_key(cl, step, specializes(&cl->device), &key));
  if (!recall(&key, options, &comparison)) {
    SQ_TRY(sq_compare_step(&cl->device, step.first->step, options->rows, options->room, &comparison));
    const double numbers[] = {comparison.error, comparison.tolerance};
    if (!comparison.skipped) sq_cl_store(cl, SQ_CACHED_CHECKS, &key, numbers, sizeof numbers);
  }
  judge(step, &comparison, verdict);
  return NULL;
}

squall_status *sq_try_step(squall_device *device, sq_step_launches step, const sq_trial_options *options,
                           sq_verdict *verdict) {
  *verdict = (sq_verdict){SQ_PASSED};
  if (sq_as_opencl(device)) return try_opencl_step(sq_as_opencl(device), step, options, verdict);
  sq_comparison comparison;
  SQ_TRY(sq_compare_step(device, step.first->step, options->rows, options->room, &comparison));
  judge(step, &comparison, verdict);
  return NULL;
}
