// Threads share what the headers say that they may, and each has a device and contexts of its own. All must give the
// same answers, and under ThreadSanitizer meet no race.
//   test_threads DEVICE...
#include "base/status.h"

#include <squall/squall.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 3 };

typedef struct {
  const char *device_id;
  squall_model *model;
  squall_tokenizer *tokenizer;
  squall_template *chat_template;
  squall_grammar *grammar;
} shared;

typedef struct {
  const shared *all;
  pthread_t thread;
  uint64_t answers; // a hash
} worker;

static void check(squall_status *status) {
  if (!status) return;
  fprintf(stderr, "%s\n", squall_status_message(status));
  exit(1);
}

static bool note_token(void *user, const squall_piece *piece) {
  worker *w = user;
  w->answers = w->answers * 1000003 + (uint64_t)piece->token;
  return true;
}

static void answer(worker *w, squall_sequence *sequence) {
  const shared *all = w->all;
  squall_token *prompt;
  squall_sampler *sampler;
  size_t count;
  check(squall_template_tokenize(all->chat_template, "{\"text\": \"a prompt of more than a page\"}", &prompt, &count));
  check(squall_sampler_create(
      SQUALL_SAMPLER_OPTIONS(.seed = 1, .temperature = 1, .tokenizer = all->tokenizer, .grammar = all->grammar),
      &sampler));
  const squall_generator_options *options = SQUALL_GENERATOR_OPTIONS(.sampler = sampler, .max_tokens = 16);
  check(squall_generate(sequence, all->tokenizer, prompt, count,
                        SQUALL_GENERATE_OPTIONS(.generator = options, .on_piece = note_token, .user = w), NULL));
  squall_sampler_free(sampler);
  squall_free(prompt);
}

static void *work(void *user) {
  worker *w = user;
  squall_device *device;
  check(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = w->all->device_id, .threads = 2), &device));
  for (int round = 0; round < ROUNDS; round++) {
    squall_context *context;
    squall_sequence *sequence;
    void *saved;
    size_t size;
    check(squall_context_create(w->all->model, device, SQUALL_CONTEXT_OPTIONS(.context_size = 128, .batch_size = 16),
                                &context));
    check(squall_sequence_create(context, &sequence));
    answer(w, sequence);
    check(squall_state_save_memory(&sequence, 1, NULL, &saved, &size));
    squall_free(saved);
    squall_context_free(context);
  }
  squall_device_free(device);
  return NULL;
}

static bool threads_agree(const shared *all) {
  worker workers[THREADS];
  for (worker *w = workers; w < workers + THREADS; w++) {
    *w = (worker){all};
    if (pthread_create(&w->thread, NULL, work, w) != 0) check(sq_out_of_memory());
  }
  bool agree = true;
  for (worker *w = workers; w < workers + THREADS; w++) {
    pthread_join(w->thread, NULL);
    agree &= w->answers && w->answers == workers->answers;
  }
  return agree;
}

static bool try_model(const char *architecture, const char *device_id) {
  static const char schema[] = "{\"type\": \"array\", \"items\": {\"type\": \"integer\"}, \"minItems\": 9}";
  char path[64];
  shared all = {device_id};
  snprintf(path, sizeof path, "threads-%d.gguf", (int)getpid());
  check(squall_synth(architecture, path, SQUALL_SYNTH_OPTIONS(.type = "q8_0")));
  check(squall_model_open(path, NULL, &all.model));
  unlink(path);
  check(squall_tokenizer_create(all.model, &all.tokenizer));
  check(squall_template_create(all.tokenizer, "{{ text | title }} {{ 0.5 }}", &all.chat_template));
  check(squall_grammar_from_schema(schema, strlen(schema), &all.grammar));
  const bool agree = threads_agree(&all);
  printf("%s on %s: the threads %s\n", architecture, device_id, agree ? "agree" : "DIFFER");
  squall_grammar_free(all.grammar);
  squall_template_free(all.chat_template);
  squall_tokenizer_free(all.tokenizer);
  squall_model_free(all.model);
  return agree;
}

int main(int count, char **words) {
  bool agree = count > 1;
  for (int i = 1; i < count; i++) {
    agree &= try_model("qwen2", words[i]);
    agree &= try_model("lfm2moe", words[i]);
  }
  return !agree;
}
