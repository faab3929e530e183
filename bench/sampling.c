// What drawing a token costs at Llama 3's vocabulary, beside a decode step of 28 ms. It should be under 2%.
#include "base/numbers.h"
#include "base/status.h"
#include "bench/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { VOCABULARY = 128256, ROWS = 16, DRAWS = 500, PROMPT = 4096 };
static const double step_seconds = 28e-3;

// A trained model's probabilities fall about as Zipf's law says. Random weights give a flat bell, which is the worst
// case for top-p: it keeps most of the vocabulary.
static void fill(float *logits, bool trained, uint64_t *random) {
  for (size_t i = 0; i < VOCABULARY; i++) {
    const size_t other = sq_random_bits(random) % (i + 1);
    logits[i] = logits[other];
    logits[other] = trained ? 20 - 1.3F * logf((float)i + 1) : sq_random_bell(random);
  }
}

static double thread_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Each draw takes another row, and includes the copy that a device's logits would need.
static double time_draws(squall_sampler_options options, const float *rows, const squall_token *prompt) {
  options.struct_size = sizeof options;
  squall_sampler *sampler;
  must(squall_sampler_create(&options, &sampler));
  must(squall_sampler_start(sampler, prompt, PROMPT));
  const double start = thread_seconds();
  squall_token token;
  for (size_t i = 0; i < DRAWS; i++)
    must(squall_sampler_draw(sampler, rows + i % ROWS * VOCABULARY, VOCABULARY, &token));
  const double seconds = thread_seconds() - start;
  squall_sampler_free(sampler);
  return seconds / DRAWS;
}

#define WARM .temperature = 0.8F
#define PENALTIES .repetition_penalty = 1.1F, .frequency_penalty = 0.1F, .presence_penalty = 0.1F

int main(void) {
  static const struct {
    const char *name;
    squall_sampler_options options;
  } chains[] = {
      {"top-k 40, top-p 0.95", {WARM, .top_k = 40, .top_p = 0.95F}},
      {"top-k, top-p, penalties", {WARM, .top_k = 40, .top_p = 0.95F, PENALTIES}},
      {"top-p 0.95", {WARM, .top_p = 0.95F}},
      {"top-p 0.5", {WARM, .top_p = 0.5F}},
      {"top-p, penalties", {WARM, .top_p = 0.95F, PENALTIES}},
      {"top-k, top-p, DRY", {WARM, .top_k = 40, .top_p = 0.95F, .dry_multiplier = 0.8F}},
      {"temperature alone", {WARM}},
      {"min-p 0.05", {WARM, .min_p = 0.05F}},
      {"typical 0.9", {WARM, .typical_p = 0.9F}},
      {"Mirostat 1", {WARM, .mirostat = 1}},
      {"Mirostat 2", {WARM, .mirostat = 2}},
  };
  static float rows[2][ROWS * VOCABULARY];
  static squall_token prompt[PROMPT];
  uint64_t random = 1;
  for (size_t row = 0; row < ROWS; row++)
    for (int trained = 0; trained < 2; trained++) fill(rows[trained] + row * VOCABULARY, trained, &random);
  for (size_t i = 0; i < PROMPT; i++) prompt[i] = (squall_token)pow(VOCABULARY, sq_random_uniform(&random)) - 1;

  printf("Mean CPU time of a draw from %d logits, after %d tokens\n\n", VOCABULARY, PROMPT);
  puts("| chain                   | trained logits | of a step | flat logits | of a step |");
  puts("| ----------------------- | -------------: | --------: | ----------: | --------: |");
  for (size_t i = 0; i < SQ_COUNT(chains); i++) {
    const double trained = time_draws(chains[i].options, rows[1], prompt);
    const double flat = time_draws(chains[i].options, rows[0], prompt);
    printf("| %-23s | %11.0f us | %8.2f%% | %8.0f us | %8.2f%% |\n", chains[i].name, trained * 1e6,
           100 * trained / step_seconds, flat * 1e6, 100 * flat / step_seconds);
  }
  return 0;
}
