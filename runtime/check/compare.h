// Comparing a step on a device with the scalar reference.
#ifndef SQ_RUNTIME_CHECK_COMPARE_H
#define SQ_RUNTIME_CHECK_COMPARE_H

#include "runtime/check/case.h"

typedef struct {
  double error;     // the largest NMSE of any few neighbouring results; infinite for a wrong integer or a NaN
  double tolerance; // the most that right kernels give
  bool skipped;     // since the case needs more than `room`
} sq_comparison;

// Runs small cases of a step that takes `rows` rows, as the device's target says, in at most `room` bytes.
// A failure is the device's or the host's, and says nothing of the kernels.
squall_status *sq_compare_step(squall_device *device, const sq_step *step, int64_t rows, uint64_t room,
                               sq_comparison *comparison);

static inline bool sq_comparison_agrees(const sq_comparison *c) { return c->error <= c->tolerance; }

#endif
