// What the program does when a driver's compiler is faulty.
#include "tests/support/layer.h"
#include "tests/support/program.h"
#include "tests/support/tiny.h"

#include <fnmatch.h>
#include <stdlib.h>

static void imitate(const char *cards) {
  isolate_program();
  layer_imitate(cards);
  empty_kernel_cache();
}

#define LAUNCHES "graph", tiny_file("qwen2", "f32", NULL), "--fused", "--device", "opencl"

Test(self_check, a_compiler_that_aborts_takes_only_the_helper_down) {
  imitate("nvidia");
  setenv("SQUALL_LAYER_ABORTS_ON", "#define NVIDIA", 1);
  assert_exits(SQUALL(LAUNCHES), 0, "fails on opencl:0 (the driver's compiler crashed or hung); using portable\n");
  assert_exits(SQUALL(LAUNCHES), 0, "fails on opencl:0 (the driver cannot compile the kernel); using portable\n");
  assert_exits(SQUALL(LAUNCHES, "--kernels", "gpu/nvidia"), 1, "the driver's compiler crashed or hung");
  assert_lacks(output_of(SQUALL("devices")), "unusable");
}

Test(self_check, the_helper_builds_a_vendors_program_for_the_parent) {
  imitate("apple");
  setenv("SQUALL_LAYER_COUNTS", scratch_path("counts.json"), 1);
  assert_exits(SQUALL(LAUNCHES, "--kernels", "gpu/amd-mfma-emulated"), 0, "");
  const layer_counts counts = layer_read_counts(scratch_path("counts.json"));
  cr_assert(counts.programs_from_source == 0 && counts.programs_from_binary == 1);
}

Test(self_check, selftest_names_a_wrong_kernel_and_exits_1) {
  imitate("");
  setenv("SQUALL_LAYER_REPLACE", ELEMENTWISE_SUM, 1);
  setenv("SQUALL_LAYER_WITH", ";", 1);
  const program_result result =
      SQUALL("selftest", "--device", "opencl", "--kernels", "cpu/portable", "--only", "elementwise");
  assert_exits(result, 1, "1 of 2 tests failed on opencl:0");
  cr_assert(fnmatch("*sum, 75 tokens+( )FAILED*GLU, 75 tokens+( )ok*", result.out, FNM_EXTMATCH) == 0, "%s",
            result.out);
}

Test(self_check, only_auto_leaves_a_gpu_whose_portable_kernels_are_wrong) {
  imitate("apple");
  setenv("SQUALL_LAYER_REPLACE", "a->indices[", 1);
  setenv("SQUALL_LAYER_WITH", "1 + a->indices[", 1);
  const char *model = tiny_file("qwen2", "f32", NULL), *ours = scratch_path("a.npy"), *right = scratch_path("b.npy");
  assert_exits(SQUALL("logits", model, "--tokens", "1,2", "-o", ours, "--kernels", "portable"), 1,
               "error: gather portable/128 failed the self-check on opencl:0: wrong results");
  assert_exits(SQUALL("logits", model, "--tokens", "1,2", "-o", ours), 0, "; using the CPU\n");
  assert_exits(SQUALL("logits", model, "--tokens", "1,2", "-o", right, "--device", "cpu"), 0, "");
  size_t size;
  const char *expected = contents_of(right, &size);
  cr_assert_arr_eq(contents_of(ours, NULL), expected, size);
}
