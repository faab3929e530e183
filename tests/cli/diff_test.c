// The diff command, and its judgement of results.
#include "base/npy.h"
#include "base/numbers.h"
#include "base/types.h"
#include "cli/diff/judge.h"
#include "tests/cli/graph_files.h"
#include "tests/cli/models.h"

#include <math.h>
#include <unistd.h>

#define DEPARTS(task) "the first task that departs is " task "\n"

// Writes folder/twice.npy, and returns the folder.
static const char *folder_with(const char *descr, const char *shape, const void *values, size_t bytes) {
  sq_text file = {0};
  sq_text_append(&file, "\x93NUMPY\1\0\x76\0", 10);
  sq_text_format(&file, "{'descr': '%s', 'fortran_order': False, 'shape': %s}", descr, shape);
  sq_text_format(&file, "%*s\n", (int)(127 - file.size), "");
  sq_text_append(&file, values, bytes);
  scratch_file("folder/twice.npy", file.data, file.size);
  sq_text_free(&file);
  return scratch_path("folder");
}

static program_result diff_doubling(const char *folder) {
  return SQUALL("diff", text_file("twice.json", DOUBLING_GRAPH("twice")), ON_CPU, "--against", folder);
}

// Changes the last value in a .npy file of floats.
static void spoil(const char *path, float value) {
  FILE *file = fopen(path, "r+b");
  cr_assert(file && fseek(file, -4, SEEK_END) == 0 && fwrite(&value, 4, 1, file) == 1 && fclose(file) == 0);
}

static const json_t *task_of(const json_t *report, const char *name) {
  const json_t *tasks = json_object_get(report, "tasks");
  for (size_t i = 0; i < json_array_size(tasks); i++)
    if (strcmp(json_string_value(json_object_get(json_array_get(tasks, i), "name")), name) == 0)
      return json_array_get(tasks, i);
  cr_assert_fail("no task %s", name);
  return NULL;
}

Test(diff, right_results_agree_in_prompts_and_in_decode) {
  const char *quantized = scratch_path("q4_0.gguf");
  output_of(SQUALL("synth", "llama", "--type", "q4_0", "--set", "block_count=12", "-o", quantized));
  assert_holds(output_of(SQUALL("diff", quantized, ON_CPU)), "cpu agrees with reference in ");
  assert_holds(output_of(SQUALL("diff", quantized, ON_CPU, "-b", "1")), "[20, 300]");
  assert_holds(output_of(SQUALL("diff", tiny_model(), "--device", "opencl", "--against", "cpu")), "agrees with cpu");
  assert_exits(SQUALL("diff", quantized, ON_CPU, "--tolerance", "1e-8"), 1, DEPARTS("blk.0.qkv"));
}

Test(diff, experts_that_are_nearly_level_may_change_places) {
  const char *model = scratch_path("experts.gguf"), *dump = scratch_path("dump"), *other = scratch_path("other.gguf");
#define EXPERTS "synth", "qwen3moe", "--type", "q4_0", "--set", "expert_count=64", "--set", "expert_used_count=8"
  output_of(SQUALL(EXPERTS, "-o", model));
  const json_t *report = json_of(SQUALL("diff", model, ON_CPU, "--against", "reference", "--json", "--dump", dump));
  cr_assert_gt(json_integer_value(json_object_get(task_of(report, "blk.0.ffn_routes"), "near_ties")), 0);

  output_of(SQUALL(EXPERTS, "--set", "expert_weights_scale=2.0", "-o", other));
  assert_exits(SQUALL("diff", other, ON_CPU, "--against", dump), 1, DEPARTS("blk.0.ffn_routes"));
}

Test(diff, takes_fused_results_where_there_are_some) {
  const char *dump = scratch_path("dump");
  const json_t *report = json_of(SQUALL("diff", tiny_model(), ON_CPU, "--tokens", "1,2,3", "-b", "1", "--json",
                                        "--against", "reference", "--dump", dump));
  cr_assert(json_is_false(json_object_get(task_of(report, "blk.0.qkv"), "fused")));
  cr_assert(json_is_true(json_object_get(task_of(report, "blk.0.rope"), "fused")));

  const logits_matrix logits = LOGITS(tiny_model(), "1,2,3", ON_CPU, "-b", "1");
  sq_npy array;
  assert_ok(sq_npy_open(scratch_path("dump/output_bias.npy"), &array));
  cr_assert(array.rank == 2 && array.shape[0] == 3 && array.count == 3 * logits.columns);
  cr_assert_arr_eq(array.elements, logits.values, array.count * sizeof(float));
  sq_npy_close(&array);
}

Test(diff, names_the_first_departure_inside_or_after_a_fused_launch) {
  const char *dump = scratch_path("dump");
  cr_assert_str_empty(output_of(SQUALL("diff", tiny_model(), ON_CPU, "--tokens", "5,6,7", "--dump", dump)));
  assert_holds(output_of(SQUALL("diff", tiny_model(), ON_CPU, "--against", dump, "-b", "1")), "[3, 300]");
  const program_result other = SQUALL("diff", tiny_model(), ON_CPU, "--against", dump, "--tokens", "5,6,8");
  assert_exits(other, 1, DEPARTS("embedding"));
  assert_holds(other.err, "made with other tokens");

  spoil(scratch_path("dump/blk.1.qkv_bias.npy"), 9);
  const program_result result = SQUALL("diff", tiny_model(), ON_CPU, "--against", dump);
  assert_exits(result, 1, DEPARTS("blk.1.qkv_bias"));
  assert_holds(result.out, "which agrees, is blk.1.qkv.");
  assert_holds(result.out, "blk.1.qkv, blk.1.qkv_bias. If --no-fuse");
  spoil(scratch_path("dump/blk.0.ffn_gate_up.npy"), NAN);
  assert_exits(SQUALL("diff", tiny_model(), ON_CPU, "--against", dump, "--tolerance", "1e9"), 1,
               DEPARTS("blk.0.ffn_gate_up"));
}

Test(diff, traces_logits_that_are_not_finite_to_their_cause) {
  const char *dump = scratch_path("dump"), *model = scratch_path("damaged.gguf");
  output_of(SQUALL("diff", tiny_model(), ON_CPU, "--tokens", "5,6,7", "--dump", dump));
  // The embedding of the second token is in the model's file as it is.
  sq_npy rows;
  assert_ok(sq_npy_open(scratch_path("dump/embedding.npy"), &rows));
  size_t size;
  char *bytes = (char *)contents_of(tiny_model(), &size),
       *row = memmem(bytes, size, rows.elements + 4 * rows.shape[1], 16);
  sq_npy_close(&rows);
  memcpy(row, &(float){NAN}, sizeof(float));
  scratch_file("damaged.gguf", bytes, size);

  const program_result result = SQUALL("diff", model, ON_CPU, "--against", dump, "-b", "1");
  assert_exits(result, 1, DEPARTS("embedding"));
  assert_holds(result.out, "row 1, column 0 is nan against");
  assert_exits(SQUALL("diff", model, ON_CPU, "--tokens", "6"), 1, DEPARTS("embedding"));
}

Test(diff, reads_any_floats_and_flattens_heads) {
  double doubles[12];
  uint16_t halves[12];
  for (int i = 0; i < 12; i++) halves[i] = sq_float_to_half((float)(doubles[i] = 2 * (i + 1)));
  assert_holds(output_of(diff_doubling(folder_with("<f2", "(1, 2, 3, 2)", halves, sizeof halves))), " in 1 task.");
  assert_holds(output_of(diff_doubling(folder_with("<f8", "(1, 2, 6)", doubles, sizeof doubles))), " in 1 task.");
  const program_result turned = diff_doubling(folder_with("<f8", "(6, 2)", doubles, sizeof doubles));
  assert_exits(turned, 1, DEPARTS("twice"));
  assert_holds(turned.out, "the shape is [2, 6] against [6, 2]");
  assert_holds(diff_doubling(folder_with("<f8", "(1, 6)", doubles, sizeof doubles)).out, "against [1, 6]");
  assert_exits(diff_doubling(folder_with("<f8", "(2, 6)", doubles, 8)), 1, "twice.npy: it is truncated");
}

Test(diff, comparing_nothing_is_a_failure) {
  text_file("folder/thrice.npy", "");
  const program_result result = diff_doubling(scratch_path("folder"));
  assert_exits(result, 1, "nothing was compared");
  assert_holds(result.out, "only on cpu (1): twice\n");
  assert_holds(result.out, "folder (1): thrice\n");
  assert_exits(diff_doubling(scratch_path("absent")), 1, "is no folder, and no device");
}

Test(diff, dumped_names_stay_in_their_folder) {
  const char *graph = text_file("up.json", DOUBLING_GRAPH("../up")), *dump = scratch_path("a/dump");
  output_of(SQUALL("diff", graph, ON_CPU, "--dump", dump));
  cr_assert_eq(access(scratch_path("a/dump/%%2E.%%2Fup.npy"), F_OK), 0);
  cr_assert_neq(access(scratch_path("a/up.npy"), F_OK), 0);
  assert_holds(output_of(SQUALL("diff", graph, ON_CPU, "--against", dump)), " in 1 task.");
  assert_exits(SQUALL("diff", graph, ON_CPU, "--against", dump, "--dump", scratch_path("a/../a/dump")), 2, "overwrite");
}

Test(diff, says_what_it_cannot_run) {
  assert_exits(SQUALL("diff", EXAMPLE_GRAPH("saxpy"), "--device", "opencl", "--set", "n=64"), 1,
               "--against reference: task saxpy: its kernel has no C twin");
  assert_exits(SQUALL("diff", EXAMPLE_GRAPH("qwen2_layer"), ON_CPU, "--memory-limit", "1M"), 1, "has 1.0 MiB");
  assert_exits(SQUALL("diff", EXAMPLE_GRAPH("saxpy"), "--tokens", "1"), 2, "--tokens is for a model");
  assert_exits(SQUALL("diff", tiny_model(), "--tokens", "1,300"), 1, "token 300 is outside");
  text_file("folder/embedding.npy", "");
  assert_exits(SQUALL("diff", tiny_model(), "--against", scratch_path("folder")), 2, "--tokens");
}

// A view of an array as a result of one row.
#define ROW(kind, array) (&(sq_result){"task", kind, 1, SQ_COUNT(array), {(char *)(array), sizeof(array)}})

Test(diff, measures_as_numpy_does) {
  sq_arena arena = {0};
  const float ours[] = {1, 2, 2, -INFINITY}, theirs[] = {0, 3, 4, -INFINITY};
  const sq_verdict verdict = sq_judge_result(&(sq_judge){&arena, -1}, ROW(SQUALL_F32, ours), ROW(SQUALL_F32, theirs));
  cr_assert_float_eq(verdict.cosine, 14.0 / 15, 1e-12);
  cr_assert_float_eq(verdict.nmse, 6.0 / 25, 1e-12);
  cr_assert_eq(verdict.largest_error, 2);
  assert_holds(verdict.departure, "row 0, column 2 is 2 against 4");
  sq_arena_free(&arena);
}

Test(diff, one_wrong_value_in_a_million_departs) {
  static float ours[1000000], theirs[1000000];
  sq_arena arena = {0};
  uint64_t random = 1;
  for (size_t i = 0; i < SQ_COUNT(ours); i++) ours[i] = theirs[i] = sq_random_bell(&random);
  ours[999999] += 1;
  const sq_verdict verdict = sq_judge_result(&(sq_judge){&arena, -1}, ROW(SQUALL_F32, ours), ROW(SQUALL_F32, theirs));
  cr_assert_lt(verdict.nmse, verdict.tolerance);
  assert_holds(verdict.departure, "column 999999");
  sq_arena_free(&arena);
}

Test(diff, only_a_near_tie_excuses_another_choice) {
  sq_arena arena = {0};
  const float scores[] = {1, 5, 4.9999F, 3};
  const int32_t best[] = {1}, second[] = {2}, third[] = {3};
  sq_judge judge = {&arena, -1};
  sq_judge_pass_over(&judge, ROW(SQUALL_F32, scores));
  const sq_verdict tie = sq_judge_result(&judge, ROW(SQUALL_I32, best), ROW(SQUALL_I32, second));
  cr_assert(!tie.departure && tie.ties == 1);
  cr_assert(sq_judge_result(&judge, ROW(SQUALL_I32, best), ROW(SQUALL_I32, third)).departure);
  cr_assert(sq_judge_result(&judge, ROW(SQUALL_I32, second), ROW(SQUALL_I32, best)).departure);
  sq_arena_free(&arena);
}

// Whether the last task departs, in a quantised model whose tasks have these NMSEs.
static bool last_departs(const double *errors, size_t count) {
  sq_arena arena = {0};
  sq_judge judge = {&arena, -1, .quantized = true};
  bool departs = false;
  for (size_t i = 0; i < count; i++) {
    const float ours[] = {1 + (float)sqrt(errors[i])}, theirs[] = {1};
    departs = sq_judge_result(&judge, ROW(SQUALL_F32, ours), ROW(SQUALL_F32, theirs)).departure;
  }
  sq_arena_free(&arena);
  return departs;
}

Test(diff, rounding_errors_may_creep_but_not_leap) {
  cr_assert_not(last_departs((double[]){3e-5, 1e-3, 2e-2, 0.17}, 4));
  cr_assert(last_departs((double[]){3e-5, 2e-2}, 2));
  cr_assert(last_departs((double[]){3e-5, 1e-3, 2e-2, 0.17, 1}, 5));
}
