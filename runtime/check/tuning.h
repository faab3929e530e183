// A tuning: the variants that are fastest for one shape of model on one device, and its place in the disk cache.
#ifndef SQ_RUNTIME_CHECK_TUNING_H
#define SQ_RUNTIME_CHECK_TUNING_H

#include "runtime/executor.h"

#include <squall/tune.h>

// A zeroed one changes nothing.
typedef struct {
  sq_variant variants[SQ_KERNEL_COUNT]; // one with no dialect leaves the device's own
  bool library_gemm;
} sq_tuning;

// What was stored for graphs with this one's matrices and heads. Nothing, if the device's options force its kernels.
// Nothing too if the entry is damaged or stale, of which a device warns once.
sq_tuning sq_tuning_load(squall_device *device, const squall_graph *graph);
squall_status *sq_tuning_store(squall_device *device, const squall_graph *graph, const sq_tuning *tuning);

sq_target sq_tuned_target(const sq_target *target, const sq_tuning *tuning);
// Forgets the choice for a kernel, or for SQ_LIBRARY_GEMM. False if there was none.
bool sq_tuning_drop(sq_tuning *tuning, int kernel);

// "avx2", or in the GPU shape with its group and block: "nvidia-mma/128/64x64".
typedef struct {
  char text[80];
} sq_variant_name;
sq_variant_name sq_name_variant(const sq_variant *variant);

// Completes a report with the name of a variant, or with NULL of CLBlast, and passes it on if there is a function.
void sq_report_variant(squall_kernel_report_fn *function, void *user, squall_kernel_report report,
                       const sq_variant *variant);

#endif
