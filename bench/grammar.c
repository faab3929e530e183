// What a JSON grammar adds to each draw of a token. The model may be a vocabulary alone.
//
// The logits lead a sampler through one fixed answer. The likeliest token is always a forbidden one, so every step
// needs a whole mask.
#include "base/numbers.h"
#include "bench/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 7, MAX_STEPS = 1024 };

static const char answer[] =
    "{\n  \"name\": \"Ada Lovelace\",\n  \"born\": \"1815-12-10\",\n  \"email\": \"ada@example.org\",\n  \"age\": 36,\n"
    "  \"summary\": \"An English mathematician, who saw that Babbage's Analytical Engine could work on more than "
    "numbers, and who published the first program for it. Her notes ran to three times the length of the memoir by "
    "Menabrea \u2014 in French, \\\"Notions sur la machine analytique\\\" \u2014 that she had set out to "
    "translate.\",\n"
    "  \"works\": [\n    {\"title\": \"Sketch of the Analytical Engine\", \"year\": 1843, \"rating\": 4.75},\n"
    "    {\"title\": \"Flyology\", \"year\": 1828, \"rating\": 3.5}\n  ]\n}";

#define PERSON(text, date, email, year, rating)                                                                        \
  "{\"properties\": {\"name\": " text ", \"born\": " date ", \"email\": " email ", \"age\": {\"type\": \"integer\"},"  \
  "\"summary\": " text ", \"works\": {\"items\": {\"properties\": {\"title\": " text ", \"year\": " year               \
  ", \"rating\": " rating "}}}}}"
#define TYPE(name) "{\"type\": \"" name "\"}"

static const struct {
  const char *name, *schema;
} schemas[] = {
    {"any JSON", "{}"},
    {"types", PERSON(TYPE("string"), TYPE("string"), TYPE("string"), TYPE("integer"), TYPE("number"))},
    {"limits", PERSON("{\"maxLength\": 400}", "{\"format\": \"date\"}", "{\"format\": \"email\"}",
                      "{\"type\": \"integer\", \"minimum\": 1000}", "{\"minimum\": 0, \"maximum\": 5}")},
};

typedef struct {
  squall_tokenizer *tokenizer;
  squall_token *tokens; // of the answer
  size_t steps, vocabulary;
  float *logits;
} course;

// Time on this thread's clock, which other programs disturb less.
static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

// With a new sampler, which knows no state and no mask yet.
static void time_steps(const course *c, const squall_grammar *grammar, double times[][ROUNDS], int round) {
  squall_sampler *sampler;
  must(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.grammar = grammar, .tokenizer = c->tokenizer), &sampler));
  for (size_t i = 0; i < c->steps; i++) {
    c->logits[c->tokens[i]] = 1;
    squall_token token;
    const double start = milliseconds();
    must(squall_sampler_draw(sampler, c->logits, c->vocabulary, &token));
    times[i][round] = milliseconds() - start;
    c->logits[c->tokens[i]] = 0;
    if (grammar && token != c->tokens[i]) {
      fprintf(stderr, "step %zu left the answer\n", i);
      exit(1);
    }
  }
  squall_sampler_free(sampler);
}

static void report(const course *c, const squall_grammar *grammar) {
  static double with[MAX_STEPS][ROUNDS], without[MAX_STEPS][ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    time_steps(c, grammar, with, round);
    time_steps(c, NULL, without, round);
  }
  double sum = 0, worst = 0;
  for (size_t i = 0; i < c->steps; i++) {
    const double added = median(with[i], ROUNDS) - median(without[i], ROUNDS);
    sum += added;
    if (added > worst) worst = added;
  }
  printf(" %.3f | %.3f |\n", sum / (double)c->steps, worst);
}

int main(int count, char **arguments) {
  if (count != 3) return fprintf(stderr, "usage: %s MODEL VOCABULARY_SIZE\n", arguments[0]), 2;
  squall_model *model;
  course c = {.vocabulary = strtoul(arguments[2], NULL, 10)};
  must(squall_model_open(arguments[1], NULL, &model));
  must(squall_tokenizer_create(model, &c.tokenizer));
  must(squall_tokenize(c.tokenizer, answer, strlen(answer), SQUALL_TOKENIZE_OPTIONS(.no_bos = true), &c.tokens,
                       &c.steps));
  size_t forbidden = 0, largest = 0;
  while (forbidden < c.vocabulary && !squall_token_is_end(c.tokenizer, (squall_token)forbidden)) forbidden++;
  for (size_t i = 0; i < c.steps; i++) largest = (size_t)sq_max((int64_t)largest, c.tokens[i]);
  if (forbidden == c.vocabulary || largest >= c.vocabulary) return fputs("the vocabulary is larger\n", stderr), 2;
  if (!(c.logits = calloc(c.vocabulary, sizeof *c.logits))) return 1;
  c.logits[forbidden] = 2;

  printf("%zu steps over %zu tokens, in milliseconds\n\n", c.steps, c.vocabulary);
  puts("| schema | set-up | mean step | worst step |\n|---|---|---|---|");
  for (size_t i = 0; i < sizeof schemas / sizeof *schemas; i++) {
    squall_grammar *grammar;
    squall_sampler *sampler;
    const double start = milliseconds();
    must(squall_grammar_from_schema(schemas[i].schema, strlen(schemas[i].schema), &grammar));
    must(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.grammar = grammar, .tokenizer = c.tokenizer), &sampler));
    printf("| %s | %.1f%s |", schemas[i].name, milliseconds() - start, i ? "" : ", with the tokenizer's trie");
    report(&c, grammar);
    squall_sampler_free(sampler);
    squall_grammar_free(grammar);
  }
  free(c.logits);
  squall_free(c.tokens);
  squall_tokenizer_free(c.tokenizer);
  squall_model_free(model);
  return 0;
}
