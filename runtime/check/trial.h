// Trying the kernels of one step: whether they build, fit their groups, and agree with the reference.
#ifndef SQ_RUNTIME_CHECK_TRIAL_H
#define SQ_RUNTIME_CHECK_TRIAL_H

#include "runtime/check/compare.h"
#include "runtime/opencl/cl_device.h"

// The launches of one step.
typedef struct {
  const sq_launch *first, *end;
} sq_step_launches;

// Moves a zeroed `step` to the list's first step, or any other to the next. False past the last.
// Users' kernels have no reference, and are passed over.
bool sq_next_step(const sq_launch_list *list, sq_step_launches *step);

// A bit for each kernel that a step launches, and SQ_LIBRARY_GEMM for CLBlast.
enum { SQ_LIBRARY_GEMM = SQ_KERNEL_COUNT };
unsigned sq_step_kernels(sq_step_launches step);
static inline const char *sq_kernel_name(int kernel) {
  return kernel == SQ_LIBRARY_GEMM ? "clblast" : sq_kernels[kernel].name;
}

// The same for all steps that run the same programs on this device and driver.
squall_status *sq_step_key(const sq_cl_device *cl, sq_step_launches step, bool specialize, sq_key *key);

// A device that is on trial takes another target, and nobody watches it.
typedef struct {
  sq_target target;
  squall_profile *profile;
  squall_observer_fn *observer;
} sq_suspended;

sq_suspended sq_trial_begin(squall_device *device, const sq_target *target, bool specialize);
void sq_trial_end(squall_device *device, const sq_suspended *suspended);

typedef struct {
  enum { SQ_PASSED, SQ_UNBUILT, SQ_GROUP_TOO_LARGE, SQ_WRONG, SQ_NO_ROOM } outcome;
  unsigned suspects;     // as sq_step_kernels gives them
  squall_status *reason; // unless it passed. The caller frees it
  double error;
} sq_verdict;

typedef struct {
  int64_t rows;                          // that the step takes
  uint64_t room;                         // bytes of the device
  bool recalls_passes, recalls_failures; // from the disk cache, to which it adds
} sq_trial_options;

// Between sq_trial_begin and sq_trial_end. A failure, such as a lost device, is no verdict.
squall_status *sq_try_step(squall_device *device, sq_step_launches step, const sq_trial_options *options,
                           sq_verdict *verdict);

#endif
