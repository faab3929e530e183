// Each OpenCL call fails in turn, alone and with all that follow, as on a lost device. The work must end with an error
// or give the right answer, and release all that it made.
#include "tests/faults/heap.h"
#include "tests/faults/job.h"
#include "tests/support/layer.h"

#include <CL/cl.h>

// A release that fails has nobody to tell, and leaks by its nature.
#define ANY_BUT_ARGUMENTS "cl!(Release*|SetKernelArg)"

typedef struct {
  const char *functions;
  int stride;        // without --full, only every so many calls fail
  bool keeps_device; // the work then loads no programs, which is slow
  const char *cards;
} campaign;

static int64_t live_objects(const layer_state *layer) { return layer->counts.created - layer->counts.released; }

static void fail_each(campaign c) {
  layer_state *layer = c.cards ? layer_imitate(c.cards) : layer_enable();
  share_kernel_cache();
  const job start = {tiny_file("qwen2", "q8_0", "block_count=1"), "opencl",
                     c.keeps_device
                         ? open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .kernels = c.cards ? "portable" : NULL))
                         : NULL};
  job clean = start;
  cr_assert_eq(job_run(&clean), SQUALL_OK);
  const int64_t objects = live_objects(layer);
  int trials = 0, failures = 0;
  heap.failing = -1;
  for (int64_t call = 1, faults = 1; faults; call += testing_fully() ? 1 : c.stride)
    for (int lost = 0; lost<2; lost++, trials += faults> 0) {
      job j = start;
      layer->counts.faults = 0;
      layer->fault = (layer_fault){c.functions, call, lost, CL_OUT_OF_RESOURCES};
      const squall_code code = job_run(&j);
      layer->fault = (layer_fault){0};
      faults = layer->counts.faults;
      failures += code != SQUALL_OK;
      cr_assert(code == SQUALL_OK ? j.answer == clean.answer : faults > 0, "call %d gives code %d", (int)call, code);
      cr_assert_eq(live_objects(layer), objects, "call %d leaks objects", (int)call);
    }
  squall_device_free(start.lent_device);
  heap.failing = 0;
  cr_assert(heap.count == 0 && live_objects(layer) == 0);
  cr_assert_gt(failures, trials / 2);
  cr_log_info("%s: %d faults, of which %d ended the work", c.functions, trials, failures);
}

Test(opencl_faults, buffers_transfers_and_launches) { fail_each((campaign){ANY_BUT_ARGUMENTS, 1, true}); }
Test(opencl_faults, the_same_on_a_card) { fail_each((campaign){ANY_BUT_ARGUMENTS, 5, true, "nvidia"}); }
Test(opencl_faults, arguments) { fail_each((campaign){"clSetKernelArg", 29, true}); }
Test(opencl_faults, finding_and_opening_the_device_and_loading_programs) {
  fail_each(
      (campaign){"cl@(GetPlatform*|GetDevice*|Create@(SubDevices|Context|CommandQueue|Program*)|BuildProgram)", 1});
}
