// Plug-ins on the command line, and finding their faults with diff.
#include "tests/cli/models.h"

#include <stdlib.h>

#define PLUGIN(name) (SQ_BUILD_DIR "/tests/plugins/" name ".so")
#define PERSIMMON (SQ_SOURCE_DIR "/tests/data/persimmon")
// Some of what `scripts/dump_tasks.py tests/data/persimmon FOLDER --tokens 1,2,3` writes.
#define PERSIMMON_TASKS (SQ_SOURCE_DIR "/tests/data/persimmon_tasks")

static const json_t *plugin_of(const json_t *planners, const char *architecture) {
  for (size_t i = 0; i < json_array_size(planners); i++) {
    const json_t *planner = json_array_get(planners, i);
    if (strcmp(json_string_value(json_object_get(planner, "architecture")), architecture) == 0)
      return json_object_get(planner, "plugin");
  }
  return NULL;
}

Test(plugin, planners_says_where_each_came_from) {
  isolate_program();
  cr_assert_null(plugin_of(json_of(SQUALL("planners", "--json")), "persimmon"));
  setenv("SQUALL_PLUGIN_PATH", PLUGIN("persimmon"), true);
  assert_holds(output_of(SQUALL("planners")), PLUGIN("persimmon"));
  const json_t *planners = json_of(
      SQUALL("planners", "--json", "--plugin", PLUGIN("persimmon_wrong_rope"), "--plugin", PLUGIN("replaces_qwen2")));
  cr_assert_str_eq(json_string_value(plugin_of(planners, "persimmon")), PLUGIN("persimmon_wrong_rope"));
  cr_assert_str_eq(json_string_value(plugin_of(planners, "qwen2")), PLUGIN("replaces_qwen2"));
  cr_assert(json_is_null(plugin_of(planners, "llama")));
}

Test(plugin, serves_every_command_that_opens_a_model) {
  const char *model = scratch_path("persimmon.gguf"), *plugin = PLUGIN("persimmon");
  output_of(SQUALL("synth", "persimmon", "-o", model, "--plugin", plugin));
  assert_exits(SQUALL("graph", model), 1, "persimmon");
  assert_holds(output_of(SQUALL("graph", model, "--plugin", plugin)), "blk.0.ffn_activation");
  assert_holds(output_of(SQUALL("show", model, "--plugin", plugin)), "persimmon");
  assert_holds(output_of(SQUALL("bench", model, "--plugin", plugin, ON_CPU, "-p", "2", "-n", "0", "-r", "1")), "pp2");
  output_of(SQUALL("run", model, "--plugin", plugin, ON_CPU, "--raw", "-p", "a", "-n", "2"));
  cr_assert_eq(LOGITS(model, "1,2", ON_CPU, "--plugin", plugin).rows, 2);
}

Test(plugin, one_of_the_wrong_version_is_named) {
  const program_result result = SQUALL("show", tiny_model(), "--plugin", PLUGIN("newer_version"));
  assert_exits(result, 1, PLUGIN("newer_version"));
  assert_holds(result.err, "version 99");
  setenv("SQUALL_PLUGIN_PATH", PLUGIN("newer_version"), true);
  assert_exits(SQUALL("planners"), 1, "SQUALL_PLUGIN_PATH: ");
}

Test(plugin, diff_names_a_wrong_rope_pairing) {
  const char *right =
      output_of(SQUALL("diff", PERSIMMON, ON_CPU, "--against", PERSIMMON_TASKS, "--plugin", PLUGIN("persimmon")));
  assert_holds(right, " in 12 tasks.");
  assert_holds(right, "blk.1.rope, ");
  assert_exits(
      SQUALL("diff", PERSIMMON, ON_CPU, "--against", PERSIMMON_TASKS, "--plugin", PLUGIN("persimmon_wrong_rope")), 1,
      "the first task that departs is blk.0.rope\n");
}

Test(plugin, diff_names_a_fault_in_its_own_kernel) {
  const char *model = scratch_path("shortconv.gguf");
  output_of(SQUALL("synth", "shortconv", "-o", model, "--plugin", PLUGIN("shortconv")));
  assert_holds(output_of(SQUALL("diff", model, "--device", "opencl", "--plugin", PLUGIN("shortconv"))),
               " agrees with ");
  assert_exits(SQUALL("diff", model, "--device", "opencl", "--plugin", PLUGIN("shortconv_wrong_kernel")), 1,
               "the first task that departs is blk.0.conv\n");
}
