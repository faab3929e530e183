// Opening devices for tests.
#include "tests/support/devices.h"

#include "runtime/host.h"

#include <math.h>
#include <stdlib.h>

bool testing_fully(void) {
  const char *full = getenv("SQUALL_TEST_FULL");
  return full && strcmp(full, "1") == 0;
}

void share_kernel_cache(void) {
  setenv("XDG_CACHE_HOME", SQ_BUILD_DIR "/tests/cache", 1);
  // Otherwise PoCL compiles each kernel a second time when it first runs. --full leaves it as users have it.
  if (!testing_fully()) setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1);
}

void empty_kernel_cache(void) {
  share_kernel_cache();
  setenv("POCL_CACHE_DIR", SQ_BUILD_DIR "/tests/cache/pocl/kcache", 1);
  setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
}

// Portable dialects and emulations must run everywhere.
static bool lacks_dialect(const squall_device_options *options, const char *message) {
  return strstr(message, "dialect avx") ||
         (strstr(message, "cannot run the dialect") && !strstr(options->kernels, "portable") &&
          !strstr(options->kernels, "emulated"));
}

squall_device *open_device(const squall_device_options *options) {
  share_kernel_cache();
  squall_device *device;
  squall_status *status = squall_device_open(options, &device);
  if (squall_status_code(status) == SQUALL_UNSUPPORTED && lacks_dialect(options, squall_status_message(status))) {
    squall_status_free(status);
    cr_skip_test("this device cannot run %s", options->kernels);
  }
  assert_ok(status);

  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  const bool reference = strcmp(options->id, "reference") == 0;
  const char *id = reference ? "cpu" : options->id, *kernels = reference ? "reference" : options->kernels;
  cr_assert(strncmp(info.id, id, strlen(id)) == 0, "asked for %s, and got %s", id, info.id);
  cr_assert(!kernels || strstr(info.kernels, kernels), "asked for %s, and got %s", kernels, info.kernels);
  if (kernels && strcmp(kernels, "cpu") == 0 && strstr(info.platform, "Portable Computing Language"))
    cr_assert(!sq_host_dialects[SQ_DIALECT_AVX2].runs_here() || strstr(info.kernels, "avx"), "PoCL fell back to %s",
              info.kernels);
  return device;
}

void assert_no_fallback(const squall_device *device) {
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  cr_assert(!strchr(info.kernels, ','), "some kernels fell back: %s", info.kernels);
}

double nmse(const float *expected, const float *actual, size_t count) {
  double error = 0, signal = 0;
  for (size_t i = 0; i < count; i++) {
    error += ((double)expected[i] - actual[i]) * ((double)expected[i] - actual[i]);
    signal += (double)expected[i] * expected[i];
  }
  return isfinite(error) && signal > 0 ? error / signal : INFINITY;
}
