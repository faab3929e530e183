// Forks one conversation into several answers. They share the prompt's cache, and each step decodes them all.
//   fork MODEL
#include "check.h"

#include <squall/squall.h>

#include <string.h>

enum { FORKS = 4, MAX_TOKENS = 48 };

static const char *const conversation = "{\"messages\": [{\"role\": \"user\", \"content\": \"Suggest a name for a "
                                        "sailing boat.\"}], \"add_generation_prompt\": true}";

typedef struct {
  squall_sequence *sequence;
  squall_sampler *sampler;
  squall_generator *generator;
  size_t output; // of the last batch
  bool finished;
  char text[4096];
} answer;

// Draws a token for each unfinished answer, and runs them in one batch. False once all have finished.
static bool step(squall_context *context, answer *answers) {
  squall_token tokens[FORKS];
  squall_sequence *sequences[FORKS];
  bool outputs[FORKS];
  size_t count = 0;
  for (answer *a = answers; a < answers + FORKS; a++) {
    if (a->finished) continue;
    squall_piece piece = {.struct_size = sizeof piece};
    check(squall_generator_step(a->generator, context, a->output, &piece));
    strncat(a->text, piece.text, sizeof a->text - strlen(a->text) - 1);
    if ((a->finished = piece.finish != SQUALL_FINISH_NONE)) continue;
    tokens[count] = piece.token, sequences[count] = a->sequence, outputs[count] = true;
    a->output = count++;
  }
  if (count)
    check(squall_context_run(
        context, SQUALL_BATCH(.count = count, .tokens = tokens, .sequences = sequences, .outputs = outputs)));
  return count > 0;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: fork MODEL\n");
    return 2;
  }
  squall_model *model;
  squall_tokenizer *tokenizer;
  squall_token *prompt;
  size_t count;
  check(squall_model_open(argv[1], NULL, &model));
  check(squall_tokenizer_create(model, &tokenizer));
  squall_template *chat_template;
  check(squall_template_create(tokenizer, NULL, &chat_template));
  check(squall_template_tokenize(chat_template, conversation, &prompt, &count));
  squall_template_free(chat_template);

  squall_device *device;
  squall_context *context;
  answer answers[FORKS] = {0};
  check(squall_device_open(NULL, &device));
  check(squall_context_create(
      model, device,
      SQUALL_CONTEXT_OPTIONS(.context_size = (int32_t)count + FORKS * MAX_TOKENS, .max_sequences = FORKS), &context));
  check(squall_sequence_create(context, &answers[0].sequence));
  check(squall_context_run(context, SQUALL_BATCH(.count = count, .tokens = prompt, .sequence = answers[0].sequence)));

  for (int i = 0; i < FORKS; i++) {
    answer *a = &answers[i];
    if (i > 0) check(squall_sequence_fork(answers[0].sequence, &a->sequence));
    check(squall_sampler_create(
        SQUALL_SAMPLER_OPTIONS(.tokenizer = tokenizer, .temperature = 0.8F, .top_k = 40, .seed = (uint64_t)i),
        &a->sampler));
    check(squall_generator_create(tokenizer, prompt, count,
                                  SQUALL_GENERATOR_OPTIONS(.sampler = a->sampler, .max_tokens = MAX_TOKENS),
                                  &a->generator));
  }
  while (step(context, answers)) continue;

  squall_cache_usage usage = {.struct_size = sizeof usage};
  squall_context_usage(context, &usage);
  for (int i = 0; i < FORKS; i++) {
    printf("%d. %s\n", i + 1, answers[i].text);
    squall_generator_free(answers[i].generator);
    squall_sampler_free(answers[i].sampler);
  }
  printf("%d sequences of %lld tokens take room for %d\n", usage.sequences, (long long)usage.tokens, usage.used_tokens);

  squall_context_free(context);
  squall_device_free(device);
  squall_free(prompt);
  squall_tokenizer_free(tokenizer);
  squall_model_free(model);
  return 0;
}
