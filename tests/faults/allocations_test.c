// Each of the library's allocations fails in turn. The work must end with an error or succeed, and free all that it
// took.
#include "tests/faults/heap.h"
#include "tests/faults/job.h"

static void fail_each(const char *architecture, const char *device_id, squall_device *lent_device) {
  const job start = {tiny_file(architecture, "q8_0", NULL), device_id, lent_device};
  job clean = start;
  cr_assert_eq(job_run(&clean), SQUALL_OK);
  for (long call = 1;; call += lent_device && !testing_fully() ? 7 : 1) {
    job j = start;
    heap.calls = 0, heap.failing = call;
    const squall_code code = job_run(&j);
    heap.failing = 0;
    const long calls = heap.calls;
    cr_assert(code == SQUALL_OK ? j.answer == clean.answer : code == SQUALL_OUT_OF_MEMORY && calls >= call,
              "allocation %ld gives code %d", call, code);
    if (!lent_device) cr_assert_eq(heap.count, 0, "allocation %ld leaks", call);
    if (calls >= call) continue;
    cr_assert_gt(calls, 50);
    cr_log_info("%s on %s: %ld allocations", architecture, device_id, calls);
    return;
  }
}

Test(allocations, a_decoder) { fail_each("qwen2", "cpu", NULL); }
Test(allocations, a_hybrid_across_two_devices) { fail_each("lfm2", "cpu,cpu", NULL); }

// Loading programs is slow, so the device stays open. Without --full, every seventh allocation fails.
Test(allocations, a_decoder_on_opencl) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl"));
  fail_each("qwen2", "opencl", device);
  squall_device_free(device);
  cr_assert_eq(heap.count, 0);
}
