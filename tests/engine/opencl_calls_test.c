// What a model asks of the driver, as the test layer counts it, and what happens when the driver misbehaves.
#include "base/text.h"
#include "tests/support/layer.h"
#include "tests/support/tiny.h"

#include <CL/cl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

static void decode_is_a_replay(const char *kernels, int launches_a_layer) {
  layer_enable();
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .kernels = kernels));
  tiny t = tiny_load(tiny_file("qwen2", "f32", "context_length=32768"), device,
                     SQUALL_CONTEXT_OPTIONS(.batch_size = testing_fully() ? 0 : 1));
  float logits[TINY_VOCABULARY];
  for (size_t i = 0; i < 30; i++) tiny_run(&t, i, 1, logits);
  const layer_counts loading = layer_take_counts();

  squall_token token = 7;
  for (int step = 0; step < 20; step++) { // crosses into new pages
    assert_ok(squall_context_run(t.context, SQUALL_BATCH(.count = 1, .tokens = &token, .sequence = t.sequence)));
    assert_ok(squall_context_best_token(t.context, 0, &token));
    const layer_counts counts = layer_take_counts();
    cr_assert(counts.created == 0 && counts.released == 0 && counts.arguments_set == 0);
    cr_assert_leq(counts.bytes_to_device + counts.bytes_from_device, 1024);
    cr_assert_eq(counts.launches, launches_a_layer * TINY_LAYERS + 4);
    cr_assert_eq(counts.waits, squall_sequence_length(t.sequence) % SQUALL_PAGE_TOKENS == 1 ? 2 : 1);
  }
  tiny_free(&t);
  squall_device_free(device);
  cr_assert_eq(loading.released + layer_take_counts().released, loading.created);
}

Test(opencl_calls, decode_is_a_replay_in_the_cpu_shape) { decode_is_a_replay("cpu", 5); }
Test(opencl_calls, decode_is_a_replay_in_the_gpu_shape) { decode_is_a_replay("portable", 5); }

static layer_counts start_and_run(const char *path, float *logits) {
  squall_device *device;
  assert_ok(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "opencl"), &device));
  tiny t = tiny_load(path, device, SQUALL_CONTEXT_OPTIONS(.batch_size = 1));
  tiny_run(&t, 0, 3, logits);
  tiny_free(&t);
  squall_device_free(device);
  return layer_take_counts();
}

Test(opencl_calls, a_second_start_compiles_nothing_and_a_damaged_cache_is_rebuilt) {
  layer_enable();
  empty_kernel_cache();
  const char *path = tiny_file("qwen2", "f32", NULL);
  float first[TINY_VOCABULARY], later[TINY_VOCABULARY];
  const layer_counts cold = start_and_run(path, first), warm = start_and_run(path, later);
  cr_assert(cold.programs_from_source > 5 && cold.programs_from_binary == 0);
  cr_assert(warm.programs_from_source == 0 && warm.programs_from_binary > 5);
  cr_assert_eq(cold.programs_from_source, warm.programs_from_binary, "the self-check has programs of its own");
  cr_assert_eq(nmse(first, later, TINY_VOCABULARY), 0);

  glob_t entries;
  cr_assert(glob(scratch_path("cache/squall/programs/*"), 0, NULL, &entries) == 0);
  cr_assert(truncate(entries.gl_pathv[0], 100) == 0 && truncate(entries.gl_pathv[1], 0) == 0);
  globfree(&entries);
  cr_assert_eq(start_and_run(path, later).programs_from_source, 2);
  cr_assert_eq(nmse(first, later, TINY_VOCABULARY), 0);
}

Test(opencl_calls, clblast_does_a_prompts_float_matmuls) {
  const char *path = tiny_file("qwen2", "f32", NULL);
  float logits[2][TINY_VOCABULARY];
  squall_device *devices[] = {open_device(SQUALL_DEVICE_OPTIONS(.id = "reference")),
                              open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .gemm = "clblast"))};
  assert_ok(squall_profile_begin(devices[1]));
  for (int i = 0; i < 2; i++) {
    tiny t = tiny_load(path, devices[i], NULL);
    tiny_run(&t, 0, 37, logits[i]);
    tiny_free(&t);
  }
  cr_assert_lt(nmse(logits[0], logits[1], TINY_VOCABULARY), 1e-6);

  squall_profile *profile;
  assert_ok(squall_profile_end(devices[1], &profile));
  int products = 0;
  squall_event event = {sizeof event};
  for (size_t i = 0; squall_profile_event(profile, i, &event); i++)
    products += event.kernel && !strcmp(event.kernel, "clblast");
  cr_assert_eq(products, 7 * TINY_LAYERS - 3); // the last feed-forward network has one row
  squall_profile_free(profile);
  for (int i = 0; i < 2; i++) squall_device_free(devices[i]);
}

static void remember(void *user, const char *message) { sq_text_format(user, "%s\n", message); }

// Opens a device, and checks which one it is and what was said of the others.
static void opens(const char *id, const char *expected, const char *warning) {
  share_kernel_cache();
  sq_text warnings = {0};
  sq_text_append(&warnings, "", 0);
  squall_device *device;
  assert_ok(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = id, .warn = remember, .warn_user = &warnings), &device));
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  cr_assert_str_eq(info.id, expected);
  cr_assert(warning ? strstr(warnings.data, warning) != NULL : warnings.size == 0, "it said: %s", warnings.data);
  squall_device_free(device);
  sq_text_free(&warnings);
}

Test(opencl_calls, a_broken_or_empty_platform_hides_no_device) {
  layer_state *layer = layer_enable();
  layer->first_platform = LAYER_BROKEN_PLATFORM;
  opens("opencl", "opencl:0", "skipping OpenCL platform 0");
  layer->first_platform = LAYER_EMPTY_PLATFORM;
  opens("opencl", "opencl:0", NULL);
}

Test(opencl_calls, only_auto_replaces_a_broken_gpu) {
  layer_state *layer = layer_enable();
  opens("auto", "cpu", NULL);
  layer->reports_gpu = true;
  opens("auto", "opencl:0", NULL);
  layer->fault = (layer_fault){"clEnqueueNDRangeKernel", .error = CL_OUT_OF_RESOURCES};
  opens("auto", "cpu", "skipping opencl:0");
  squall_device *device;
  assert_fails(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "opencl:0"), &device), SQUALL_DEVICE_ERROR,
               "CL_OUT_OF_RESOURCES");
  assert_fails(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "opencl:9"), &device), SQUALL_NOT_FOUND,
               "no device opencl:9");
}

Test(opencl_calls, threads_limit_a_cpu_device) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .threads = 1));
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  cr_assert_eq(info.compute_units, 1);
  squall_device_free(device);
}

Test(opencl_calls, a_device_lost_in_mid_step_fails_the_batch_whole) {
  layer_state *layer = layer_enable();
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl"));
  tiny t = tiny_load(tiny_file("qwen2", "f32", NULL), device, NULL);
  layer->fault = (layer_fault){"clEnqueueNDRangeKernel", .call = 4, .persists = true, .error = CL_OUT_OF_RESOURCES};
  assert_fails(
      squall_context_run(t.context, SQUALL_BATCH(.count = 20, .tokens = tiny_tokens(), .sequence = t.sequence)),
      SQUALL_DEVICE_ERROR, "task blk.0.rope: clEnqueueNDRangeKernel failed with CL_OUT_OF_RESOURCES");
  cr_assert_eq(squall_sequence_length(t.sequence), 0);
  tiny_free(&t);
  squall_device_free(device);
}
