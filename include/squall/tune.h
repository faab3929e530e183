// Testing a device's kernels, and finding the fastest. docs/tuning.md says more.
// A plan needs neither: it checks the kernels that it runs, and uses any tuning that it finds.
#ifndef SQUALL_TUNE_H
#define SQUALL_TUNE_H

#include <squall/device.h>
#include <squall/graph.h>

// What became of one variant. Strings last until the callback returns.
typedef struct {
  size_t struct_size;
  const char *kernel;  // "matvec"
  const char *variant; // shape and dialect, and on a GPU the group and block: "gpu/nvidia-mma/128/64x64"
  const char *problem; // why it failed; NULL if it is right

  const char *task; // of a self-test: what it computed, such as "q4_0, 1 token"
  double error;     // of a self-test: the largest NMSE against the reference

  double speedup; // in tuning: how many times as fast as the best so far its steps ran
  bool kept;      // in tuning: it is now the best
} squall_kernel_report;
typedef void squall_kernel_report_fn(void *user, const squall_kernel_report *report);

typedef struct {
  size_t struct_size;
  const char *only; // a shell pattern of kernel names; by default all
  bool quick;       // only the default group size and block of each dialect
  squall_kernel_report_fn *report;
  void *report_user;
} squall_selftest_options;
#define SQUALL_SELFTEST_OPTIONS(...) SQUALL_STRUCT(squall_selftest_options, __VA_ARGS__)

// Runs each kernel against the reference, in each shape and dialect that suits the device, or in those that its options
// named. If any fails, the rest still run, and the result is SQUALL_DEVICE_ERROR.
SQUALL_API squall_status *squall_device_selftest(squall_device *device, const squall_selftest_options *options);

typedef struct {
  size_t struct_size;
  double seconds;        // after which no more is begun; default 120
  uint64_t memory_limit; // as for a plan
  squall_kernel_report_fn *report;
  void *report_user;
} squall_tune_options;
#define SQUALL_TUNE_OPTIONS(...) SQUALL_STRUCT(squall_tune_options, __VA_ARGS__)

typedef struct {
  size_t struct_size;
  size_t tried, untried; // variants; the time ran out before the latter
} squall_tune_summary;

// Searches for the variants that run the graphs fastest, such as a model's decode and prompt steps, which count
// equally. Their weights are not read. The result replaces any in the disk cache, and serves later plans with the first
// graph's matrices and heads. The CPU executor has no variants, and is SQUALL_UNSUPPORTED.
SQUALL_API squall_status *squall_device_tune(squall_device *device, const squall_graph *const *graphs, size_t count,
                                             const squall_tune_options *options, squall_tune_summary *summary);

#endif
