// A context's cache types: their size, what they cost in accuracy, and forks and edits of their pages.
#include "tests/support/tiny.h"

// Rope takes part of a head, which ends inside a block.
#define HEADS "attention.key_length=64 attention.value_length=32 rope.dimension_count=40"
// Without experts, whose choice a little rounding can change.
#define LATENT "attention.key_length=96 rope.dimension_count=32 leading_dense_block_count=3"

typedef struct {
  squall_cache_type keys, values;
  double tolerance; // beside an F32 cache
} choice;

static const choice choices[] = {{SQUALL_CACHE_F16, SQUALL_CACHE_F32, 1e-5},
                                 {SQUALL_CACHE_Q8_0, SQUALL_CACHE_Q8_0, 2e-3},
                                 {SQUALL_CACHE_Q8_0, SQUALL_CACHE_Q4_0, 5e-2},
                                 {SQUALL_CACHE_Q4_0, SQUALL_CACHE_F16, 5e-2}};

enum { PROMPT, REMOVED, SHIFTED, STAGES, LENGTH = 53 };

static void run_stages(const char *path, squall_device *device, choice c, float logits[STAGES][TINY_VOCABULARY]) {
  tiny t = tiny_load(path, device,
                     SQUALL_CONTEXT_OPTIONS(.context_size = 256, .batch_size = 32, .max_sequences = 2,
                                            .key_type = c.keys, .value_type = c.values)),
       fork = t;
  float again[TINY_VOCABULARY];
  tiny_run(&t, 0, LENGTH, again);
  assert_ok(squall_sequence_fork(t.sequence, &fork.sequence));
  tiny_run(&t, LENGTH, 1, logits[PROMPT]);
  tiny_run(&fork, LENGTH, 1, again);
  cr_assert_arr_eq(again, logits[PROMPT], sizeof again, "a copied page differs");

  assert_ok(squall_sequence_remove(t.sequence, 3, 21));
  tiny_run(&t, LENGTH + 1, 1, logits[REMOVED]);
  assert_ok(squall_sequence_shift(t.sequence, 3, -21));
  tiny_run(&t, LENGTH + 2, 1, logits[SHIFTED]);

  // Only distances matter, so moving every position changes nothing.
  assert_ok(squall_sequence_rewind(fork.sequence, LENGTH));
  assert_ok(squall_sequence_shift(fork.sequence, 0, 77));
  tiny_run(&fork, LENGTH, 1, again);
  cr_assert_leq(nmse(logits[PROMPT], again, TINY_VOCABULARY), c.tolerance);
  tiny_free(&t);
}

static void compare_with_floats(const char *path, squall_device *device, size_t first, size_t end) {
  float expected[STAGES][TINY_VOCABULARY], actual[STAGES][TINY_VOCABULARY];
  squall_device *reference = open_device(SQUALL_DEVICE_OPTIONS(.id = "reference"));
  run_stages(path, reference, (choice){SQUALL_CACHE_F32, SQUALL_CACHE_F32, 1e-8}, expected);
  squall_device_free(reference);
  for (size_t i = first; i < end; i++) {
    run_stages(path, device, choices[i], actual);
    for (int stage = 0; stage < STAGES; stage++) {
      const double error = nmse(expected[stage], actual[stage], TINY_VOCABULARY);
      cr_log_info("choice %zu, stage %d: %.1e", i, stage, error);
      cr_expect(error <= choices[i].tolerance && error > choices[i].tolerance / 1e4, "choice %zu, stage %d: %.1e", i,
                stage, error);
    }
  }
}

static void every_choice(squall_device *device) {
  compare_with_floats(tiny_file("qwen3", "f32", HEADS), device, 0, SQ_COUNT(choices));
  compare_with_floats(tiny_file("deepseek2", "f32", LATENT), device, 0, 2);
}
VARIANT(cache_types, cpu, every_choice, false, .id = "cpu")

static void mixed_blocks(squall_device *device) {
  if (!testing_fully()) cr_skip_test("only with --full");
  compare_with_floats(tiny_file("qwen3", "f32", HEADS), device, 2, 3);
}
VARIANT(cache_types, opencl_gpu_shape, mixed_blocks, true, .id = "opencl", .kernels = "portable")

Test(cache_types, the_summary_counts_their_bytes) {
  squall_model *model;
  assert_ok(squall_model_open(tiny_file("qwen3", "f32", HEADS), NULL, &model));
  squall_model_summary summary = {sizeof summary};
  assert_ok(squall_model_summarize(
      model, SQUALL_CONTEXT_OPTIONS(.key_type = SQUALL_CACHE_Q8_0, .value_type = SQUALL_CACHE_Q4_0), &summary));
  cr_assert_eq(summary.cache_bytes_per_token, TINY_LAYERS * 2 * (2 * 34 + 18));
  squall_model_free(model);
}

Test(cache_types, a_head_must_be_whole_blocks) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  squall_model *model;
  squall_context *context;
  assert_ok(squall_model_open(tiny_file("qwen3", "f32", NULL), NULL, &model));
  assert_fails(squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.value_type = SQUALL_CACHE_Q4_0), &context),
               SQUALL_UNSUPPORTED, "values of 40 cannot be cached as Q4_0");
  assert_fails(squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.key_type = 9), &context),
               SQUALL_INVALID_ARGUMENT, "cache type");
  squall_model_free(model);
  squall_device_free(device);
}
