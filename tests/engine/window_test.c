// Sliding layers: they keep only their window, and answer as if they kept everything.
#include "base/file.h"
#include "base/numbers.h"
#include "engine/context.h"
#include "engine/model.h"
#include "tests/support/tiny.h"

#include <squall/plugin.h>

#include <math.h>
#include <stdlib.h>

// The first layer keeps every token. The second's window and a batch are one token too many for three pages to be sure
// to hold them.
#define SLIDING "use_sliding_window=true max_window_layers=1 attention.sliding_window=21 context_length=32768"
enum { LAYER_TOKEN_BYTES = 128, BATCH = 14 };

static void assert_same_logits(const tiny *expected, const tiny *actual) {
  float logits[2][TINY_VOCABULARY];
  assert_ok(squall_context_logits(expected->context, 0, logits[0]));
  assert_ok(squall_context_logits(actual->context, 0, logits[1]));
  cr_assert_lt(nmse(logits[0], logits[1], TINY_VOCABULARY), 1e-6);
}

static void run_both(tiny pair[2], size_t first, size_t count) {
  float logits[TINY_VOCABULARY];
  for (int i = 0; i < 2; i++) tiny_run(&pair[i], first, count, logits);
  assert_same_logits(&pair[0], &pair[1]);
}

// The first keeps every token.
static void load_pair(tiny pair[2], const char *path, squall_device *device, int32_t sequences) {
  for (int i = 0; i < 2; i++) {
    pair[i] = tiny_load(path, device,
                        SQUALL_CONTEXT_OPTIONS(.context_size = 512, .batch_size = BATCH, .max_sequences = sequences,
                                               .keep_past_windows = i == 0));
    cr_assert_eq(pair[i].context->pool_count, (size_t)i + 1);
  }
}

enum { SEQUENCES = 3, MOST_TOKENS = 160 };

// Runs of one sequence's tokens, and then another's, at positions that are not their indices.
static void run_random_batch(tiny pair[2], squall_sequence *handles[2][SEQUENCES], uint64_t *random) {
  const size_t count = 1 + sq_random_bits(random) % 40, first = sq_random_bits(random) % 900;
  squall_sequence *sequences[2][40];
  int32_t positions[40];
  for (size_t i = 0, which = 0; i < count; i++) {
    if (i == 0 || sq_random_bits(random) % 12 == 0) which = sq_random_bits(random) % SEQUENCES;
    for (int side = 0; side < 2; side++) sequences[side][i] = handles[side][which];
    positions[i] = (int32_t)(first + i);
  }
  for (int side = 0; side < 2; side++)
    assert_ok(
        squall_context_run(pair[side].context, SQUALL_BATCH(.count = count, .tokens = tiny_tokens() + first,
                                                            .sequences = sequences[side], .positions = positions)));
  assert_same_logits(&pair[0], &pair[1]);
}

static void random_batches_and_rewinds(squall_device *device) {
  tiny pair[2];
  load_pair(pair, tiny_file("qwen2", "f32", SLIDING), device, SEQUENCES);
  squall_sequence *handles[2][SEQUENCES] = {{pair[0].sequence}, {pair[1].sequence}};
  for (int side = 0; side < 2; side++)
    for (int i = 1; i < SEQUENCES; i++) assert_ok(squall_sequence_create(pair[side].context, &handles[side][i]));

  uint64_t random = 1;
  int recomputed = 0;
  for (int round = 0; round < 100; round++) {
    run_random_batch(pair, handles, &random);
    for (int i = 0; i < SEQUENCES; i++) {
      const int32_t length = squall_sequence_length(handles[1][i]);
      if (length < MOST_TOKENS - 40 && sq_random_bits(&random) % 8) continue;
      const int32_t back = (int32_t)sq_min(length, (int64_t)(sq_random_bits(&random) % 40) + (length > 120 ? 40 : 0));
      for (int side = 0; side < 2; side++) assert_ok(squall_sequence_rewind(handles[side][i], length - back));
      recomputed += handles[1][i]->now.cached < length - back;
    }
  }
  cr_assert_gt(recomputed, 5);

  for (int i = 0; i < SEQUENCES; i++) squall_sequence_free(handles[1][i]);
  for (const sq_page_pool *pool = pair[1].context->pools; pool < pair[1].context->pools + 2; pool++)
    cr_assert_eq(pool->free_count, pool->group->pages.count);
  for (int side = 0; side < 2; side++) tiny_free(&pair[side]);
}
VARIANT(windows_in_random_batches, cpu, random_batches_and_rewinds, false, .id = "cpu")
VARIANT(windows_in_random_batches, opencl_gpu_shape, random_batches_and_rewinds, true, .id = "opencl",
        .kernels = "portable")

// The model is tests/plugins/chunked.c. A second sequence takes only the tokens of the first's last chunk.
static void chunks(squall_device *device) {
  enum { CHUNK = 21, CONTEXT = 512 };
  const char *path = scratch_path("chunked.gguf");
  squall_plugins *plugins;
  assert_ok(squall_plugins_create(NULL, &plugins));
  assert_ok(squall_plugins_load(plugins, SQ_BUILD_DIR "/tests/plugins/chunked.so"));
  assert_ok(squall_synth("chunked", path, SQUALL_SYNTH_OPTIONS(.plugins = plugins)));
  tiny whole;
  assert_ok(squall_model_open(path, SQUALL_MODEL_OPTIONS(.plugins = plugins), &whole.model));
  assert_ok(squall_context_create(
      whole.model, device, SQUALL_CONTEXT_OPTIONS(.context_size = CONTEXT, .batch_size = BATCH, .max_sequences = 2),
      &whole.context));
  tiny last = whole;
  assert_ok(squall_sequence_create(whole.context, &whole.sequence));
  assert_ok(squall_sequence_create(whole.context, &last.sequence));
  cr_assert_eq(squall_graph_find(whole.context->model.graph, "blk.1.cache")->buffer->cache.pages, 2 * 4);

  uint64_t random = 1;
  for (size_t round = 0, length = 0; length < CONTEXT - 100; round++) {
    if (round % 5 == 4) length -= sq_random_bits(&random) % sq_min((int64_t)length, 70);
    assert_ok(squall_sequence_rewind(whole.sequence, (int32_t)length));
    assert_ok(squall_sequence_rewind(last.sequence, 0));
    const size_t count = round % 3 ? 1 + sq_random_bits(&random) % 40 : 1, start = (length + count - 1) / CHUNK * CHUNK;
    float logits[2][TINY_VOCABULARY];
    tiny_run(&whole, length, count, logits[0]);
    length += count;
    tiny_run(&last, start, length - start, logits[1]);
    cr_assert_lt(nmse(logits[1], logits[0], TINY_VOCABULARY), 1e-6, "after %zu tokens", length);
  }
  tiny_free(&whole);
  squall_plugins_free(plugins);
}
VARIANT(chunked_windows, cpu, chunks, false, .id = "cpu")
VARIANT(chunked_windows, opencl_gpu_shape, chunks, true, .id = "opencl", .kernels = "portable")

Test(window, going_back_a_batch_recomputes_nothing) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  tiny pair[2];
  load_pair(pair, tiny_file("qwen2", "f32", SLIDING), device, 1);
  run_both(pair, 0, 90);
  for (int32_t length = 90; length < 90 + SQUALL_PAGE_TOKENS; length++) {
    for (int i = 0; i < 2; i++) assert_ok(squall_sequence_rewind(pair[i].sequence, length - BATCH));
    cr_assert_eq(pair[1].sequence->now.cached, length - BATCH);
    run_both(pair, (size_t)length, BATCH + 1);
  }
  cr_assert_arr_eq(squall_sequence_tokens(pair[1].sequence), tiny_tokens(), (90 - BATCH) * sizeof(squall_token));
  cr_assert_eq(squall_sequence_common_prefix(pair[1].sequence, tiny_tokens(), 1024), 90 - BATCH);
  cr_assert_eq(squall_sequence_common_prefix(pair[1].sequence, tiny_tokens(), 7), 7);
  for (int i = 0; i < 2; i++) tiny_free(&pair[i]);
  squall_device_free(device);
}

// A copy of the model in which token 0 has a NaN for an embedding.
static const char *with_bad_token(const char *path) {
  squall_model *model;
  sq_text bytes = {0};
  assert_ok(squall_model_open(path, NULL, &model));
  assert_ok(sq_file_read(path, &bytes));
  const uint8_t *tensor = sq_checkpoint_tensor(model->checkpoint, "token_embd.weight")->data;
  memcpy(bytes.data + (tensor - model->checkpoint->mappings[0].data), &(float){NAN}, sizeof(float));
  path = scratch_file("damaged.gguf", bytes.data, bytes.size);
  squall_model_free(model);
  sq_text_free(&bytes);
  return path;
}

Test(window, a_batch_that_fails_after_replacing_the_window_changes_nothing) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  tiny pair[2];
  load_pair(pair, with_bad_token(tiny_file("qwen2", "f32", SLIDING)), device, 1);
  run_both(pair, 0, 60);
  squall_token tokens[100] = {0};
  memcpy(tokens, tiny_tokens(), 99 * sizeof *tokens);
  for (int again = 0; again < 2; again++)
    assert_fails(
        squall_context_run(pair[1].context, SQUALL_BATCH(.count = 100, .tokens = tokens, .sequence = pair[1].sequence)),
        SQUALL_DEVICE_ERROR, "not finite");
  cr_assert_eq(squall_sequence_length(pair[1].sequence), 60);
  run_both(pair, 60, 1);
  for (int i = 0; i < 2; i++) tiny_free(&pair[i]);
  squall_device_free(device);
}

Test(window, memory_stops_growing_and_the_advice_knows_it) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  squall_model *model;
  squall_context *context;
  assert_ok(squall_model_open(tiny_file("qwen2", "f32", SLIDING), NULL, &model));
  squall_model_summary summary = {sizeof summary};
  assert_ok(squall_model_summarize(model, NULL, &summary));
  cr_assert_eq(summary.cache_bytes_per_token, LAYER_TOKEN_BYTES);
  cr_assert_eq(summary.window_cache_bytes, 35 * SQUALL_PAGE_TOKENS * LAYER_TOKEN_BYTES); // 21 + 512 tokens, anywhere

  squall_context_options options = {sizeof options, 32768, .batch_size = 32, .memory_limit = 3 << 20};
  squall_status *status = squall_context_create(model, device, &options, &context);
  const char *message = squall_status_message(status), *advice = strstr(message, "a context of ");
  cr_assert(strstr(message, "4.0 MiB of cache") && advice, "%s", message);
  options.context_size = (int32_t)strtol(advice + strlen("a context of "), NULL, 10);
  squall_status_free(status);
  assert_ok(squall_context_create(model, device, &options, &context));
  squall_context_free(context);
  options.context_size += 512;
  assert_fails(squall_context_create(model, device, &options, &context), SQUALL_OUT_OF_MEMORY, "would fit");
  squall_model_free(model);
  squall_device_free(device);
}
