// A device or a model that goes wrong in mid-run.
#include "tests/cli/models.h"
#include "tests/support/layer.h"

#include <stdlib.h>

Test(faults, a_device_that_is_lost_in_mid_answer_exits_1) {
  const char *model = tiny_model();
  layer_enable();
  setenv("SQUALL_LAYER_GPU", "1", true);
  setenv("SQUALL_LAYER_FAIL", "clEnqueueNDRangeKernel:1500+:-5", true);
  const program_result result =
      SQUALL("run", model, "--raw", "-p", "Hi", "-n", "200", "--ignore-eos", "--logprobs", "1", "--kernels", "cpu");
  assert_exits(result, 1, "the device was lost");
  assert_holds(result.err, "opencl:0");
  assert_holds(result.out, "logprob");
}

Test(faults, logits_that_are_not_finite_give_no_text) {
  size_t size;
  char *bytes = (char *)contents_of(tiny_model(), &size);
  memset(bytes + size / 2, 0xff, size - size / 2);
  const char *model = scratch_file("nan.gguf", bytes, size);
  for (const char *const *device = (const char *[]){"cpu", "opencl", NULL}; *device; device++)
    for (const char *const *temperature = (const char *[]){"0", "0.8", NULL}; *temperature; temperature++) {
      const program_result result =
          SQUALL("run", model, "--raw", "-p", "Hi", "--temp", *temperature, "--device", *device);
      assert_exits(result, 1, "`squall diff` names the first task");
      cr_assert_str_empty(result.out);
    }
}

Test(faults, a_models_names_reach_no_kernel) {
  const char *model = scratch_path("named.gguf");
  output_of(SQUALL("synth", "qwen2", "-o", model, "--set", "general.name=*/#error_injected"));
  const char *sources = output_of(SQUALL("graph", model, "--print-kernel", "--device", "opencl"));
  assert_holds(sources, "// ---- program 2: matvec");
  assert_lacks(sources, "injected");
  assert_lacks(strstr(sources, "// ---- program"), "blk.");
}

// The answer is more than a pipe holds, so the program is still at work when its reader empties the file.
Test(faults, a_model_that_is_cut_short_in_use_exits_1) {
  const char *script = "\"$0\" run \"$1\" --raw -p Hi --device cpu -n 200 --ignore-eos --logprobs 100 | "
                       "{ head -c 1; : >\"$1\"; cat; }";
  const char *program = SQUALL_PROGRAM;
  const char *command[] = {"bash", "-o", "pipefail", "-c", script, program, tiny_model(), NULL};
  assert_exits(run_program((program_options){0}, command), 1, "a file that is in use was cut short");
}
