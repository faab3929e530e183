// The devices and kernel variants that tests run on, and comparing their numbers.
#ifndef SQ_TESTS_DEVICES_H
#define SQ_TESTS_DEVICES_H

#include "tests/support/check.h"

#include <squall/squall.h>

// Whether SQUALL_TEST_FULL asks for every combination, and not a covering set.
bool testing_fully(void);

// Opens a device, and asserts that it runs the kernels that were asked for, so that no fallback can hide a fault.
// The test is skipped if the dialect does not suit the device. Compiled kernels are cached in the build folder.
squall_device *open_device(const squall_device_options *options);
// Asserts that no kernel has failed its self-check and given way to another since then.
void assert_no_fallback(const squall_device *device);
// Points the kernel cache at the build folder, for tests that open devices themselves.
void share_kernel_cache(void);

// Gives Squall an empty cache. The driver's is still shared: it is keyed by the source as the layer may spoil it.
void empty_kernel_cache(void);

// sum((expected - actual)^2) / sum(expected^2), or infinity if a value is not finite.
double nmse(const float *expected, const float *actual, size_t count);

// Defines a test for each variant, which calls `function` with that variant's device.
#define VARIANT(suite, variant, function, full_only, ...)                                                              \
  Test(suite, variant) {                                                                                               \
    if ((full_only) && !testing_fully()) cr_skip_test("only with --full");                                             \
    squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(__VA_ARGS__));                                           \
    function(device);                                                                                                  \
    assert_no_fallback(device);                                                                                        \
    squall_device_free(device);                                                                                        \
  }

#define ON_NATIVE_VARIANTS(suite, function)                                                                            \
  VARIANT(suite, native_portable, function, false, .id = "cpu", .kernels = "cpu/portable", .threads = 1)               \
  VARIANT(suite, native_avx2, function, false, .id = "cpu", .kernels = "cpu/avx2", .threads = 3)                       \
  VARIANT(suite, native_avx512, function, false, .id = "cpu", .kernels = "cpu/avx512")                                 \
  VARIANT(suite, native_avx_vnni, function, false, .id = "cpu", .kernels = "cpu/avx-vnni")                             \
  VARIANT(suite, native_neon, function, false, .id = "cpu", .kernels = "cpu/neon")                                     \
  VARIANT(suite, native_unfused, function, false, .id = "cpu", .no_fuse = true)

// Compiles are slow, so without --full OpenCL runs each shape generically, and only if `covering`.
#define ON_OPENCL_VARIANTS(suite, function, covering)                                                                  \
  VARIANT(suite, opencl_cpu_shape, function, !(covering), .id = "opencl", .kernels = "cpu", .specialize = SQUALL_OFF)  \
  VARIANT(suite, opencl_gpu_shape, function, !(covering), .id = "opencl", .kernels = "portable",                       \
          .specialize = SQUALL_OFF)                                                                                    \
  VARIANT(suite, opencl_cpu_portable, function, true, .id = "opencl", .kernels = "cpu/portable",                       \
          .specialize = SQUALL_OFF)                                                                                    \
  VARIANT(suite, opencl_cpu_specialized, function, true, .id = "opencl", .kernels = "cpu", .specialize = SQUALL_ON)    \
  VARIANT(suite, opencl_gpu_specialized, function, true, .id = "opencl", .kernels = "portable", .specialize = SQUALL_ON)

// The vendors' dialects, with their lane layouts emulated.
#define ON_EMULATIONS(suite, function, covering)                                                                       \
  VARIANT(suite, nvidia_mma, function, !(covering), .id = "opencl", .kernels = "gpu/nvidia-mma-emulated")              \
  VARIANT(suite, amd_wmma, function, !(covering), .id = "opencl", .kernels = "gpu/amd-wmma-emulated")                  \
  VARIANT(suite, amd_wmma12, function, !(covering), .id = "opencl", .kernels = "gpu/amd-wmma12-emulated")              \
  VARIANT(suite, amd_mfma, function, !(covering), .id = "opencl", .kernels = "gpu/amd-mfma-emulated")                  \
  VARIANT(suite, intel_xmx8, function, !(covering), .id = "opencl", .kernels = "gpu/intel-xmx8-emulated")              \
  VARIANT(suite, intel_xmx16, function, !(covering), .id = "opencl", .kernels = "gpu/intel-xmx16-emulated")

// The dialects that a CPU's driver can run as they are, as Intel's can. Others skip them.
#define ON_SUBGROUP_DIALECTS(suite, function)                                                                          \
  VARIANT(suite, subgroups, function, false, .id = "opencl", .kernels = "gpu/subgroups")                               \
  VARIANT(suite, intel8, function, false, .id = "opencl", .kernels = "gpu/intel8")                                     \
  VARIANT(suite, intel16, function, false, .id = "opencl", .kernels = "gpu/intel16")

#define ON_EVERY_VARIANT(suite, function)                                                                              \
  ON_NATIVE_VARIANTS(suite, function) ON_OPENCL_VARIANTS(suite, function, true) ON_SUBGROUP_DIALECTS(suite, function)

#endif
