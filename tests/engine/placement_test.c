// A model across devices gives what it gives on one, and keeps within each one's memory.
#include "tests/support/layer.h"
#include "tests/support/tiny.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PROMPT = 37, BATCH = 16, WIDTH = 160 };

static const struct {
  const char *architecture, *settings;
} models[] = {{"qwen2", "block_count=3"},
              {"qwen3moe", "block_count=3"},
              {"deepseek2", NULL},
              {"gemma3n", "block_count=7 attention.shared_kv_layers=2"},
              {"qwen35", NULL}};

static squall_device *open_list(const char *id) {
  share_kernel_cache();
  squall_device *device;
  assert_ok(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = id, .threads = 1), &device));
  return device;
}

static tiny load(const char *path, squall_device *device, const squall_placement *placement, uint64_t limit) {
  return tiny_load(path, device,
                   SQUALL_CONTEXT_OPTIONS(.context_size = 128, .batch_size = BATCH, .max_sequences = 2,
                                          .key_type = SQUALL_CACHE_F32, .value_type = SQUALL_CACHE_F32,
                                          .placement = placement, .memory_limit = limit));
}

typedef struct {
  float logits[4][TINY_VOCABULARY];
} outcome;

// A prompt in several steps, a token of a fork, a shift, and then saved state.
static outcome exercise(const tiny *t) {
  outcome o;
  tiny_run(t, 0, PROMPT, o.logits[0]);
  tiny fork = *t;
  assert_ok(squall_sequence_fork(t->sequence, &fork.sequence));
  tiny_run(&fork, 100, 1, o.logits[1]);
  assert_ok(squall_sequence_shift(fork.sequence, 20, 5));
  tiny_run(&fork, 101, 2, o.logits[2]);

  void *bytes;
  size_t size;
  squall_state *state;
  assert_ok(squall_state_save_memory(&fork.sequence, 1, NULL, &bytes, &size));
  squall_sequence_free(fork.sequence);
  assert_ok(squall_state_open_memory(bytes, size, &state));
  assert_ok(squall_state_restore(state, &t->sequence, 1));
  tiny_run(t, 103, 1, o.logits[3]);
  squall_state_free(state);
  squall_free(bytes);
  return o;
}

static outcome on_one_device(const char *path, int32_t *layers) {
  squall_device *cpu = open_list("cpu");
  tiny t = load(path, cpu, NULL, 0);
  squall_part_info part = {sizeof part};
  cr_assert(squall_context_part(t.context, 0, &part) && !squall_context_part(t.context, 1, &part));
  *layers = part.layers;
  const outcome o = exercise(&t);
  tiny_free(&t);
  squall_device_free(cpu);
  return o;
}

static squall_part_info part_of(const tiny *t, size_t index) {
  squall_part_info part = {sizeof part};
  cr_assert(squall_context_part(t->context, index, &part), "there is no part %zu", index);
  return part;
}

// Frees the context, and gives its first part.
static squall_part_info check(tiny t, const outcome *expected, const char *path, int32_t point) {
  const squall_part_info first = part_of(&t, 0);
  const outcome actual = exercise(&t);
  for (int i = 0; i < 4; i++) {
    const double error = nmse(expected->logits[i], actual.logits[i], TINY_VOCABULARY);
    cr_assert_lt(error, 1e-8, "%s at %d, step %d: NMSE %g", path, point, i, error);
  }
  tiny_free(&t);
  return first;
}

static void at_every_point(const char *id, size_t model_count) {
  squall_device *device = open_list(id);
  for (size_t m = 0; m < model_count; m++) {
    const char *path = tiny_file(models[m].architecture, "f32", models[m].settings);
    int32_t layers;
    const outcome expected = on_one_device(path, &layers);
    char patterns[32][24];
    squall_pin pins[33] = {{"*", 0}};
    for (int32_t later = 1; later < layers; later++) {
      snprintf(patterns[later], sizeof *patterns, "blk.%d.*", layers - later);
      pins[later] = (squall_pin){patterns[later], 1};
      const squall_placement *how = strchr(id, ',') ? SQUALL_PLACEMENT(.pins = pins, .pin_count = 1 + (size_t)later)
                                                    : SQUALL_PLACEMENT(.layers = &later);
      cr_assert_eq(check(load(path, device, how, 0), &expected, path, later).layers, layers - later);
    }
  }
  squall_device_free(device);
}

Test(placement, the_cpu_and_opencl) { at_every_point("opencl", SQ_COUNT(models)); }

Test(placement, two_devices_of_one_platform) {
  setenv("POCL_DEVICES", "pthread basic", 1);
  at_every_point("opencl:0,opencl:1", testing_fully() ? SQ_COUNT(models) : 1);
}

Test(placement, two_platforms) {
  static const char pocl[] = "libpocl.so.2", oclgrind[] = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
  if (!testing_fully() || access(oclgrind, F_OK) != 0) cr_skip_test("only with --full, and Oclgrind");
  scratch_file("vendors/pocl.icd", pocl, sizeof pocl - 1);
  scratch_file("vendors/oclgrind.icd", oclgrind, sizeof oclgrind - 1);
  setenv("OCL_ICD_VENDORS", scratch_path("vendors"), 1);
  at_every_point("pthread,oclgrind", SQ_COUNT(models));
}

Test(placement, three_devices_by_their_shares) {
  squall_device *device = open_list("cpu,cpu,cpu");
  const char *path = tiny_file("qwen2", "f32", "block_count=8");
  int32_t layers;
  const outcome expected = on_one_device(path, &layers);
  const tiny t = load(path, device, SQUALL_PLACEMENT(.shares = (const float[]){1, 2, 1}, .share_count = 3), 0);
  cr_assert(part_of(&t, 0).layers == 2 && part_of(&t, 1).layers == 4 && part_of(&t, 2).first_layer == 6);
  check(t, &expected, path, 0);

  squall_model *model;
  squall_context *context;
  assert_ok(squall_model_open(path, NULL, &model));
#define PLACE(...)                                                                                                     \
  squall_context_create(model, device, SQUALL_CONTEXT_OPTIONS(.placement = SQUALL_PLACEMENT(__VA_ARGS__)), &context)
  assert_fails(PLACE(.shares = (const float[]){1, 2}, .share_count = 2), SQUALL_INVALID_ARGUMENT,
               "2 shares, for 3 devices");
  assert_fails(PLACE(.shares = (const float[]){1, -2, 3}, .share_count = 3), SQUALL_INVALID_ARGUMENT, "0 or more");
  assert_fails(PLACE(.pins = &(squall_pin){"nothing*", 0}, .pin_count = 1), SQUALL_NOT_FOUND, "nothing*");
  assert_fails(PLACE(.pins = &(squall_pin){"*", 3}, .pin_count = 1), SQUALL_INVALID_ARGUMENT, "device 3");
  squall_model_free(model);
  squall_device_free(device);
}

Test(placement, experts_on_the_host_and_weights_that_stream) {
  squall_device *device = open_list("opencl");
  for (size_t m = 0; m < SQ_COUNT(models); m++) {
    const char *path = tiny_file(models[m].architecture, "f32", models[m].settings);
    int32_t layers;
    const outcome expected = on_one_device(path, &layers);
    if (m == 1)
      cr_assert_eq(
          check(load(path, device, SQUALL_PLACEMENT(.host_experts = true), 0), &expected, path, -1).expert_layers, 3);
    for (int32_t kept = 0; kept < 3; kept++) {
      const squall_placement *how = SQUALL_PLACEMENT(.layers = &kept, .host_experts = true, .stream = SQUALL_ON);
      cr_assert_gt(check(load(path, device, how, 0), &expected, path, kept).streams_from, 0);
    }
  }
  squall_device_free(device);
}

Test(placement, streaming_uploads_weights_for_prompts_alone_even_in_pieces) {
  layer_imitate("nvidia largest_buffer=2M");
  squall_device *device = open_list("opencl");
  const char *path = tiny_file("qwen3moe", "f32", "expert_feed_forward_length=1024");
  int32_t layers;
  const outcome expected = on_one_device(path, &layers);
  tiny t = load(path, device, SQUALL_PLACEMENT(.host_experts = true, .stream = SQUALL_ON), 0);
  float logits[TINY_VOCABULARY];
  for (int round = 0; round < 2; round++) { // the first compiles
    layer_take_counts();
    tiny_run(&t, 0, BATCH, logits);
    const uint64_t sent = (uint64_t)layer_take_counts().bytes_to_device,
                   weights = part_of(&t, 0).weight_bytes / 2; // the last layer has one row
    cr_assert_geq(sent, weights, "%zu of %zu bytes", (size_t)sent, (size_t)weights);
  }
  tiny_run(&t, 0, 1, logits);
  cr_assert_lt(layer_take_counts().bytes_to_device, 4096);
  assert_ok(squall_sequence_rewind(t.sequence, 0));
  check(t, &expected, path, 0);
  squall_device_free(device);
}

Test(placement, less_memory_moves_experts_and_then_layers_and_is_never_exceeded) {
  layer_enable();
  squall_device *device = open_list("opencl");
  const char *path = tiny_file("qwen3moe", "f32", "block_count=4");
  int32_t layers, experts_moved = 0, layers_moved = 0;
  const outcome expected = on_one_device(path, &layers);
  check(load(path, device, NULL, 0), &expected, path, 0); // checks the kernels
  for (uint64_t limit = 3 << 20; limit > 100 << 10; limit = limit * 4 / 5) {
    layer_take_counts();
    const squall_part_info first = check(load(path, device, NULL, limit), &expected, path, (int32_t)limit);
    cr_assert_leq((uint64_t)layer_take_counts().peak_bytes, limit);
    if (!first.overflow) continue;
    cr_assert(first.layers >= layers_moved && (!first.layers || first.layers + first.expert_layers == layers));
    layers_moved = first.layers;
    experts_moved += !first.layers && first.expert_layers;
  }
  cr_assert(experts_moved > 1 && layers_moved == layers);
  squall_device_free(device);
}

static layer_counts decode_counts(squall_device *device, const char *architecture, const squall_placement *placement) {
  tiny t = load(tiny_file(architecture, "f32", NULL), device, placement, 0);
  float logits[TINY_VOCABULARY];
  tiny_run(&t, 0, 100, logits);
  layer_take_counts();
  assert_ok(squall_context_run(t.context, SQUALL_BATCH(.count = 1, .tokens = tiny_tokens(), .sequence = t.sequence)));
  const layer_counts counts = layer_take_counts();
  tiny_free(&t);
  return counts;
}

Test(placement, decode_moves_only_activations_and_mirrored_rows) {
  layer_enable();
  squall_device *device = open_list("opencl");
  const int32_t one = 1;
  static const struct {
    const char *architecture;
    int64_t most;
  } bounds[] = {{"qwen2", WIDTH * sizeof(float)}, {"gemma3n", 4096}};
  for (size_t i = 0; i < SQ_COUNT(bounds); i++) {
    const layer_counts whole = decode_counts(device, bounds[i].architecture, NULL),
                       split = decode_counts(device, bounds[i].architecture, SQUALL_PLACEMENT(.layers = &one));
    const int64_t more = split.bytes_to_device - whole.bytes_to_device;
    cr_assert(more <= bounds[i].most && split.bytes_from_device == 4 && !split.created, "%s moves %ld more bytes",
              bounds[i].architecture, (long)more);
  }
  squall_device_free(device);
}

Test(placement, an_allocation_that_fails_leads_to_a_smaller_plan_and_a_lost_device_to_an_error) {
  layer_state *layer = layer_enable();
  squall_device *device = open_list("opencl");
  const char *path = tiny_file("qwen2", "f32", "block_count=8");
  int32_t layers;
  const outcome expected = on_one_device(path, &layers);
  check(load(path, device, NULL, 0), &expected, path, 0);
  layer->fault = (layer_fault){"clCreateBuffer", .call = 30, .error = -4};
  const squall_part_info host = check(load(path, device, NULL, 0), &expected, path, 0);
  cr_assert(host.overflow && host.layers > 0 && host.layers < 4);

  tiny t = load(tiny_file("qwen3moe", "f32", NULL), device, SQUALL_PLACEMENT(.host_experts = true), 0);
  layer->fault = (layer_fault){"clEnqueueNDRangeKernel", .call = 3, .persists = true, .error = -5};
  squall_status *status =
      squall_context_run(t.context, SQUALL_BATCH(.count = 100, .tokens = tiny_tokens(), .sequence = t.sequence));
  cr_assert(status && strstr(squall_status_message(status), "clEnqueueNDRangeKernel") &&
            !squall_sequence_length(t.sequence));
  squall_status_free(status);
  tiny_free(&t);
  squall_device_free(device);
}
