// The selftest and tune commands.
#include "tests/support/program.h"
#include "tests/support/tiny.h"

#include <stdlib.h>

Test(selftest, every_kernel_and_type_passes_on_the_cpu_executor) {
  const json_t *rows = json_of(SQUALL("selftest", "--device", "cpu", "--json"));
  cr_assert_geq(json_array_size(rows), 30);
  for (size_t i = 0; i < json_array_size(rows); i++) {
    cr_assert(json_is_true(json_object_get(json_array_get(rows, i), "passed")));
    cr_assert(json_is_real(json_object_get(json_array_get(rows, i), "error")));
  }
  const char *table = output_of(SQUALL("selftest", "--device", "cpu", "--only", "mat*"));
  assert_holds(table, "Q6_K product, 75 tokens");
  assert_lacks(table, "\nattention");
  assert_exits(SQUALL("selftest", "--device", "cpu", "--only", "nothing"), 2, "no kernel that runs here matches");
}

Test(selftest, every_dialect_passes_on_opencl) {
  if (!testing_fully()) cr_skip_test("only with --full");
  const char *table = output_of(SQUALL("selftest", "--device", "opencl", "--quick"));
  assert_holds(output_of(SQUALL("selftest", "--device", "opencl", "--only", "sort")), "gpu/portable/32/64x16");
  assert_holds(table, "cpu/portable");
  assert_holds(table, "gpu/portable/128/64x64");
  assert_holds(table, "clblast");
}

Test(tune, the_cpu_executor_has_nothing_to_tune) {
  assert_exits(SQUALL("tune", tiny_file("qwen2", "f32", NULL), "--device", "cpu"), 0, "nothing to tune");
}

Test(tune, a_model_is_tuned) {
  if (!testing_fully()) cr_skip_test("only with --full");
  const char *model = tiny_file("qwen2", "f32", NULL);
  isolate_program();
  setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
  assert_exits(SQUALL("tune", model, "--device", "opencl", "--time", "0.001"), 1, "too few to try any variant");
  const program_result result = SQUALL("tune", model, "--device", "opencl", "-b", "16", "--time", "3000", "--json");
  assert_holds(result.err, "clblast");
  cr_assert_gt(json_integer_value(json_object_get(json_of(result), "tried")), 0);
  cr_assert_eq(json_integer_value(json_object_get(json_of(result), "untried")), 0);
}
