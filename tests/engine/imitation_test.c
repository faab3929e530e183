// Models on imitated cards. Whatever a driver's limits are, the logits are the reference's, and no limit is
// overstepped.
#include "tests/support/layer.h"
#include "tests/support/tiny.h"

enum { PROMPT = 37, STEPS = 3, MIB = 1 << 20 };

// In floats, its embedding and its matrices each take more than 1 MiB. A token takes 4 KiB of the cache.
#define WIDE_MODEL                                                                                                     \
  "block_count=1 embedding_length=1024 feed_forward_length=288 attention.head_count=16 "                               \
  "attention.head_count_kv=16 context_length=1024"

// The prompt's last logits, and then those of each decode step.
typedef float answers[1 + STEPS][TINY_VOCABULARY];

static void run_on(squall_device *device, const char *path, size_t prompt, answers logits) {
  tiny t = tiny_load(path, device, NULL);
  tiny_run(&t, 0, prompt, logits[0]);
  for (size_t step = 0; step < STEPS; step++) tiny_run(&t, prompt + step, 1, logits[1 + step]);
  tiny_free(&t);
  squall_device_free(device);
}

// Runs a model on the device that `auto` chooses, which must have `name`.
static layer_counts check_model(const char *cards, const char *name, const char *type, const char *settings,
                                size_t prompt) {
  layer_imitate(cards);
  share_kernel_cache();
  squall_device *device;
  assert_ok(squall_device_open(NULL, &device));
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  cr_assert(info.kind == SQUALL_DEVICE_GPU && strstr(info.name, name), "it chose %s", info.name);

  const char *path = tiny_file("qwen2", type, settings);
  answers expected, found;
  run_on(device, path, prompt, found);
  run_on(open_device(SQUALL_DEVICE_OPTIONS(.id = "reference")), path, prompt, expected);
  const double tolerance = strcmp(type, "f32") == 0 ? 1e-5 : 2e-3; // quantised weights take 8-bit activations
  for (int step = 0; step <= STEPS; step++) {
    const double error = nmse(expected[step], found[step], TINY_VOCABULARY);
    cr_assert_lt(error, tolerance, "step %d has an NMSE of %g", step, error);
  }
  const layer_counts counts = layer_take_counts();
  cr_assert_eq(counts.refusals, 0);
  cr_assert_eq(counts.released, counts.created);
  return counts;
}

#define ON_CARDS(test, full_only, ...)                                                                                 \
  Test(imitation, test) {                                                                                              \
    if ((full_only) && !testing_fully()) cr_skip_test("only with --full");                                             \
    check_model(__VA_ARGS__, NULL, PROMPT);                                                                            \
  }

// Floats need the most local memory, and other tests have compiled their programs.
#define USUAL_TYPE (testing_fully() ? "q4_0" : "f32")

ON_CARDS(nvidia, false, "nvidia", "NVIDIA", USUAL_TYPE)
ON_CARDS(rocm, false, "rocm zero_timestamps=1", "Radeon", USUAL_TYPE)
ON_CARDS(neo, false, "neo", "A770", USUAL_TYPE)
ON_CARDS(rusticl, false, "rusticl", "Radeon", USUAL_TYPE)
ON_CARDS(apple, false, "apple", "Apple", USUAL_TYPE)
ON_CARDS(adreno, false, "adreno", "Adreno", USUAL_TYPE)
ON_CARDS(laptop, false, "neo-xe, nvidia", "NVIDIA", USUAL_TYPE)
ON_CARDS(laptop_in_the_other_order, false, "nvidia, neo-xe", "NVIDIA", USUAL_TYPE)
ON_CARDS(integrated_intel, true, "neo-xe", "Iris", "q8_0")
ON_CARDS(integrated_amd, true, "rocm-apu", "gfx90c", "f16")
ON_CARDS(old_nvidia, true, "nvidia capability=52", "NVIDIA", "f32")
ON_CARDS(kernels_limited_to_128_items, true, "adreno kernel_group=128", "Adreno", "q4_0")

// The prompt runs into the second piece of the cache, and is deep enough for decode to split its attention.
Test(imitation, a_model_outgrows_the_largest_buffer) {
  cr_assert_gt(check_model("nvidia largest_buffer=1M", "NVIDIA", "f32", WIDE_MODEL, 261).peak_bytes, 8 * MIB);
}

Test(imitation, a_model_that_does_not_fit_fails_as_it_loads) {
  layer_imitate("nvidia memory=4M");
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl"));
  squall_model *model;
  squall_context *context;
  assert_ok(squall_model_open(tiny_file("qwen2", "f32", WIDE_MODEL), NULL, &model));
  const squall_placement *whole = SQUALL_PLACEMENT(.layers = &(int32_t){99});
  assert_fails(squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.placement = whole), &context),
               SQUALL_OUT_OF_MEMORY, "no context would fit");
  squall_model_free(model);
  squall_device_free(device);
  const layer_counts counts = layer_take_counts();
  cr_assert_eq(counts.released, counts.created);
}

Test(imitation, split_attention_keeps_its_workspace_within_the_largest_buffer) {
  if (!testing_fully()) cr_skip_test("only with --full");
  check_model("nvidia largest_buffer=1M", "NVIDIA", "f32", WIDE_MODEL " attention.head_count_kv=2 context_length=8192",
              PROMPT);
}
