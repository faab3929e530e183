// Each of the library's allocations fails in turn. The work must end with an error or succeed, and free all that it
// took.
#include "tests/support/tiny.h"

#include <pthread.h>

enum { MOST_LIVE = 1 << 14 };

static struct {
  pthread_mutex_t lock;
  long calls, failing; // the second is 0 while nothing is watched
  void *live[MOST_LIVE];
  size_t count;
} heap = {PTHREAD_MUTEX_INITIALIZER};

void *__real_malloc(size_t bytes), *__real_calloc(size_t count, size_t bytes), *__real_realloc(void *old, size_t bytes);
void __real_free(void *memory);

static bool may_allocate(void) {
  pthread_mutex_lock(&heap.lock);
  const bool may = ++heap.calls != heap.failing;
  pthread_mutex_unlock(&heap.lock);
  return may;
}

static void *replace(const void *old, void *made) {
  pthread_mutex_lock(&heap.lock);
  for (size_t i = heap.count; old && i-- > 0;)
    if (heap.live[i] == old) heap.live[i] = heap.live[--heap.count], old = NULL;
  if (made && heap.failing && heap.count < MOST_LIVE) heap.live[heap.count++] = made;
  pthread_mutex_unlock(&heap.lock);
  return made;
}

void *__wrap_malloc(size_t bytes) { return may_allocate() ? replace(NULL, __real_malloc(bytes)) : NULL; }
void *__wrap_calloc(size_t count, size_t bytes) {
  return may_allocate() ? replace(NULL, __real_calloc(count, bytes)) : NULL;
}

void *__wrap_realloc(void *old, size_t bytes) {
  if (!may_allocate()) return NULL;
  replace(old, NULL);
  return replace(NULL, __real_realloc(old, bytes));
}

void __wrap_free(void *memory) {
  replace(memory, NULL);
  __real_free(memory);
}

typedef struct {
  const char *path, *device_id;
  squall_model *model;
  squall_tokenizer *tokenizer;
  squall_grammar *grammar;
  squall_sampler *sampler;
  squall_device *device;
  squall_context *context;
  squall_embedder *embedder;
  squall_state *state;
  squall_token *prompt;
  void *saved;
} job;

static squall_status *work(job *j) {
  static const char schema[] = "{\"type\": \"array\", \"items\": {\"type\": \"integer\"}, \"minItems\": 3}";
  squall_sequence *sequence, *fork;
  size_t count, size;
  SQ_TRY(squall_model_open(j->path, NULL, &j->model));
  SQ_TRY(squall_tokenizer_create(j->model, &j->tokenizer));
  SQ_TRY(squall_tokenize(j->tokenizer, "a prompt of more than a page", 28, NULL, &j->prompt, &count));
  SQ_TRY(squall_grammar_from_schema(schema, sizeof schema - 1, &j->grammar));
  SQ_TRY(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.tokenizer = j->tokenizer, .grammar = j->grammar), &j->sampler));
  SQ_TRY(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = j->device_id, .threads = 1), &j->device));
  SQ_TRY(squall_context_create(j->model, j->device,
                               SQUALL_CONTEXT_OPTIONS(.context_size = 128, .batch_size = 16, .max_sequences = 2),
                               &j->context));
  SQ_TRY(squall_sequence_create(j->context, &sequence));
  SQ_TRY(squall_generate(
      sequence, j->tokenizer, j->prompt, count,
      SQUALL_GENERATE_OPTIONS(.generator = SQUALL_GENERATOR_OPTIONS(.sampler = j->sampler, .max_tokens = 3),
                              .lookup = true),
      NULL));
  SQ_TRY(squall_sequence_fork(sequence, &fork));
  SQ_TRY(squall_sequence_remove(fork, 2, 5));
  SQ_TRY(squall_state_save_memory(&fork, 1, NULL, &j->saved, &size));
  SQ_TRY(squall_state_open_memory(j->saved, size, &j->state));
  SQ_TRY(squall_state_restore(j->state, &sequence, 1));
  SQ_TRY(squall_embedder_create(j->model, j->tokenizer, j->device,
                                SQUALL_EMBEDDER_OPTIONS(.max_tokens = 16, .batch_size = 16), &j->embedder));
  return squall_embed(j->embedder, &(squall_input){"text", .size = 4}, 1, NULL,
                      &(squall_embeddings){sizeof(squall_embeddings)});
}

static void clean_up(job *j) {
  squall_embedder_free(j->embedder);
  squall_state_free(j->state);
  squall_free(j->saved);
  squall_context_free(j->context);
  squall_device_free(j->device);
  squall_sampler_free(j->sampler);
  squall_grammar_free(j->grammar);
  squall_free(j->prompt);
  squall_tokenizer_free(j->tokenizer);
  squall_model_free(j->model);
}

static void fail_each(const char *architecture, const char *device_id) {
  const char *path = tiny_file(architecture, "q8_0", NULL);
  for (long call = 1;; call++) {
    job j = {path, device_id};
    heap.calls = 0, heap.failing = call;
    squall_status *status = work(&j);
    const squall_code code = squall_status_code(status);
    squall_status_free(status);
    clean_up(&j);
    heap.failing = 0;
    const long calls = heap.calls;
    cr_assert(code == SQUALL_OK || (code == SQUALL_OUT_OF_MEMORY && calls >= call), "allocation %ld gives code %d",
              call, code);
    cr_assert_eq(heap.count, 0, "allocation %ld leaks", call);
    if (calls >= call) continue;
    cr_assert_gt(calls, 50);
    cr_log_info("%s on %s: %ld allocations", architecture, device_id, calls);
    return;
  }
}

Test(allocations, a_decoder, .timeout = 200) { fail_each("qwen2", "cpu"); }
Test(allocations, a_hybrid_across_two_devices, .timeout = 200) { fail_each("lfm2", "cpu,cpu"); }
