// What the cache takes as a sequence grows to 2,000 tokens, and then for 16 forks that each add a token.
//   bench_cache_use MODEL
#include "bench/support.h"

#include <squall/squall.h>

#include <stdio.h>

enum { PROMPT = 2000, PARTS = 4, FORKS = 16 };

static double used_megabytes(const squall_context *context) {
  squall_cache_usage usage = {sizeof usage};
  squall_context_usage(context, &usage);
  return (double)usage.used_bytes / 1e6;
}

int main(int argc, char **argv) {
  if (argc != 2) return fprintf(stderr, "usage: bench_cache_use MODEL\n"), 2;
  static const squall_token tokens[PROMPT];
  squall_model *model;
  squall_device *device;
  squall_context *context;
  squall_sequence *sequence, *forks[FORKS];
  must(squall_model_open(argv[1], NULL, &model));
  must(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "cpu"), &device));
  must(squall_context_create(model, device,
                             SQUALL_CONTEXT_OPTIONS(.context_size = 2 * PROMPT, .max_sequences = FORKS + 1), &context));
  must(squall_sequence_create(context, &sequence));
  for (int part = 1; part <= PARTS; part++) {
    must(squall_context_run(context, SQUALL_BATCH(.count = PROMPT / PARTS, .tokens = tokens, .sequence = sequence)));
    printf("%d tokens: %.1f MB\n", part * PROMPT / PARTS, used_megabytes(context));
  }

  const double alone = used_megabytes(context);
  for (int i = 0; i < FORKS; i++) must(squall_sequence_fork(sequence, &forks[i]));
  must(squall_context_run(context, SQUALL_BATCH(.count = FORKS, .tokens = tokens, .sequences = forks)));
  printf("with %d forks: %.1f MB, %.2f times as much\n", FORKS, used_megabytes(context),
         used_megabytes(context) / alone);
  squall_context_free(context);
  squall_device_free(device);
  squall_model_free(model);
  return 0;
}
