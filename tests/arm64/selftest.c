// Runs the CPU executor's self-test, and fails unless the processor gets the kernels that the argument names.
#include <squall/tune.h>

#include <stdio.h>
#include <string.h>

static void count(void *user, const squall_kernel_report *report) {
  ++*(int *)user;
  if (report->problem) printf("%s, %s: %s\n", report->kernel, report->task, report->problem);
}

int main(int argc, char **argv) {
  squall_device *device = NULL;
  squall_device_info info = {sizeof info, .kernels = ""};
  int cases = 0;
  squall_status *status = squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "cpu"), &device);
  if (!status) {
    squall_device_describe(device, &info);
    status = squall_device_selftest(device, SQUALL_SELFTEST_OPTIONS(.report = count, .report_user = &cases));
  }
  const bool passed = !status && argc == 2 && strcmp(info.kernels, argv[1]) == 0;
  printf("%s: %d cases: %s\n", info.kernels, cases,
         status   ? squall_status_message(status)
         : passed ? "all passed"
                  : "these are not the kernels that were expected");
  squall_status_free(status);
  squall_device_free(device);
  return !passed;
}
