// Batches, sequences and the paged cache.
#include "base/file.h"
#include "engine/model.h"
#include "tests/support/tiny.h"

#include <math.h>
#include <stdlib.h>

static void alone(const char *path, squall_device *device, size_t first, size_t count, float *logits) {
  tiny t = tiny_load(path, device, NULL);
  tiny_run(&t, first, count, logits);
  tiny_free(&t);
}

// Three sequences share one batch, which takes several steps, and fill the context to its last token.
static void mixed_sequences(squall_device *device) {
  enum { SEQUENCES = 3, LENGTH = 33, COUNT = SEQUENCES * LENGTH };
  const char *path = tiny_file("qwen2", "f32", NULL);
  tiny t = tiny_load(path, device,
                     SQUALL_CONTEXT_OPTIONS(.context_size = COUNT, .batch_size = 70, .max_sequences = SEQUENCES));
  squall_sequence *handles[SEQUENCES + 1] = {t.sequence}, *sequences[COUNT];
  for (int i = 1; i < SEQUENCES; i++) assert_ok(squall_sequence_create(t.context, &handles[i]));
  assert_fails(squall_sequence_create(t.context, &handles[SEQUENCES]), SQUALL_CONTEXT_FULL, "max_sequences");

  squall_token tokens[COUNT];
  bool outputs[COUNT];
  for (int i = 0; i < COUNT; i++) {
    sequences[i] = handles[i % SEQUENCES];
    tokens[i] = tiny_tokens()[i % SEQUENCES * 100 + i / SEQUENCES];
    outputs[i] = i != 1;
  }
  assert_ok(squall_context_run(
      t.context, SQUALL_BATCH(.count = COUNT, .tokens = tokens, .sequences = sequences, .outputs = outputs)));
  for (size_t i = 2; i < COUNT; i += 16) {
    float expected[TINY_VOCABULARY], actual[TINY_VOCABULARY];
    alone(path, device, i % SEQUENCES * 100, i / SEQUENCES + 1, expected);
    assert_ok(squall_context_logits(t.context, i - 1, actual));
    cr_assert_lt(nmse(expected, actual, TINY_VOCABULARY), 1e-6, "token %zu", i);
    squall_token best;
    assert_ok(squall_context_best_token(t.context, i - 1, &best));
    for (int other = 0; other < TINY_VOCABULARY; other++) cr_assert_leq(actual[other], actual[best]);
  }
  assert_fails(squall_context_best_token(t.context, COUNT - 1, tokens), SQUALL_INVALID_ARGUMENT, "no output 98");
  tiny_free(&t);
}
VARIANT(mixed_sequences, cpu, mixed_sequences, false, .id = "cpu")
VARIANT(mixed_sequences, opencl, mixed_sequences, false, .id = "opencl")

Test(context, rewinding_frees_pages_and_a_refused_batch_changes_nothing) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  const char *path = tiny_file("llama", "f32", NULL);
  tiny t = tiny_load(path, device, SQUALL_CONTEXT_OPTIONS(.context_size = 48));
  float expected[TINY_VOCABULARY], actual[TINY_VOCABULARY];
  alone(path, device, 0, 48, expected);
  assert_fails(
      squall_context_run(t.context, SQUALL_BATCH(.count = 49, .tokens = tiny_tokens(), .sequence = t.sequence)),
      SQUALL_CONTEXT_FULL, "prompt of 49 tokens is longer than the context of 48");
  tiny_run(&t, 0, 13, actual);
  for (int round = 0; round < 4; round++) {
    tiny_run(&t, 500, 35, actual);
    assert_fails(
        squall_context_run(t.context, SQUALL_BATCH(.count = 1, .tokens = tiny_tokens(), .sequence = t.sequence)),
        SQUALL_CONTEXT_FULL, "holds 48");
    assert_ok(squall_sequence_rewind(t.sequence, 13));
  }
  assert_fails(squall_context_run(t.context, SQUALL_BATCH(.count = 2, .tokens = (squall_token[]){1, TINY_VOCABULARY},
                                                          .sequence = t.sequence)),
               SQUALL_INVALID_ARGUMENT, "token 300 is outside");
  assert_fails(squall_sequence_rewind(t.sequence, 14), SQUALL_INVALID_ARGUMENT, "13 tokens to 14");
  tiny_run(&t, 13, 35, actual);
  cr_assert_lt(nmse(expected, actual, TINY_VOCABULARY), 1e-6);
  tiny_free(&t);
  squall_device_free(device);
}

Test(context, a_position_is_not_a_place_in_the_cache) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  tiny t = tiny_load(tiny_file("qwen3", "f32", NULL), device, NULL);
  float logits[3][TINY_VOCABULARY];
  const int32_t positions[3][4] = {{0, 1, 2, 3}, {100, 101, 102, 103}, {0, 10, 20, 30}};
  for (int i = 0; i < 3; i++) {
    assert_ok(squall_sequence_rewind(t.sequence, 0));
    assert_ok(squall_context_run(t.context, SQUALL_BATCH(.count = 4, .tokens = tiny_tokens(), .sequence = t.sequence,
                                                         .positions = positions[i])));
    assert_ok(squall_context_logits(t.context, 0, logits[i]));
  }
  // Rope sees only the distances between tokens.
  cr_assert_lt(nmse(logits[0], logits[1], TINY_VOCABULARY), 1e-5);
  cr_assert_gt(nmse(logits[0], logits[2], TINY_VOCABULARY), 1e-2);
  tiny_free(&t);
  squall_device_free(device);
}

static void damaged_weights(squall_device *device) {
  const char *path = tiny_file("qwen2", "q8_0", NULL);
  squall_model *model;
  sq_text bytes = {0};
  assert_ok(squall_model_open(path, NULL, &model));
  assert_ok(sq_file_read(path, &bytes));
  const uint8_t *tensor = sq_checkpoint_tensor(model->checkpoint, "blk.0.attn_k.bias")->data;
  memcpy(bytes.data + (tensor - model->checkpoint->mappings[0].data), &(float){NAN}, sizeof(float));
  squall_model_free(model);

  tiny t = tiny_load(scratch_file("damaged.gguf", bytes.data, bytes.size), device, NULL);
  for (size_t count = 1; count <= 5; count += 4) {
    assert_fails(
        squall_context_run(t.context, SQUALL_BATCH(.count = count, .tokens = tiny_tokens(), .sequence = t.sequence)),
        SQUALL_DEVICE_ERROR, "not finite");
    cr_assert_eq(squall_sequence_length(t.sequence), 0);
  }
  tiny_free(&t);
  sq_text_free(&bytes);
}
VARIANT(a_nan_is_an_error, cpu, damaged_weights, false, .id = "cpu")
VARIANT(a_nan_is_an_error, opencl_gpu_shape, damaged_weights, true, .id = "opencl", .kernels = "portable")

Test(context, a_model_that_does_not_fit_is_told_what_would) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  squall_model *model;
  squall_context *context;
  assert_ok(squall_model_open(tiny_file("qwen2", "f32", "context_length=32768"), NULL, &model));
  squall_context_options options = {sizeof options, 32768, .batch_size = 32, .memory_limit = 4 << 20};
  squall_status *status = squall_context_create(model, device, &options, &context);
  const char *message = squall_status_message(status), *advice = strstr(message, "a context of ");
  cr_assert(strstr(message, "8.0 MiB of cache") && strstr(message, "cpu has 4.0 MiB free") && advice, "%s", message);
  options.context_size = (int32_t)strtol(advice + strlen("a context of "), NULL, 10);
  squall_status_free(status);

  assert_ok(squall_context_create(model, device, &options, &context));
  squall_context_free(context);
  options.context_size += 512;
  assert_fails(squall_context_create(model, device, &options, &context), SQUALL_OUT_OF_MEMORY, "would fit");
  options.memory_limit = 1 << 20;
  assert_fails(squall_context_create(model, device, &options, &context), SQUALL_OUT_OF_MEMORY, "no context would fit");
  squall_model_free(model);
  squall_device_free(device);
}
