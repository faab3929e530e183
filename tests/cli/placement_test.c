// The flags of placement, a graph file across devices, and ranks under mpirun.
#include "tests/cli/models.h"
#include "tests/support/devices.h"
#include "tests/support/tiny.h"

#include <stdlib.h>
#include <unistd.h>

#define TOKENS "5,9,200,31,7,7,120,64,33,8,250,99,100,101,3,17,45,46,47,299,20"
#define MPIRUN(...)                                                                                                    \
  run_program((program_options){0}, (const char *const[]){"mpirun", "--allow-run-as-root", "--oversubscribe",          \
                                                          "--bind-to", "none", __VA_ARGS__, NULL})

static void need_mpi(void) {
  if (access(SQ_BUILD_DIR "/squall-mpi.so", F_OK) != 0) cr_skip_test("there is no MPI module");
}

Test(placement, a_default_context_shrinks_before_layers_move) {
  const char *model = tiny_file("qwen2", "f32", "context_length=131072");
#define PLACED(...)                                                                                                    \
  json_object_get(json_of(SQUALL("show", model, "--device", "opencl", "--json", __VA_ARGS__)), "placement")
  const json_t *shrunk = PLACED("--memory-limit", "8M"), *spilled = PLACED("--memory-limit", "8M", "-c", "32768");
  const json_int_t size = json_integer_value(json_object_get(shrunk, "context_size"));
  cr_assert(size > 8192 && size < 32768 && json_array_size(json_object_get(shrunk, "parts")) == 1);
  cr_assert(json_is_true(json_object_get(json_array_get(json_object_get(spilled, "parts"), 0), "overflow")));
  cr_assert_eq(json_integer_value(json_object_get(PLACED("--memory-limit", "2M"), "context_size")), 8192);
  assert_exits(SQUALL("run", model, "--device", "opencl", "--memory-limit", "8M", "-p", "a", "-n", "1"), 0,
               "to save memory");
}

// The products are large enough to be timed. Whichever side wins, the answer is the same.
Test(placement, timing_the_host_against_the_device_changes_no_answer) {
  const char *model = tiny_file("qwen2", "f32", "feed_forward_length=4096");
#define TIMED "run", model, "--raw", "-p", "abcdefghijklmnopqrstuvwxyz", "--temp", "0", "--ignore-eos", "-n", "8"
  cr_assert_str_eq(output_of(SQUALL(TIMED, "--device", "opencl", "-ngl", "1", "--stream", "auto")),
                   output_of(SQUALL(TIMED, ON_CPU)));
}

Test(placement, flags_place_layers_and_wrong_ones_are_named) {
#define RUN(...) SQUALL("run", tiny_model(), "-p", "a", "-n", "4", "--temp", "0", __VA_ARGS__)
  const program_result split = RUN("--device", "opencl", "-ngl", "1");
  assert_exits(split, 0, "cpu has layer 0; opencl:0 has layer 1");
  cr_assert_str_eq(split.out, output_of(RUN(ON_CPU)));
  assert_exits(RUN("--device", "opencl", "-ngl", "2", "--memory-limit", "2M", "-c", "4096"), 1, "would fit");
  assert_exits(RUN("--device", "cpu,cpu", "-ts", "1;2"), 2, "such as 3,1");
  assert_exits(RUN("--device", "opencl,cpu", "-ngl", "1"), 1, "leave cpu out");
  assert_exits(RUN("--device", "cpu,"), 2, "list of devices");
  assert_exits(RUN("--device", "opencl,opencl:0"), 2, "twice");
}

Test(ranks, two_and_three_give_the_logits_of_one_at_every_split_point) {
  static const char *const architectures[] = {"gemma3n", "qwen35", "qwen2", "qwen3moe", "deepseek2"};
  static const char *const shares[] = {"1,1", "1,2,1", "7,1", "3,1", "3,2", "2,3", "1,3", "1,7", "1,1,4", "0,1,1"};
  need_mpi();
  for (size_t a = 0; a < (testing_fully() ? SQ_COUNT(architectures) : 2); a++) {
    const char *model = tiny_file(architectures[a], "f32", NULL);
    const logits_matrix alone = LOGITS(model, TOKENS, ON_CPU, "-b", "8");
    for (size_t s = 0; s < (testing_fully() ? SQ_COUNT(shares) : 2); s++) {
      const program_result result =
          MPIRUN("-n", strlen(shares[s]) > 3 ? "3" : "2", SQUALL_PROGRAM, "logits", model, "--tokens", TOKENS, "-o",
                 scratch_path("logits.npy"), ON_CPU, "-b", "8", "-ts", shares[s]);
      if (s < 2) assert_holds(result.err, "rank 1's cpu has");
      cr_assert_lt(nmse(alone.values, read_logits(result).values, alone.rows * alone.columns), 1e-6, "%s with %s",
                   architectures[a], shares[s]);
    }
  }
}

Test(ranks, each_splits_its_own_layers_again_and_sequences_shift_and_save) {
  need_mpi();
  const char *model = tiny_file("qwen2", "f32", "block_count=6");
#define ANSWER                                                                                                         \
  "run", model, "--raw", "-p", "abcdefghijklmnopqrstuvwxyz", "--temp", "0", "--ignore-eos", "-n", "60", "-c", "64",    \
      "--context-shift", "-ctk", "f32", "-ctv", "f32", "--prompt-cache", scratch_path("state")
  const program_result split =
      MPIRUN("-n", "2", SQUALL_PROGRAM, ANSWER, "--device", "opencl", "-ngl", "1", "--stream", "on");
  assert_exits(split, 0, "rank 0's opencl:0 has layer 5");
  cr_assert_str_eq(split.out, output_of(MPIRUN("-n", "1", SQUALL_PROGRAM, ANSWER, ON_CPU)));
  cr_assert_str_eq(split.out, output_of(MPIRUN("-n", "3", SQUALL_PROGRAM, ANSWER, ON_CPU)));
}

Test(ranks, another_file_or_a_death_ends_the_job, .timeout = 60) {
  need_mpi();
#define RANK(model)                                                                                                    \
  "-n", "1", SQUALL_PROGRAM, "run", model, "-p", "a", "-n", "1000000", "--ignore-eos", "--context-shift", ON_CPU
  assert_exits(MPIRUN(RANK(tiny_model()), ":", RANK(tiny_file("qwen2", "f16", NULL))), 1,
               "is not the model that rank 0 holds");
  assert_exits(MPIRUN(RANK(tiny_model()), ":", RANK(scratch_path("none.gguf"))), 1, "rank 1: ");
  const program_result killed = MPIRUN(RANK(tiny_model()), ":", "-n", "1", "timeout", "-s", "KILL", "2", SQUALL_PROGRAM,
                                       "run", tiny_model(), ON_CPU);
  cr_assert(killed.status != 0 && strstr(killed.err, "mpirun"));
}

Test(ranks, adapters_must_agree_and_a_rank_may_have_no_layer) {
  need_mpi();
#define DATA SQ_SOURCE_DIR "/tests/planners/data/"
#define STEERED(vector)                                                                                                \
  "-n", "1", SQUALL_PROGRAM, "logits", tiny_file("qwen2", "f32", "block_count=4"), "--tokens", "1,2", "-o",            \
      scratch_path("l.npy"), ON_CPU, "--control-vector", DATA "adapters/" vector
  assert_exits(MPIRUN(STEERED("first-vector.gguf"), ":", STEERED("second-vector.gguf")), 1, "the same adapters");
  assert_exits(MPIRUN("-n", "2", SQUALL_PROGRAM, "run", tiny_model(), "-p", "a", "-n", "1", ON_CPU, "-ts", "1,15"), 0,
               "rank 0's cpu has no layer");
}
