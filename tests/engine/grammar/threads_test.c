// One grammar and one tokenizer, shared by the samplers of several threads.
#include "tests/engine/vocabulary.h"

#include <squall/sampler.h>

#include <pthread.h>

enum { THREADS = 4, STEPS = 200 };

typedef struct {
  squall_sampler_options options;
  squall_token tokens[STEPS];
  squall_status *status;
} stream;

static void *draw_all(void *user) {
  static const float logits[TINY_VOCABULARY];
  stream *s = user;
  squall_sampler *sampler;
  s->status = squall_sampler_create(&s->options, &sampler);
  for (size_t i = 0; i < STEPS && !s->status; i++)
    s->status = squall_sampler_draw(sampler, logits, TINY_VOCABULARY, &s->tokens[i]);
  squall_sampler_free(sampler);
  return NULL;
}

// The threads come first, so that they race to build the tokenizer's trie.
Test(grammar_threads, each_draws_what_it_would_alone) {
  static const char schema[] = "{\"items\": {\"format\": \"date\"}, \"minItems\": 100}";
  vocabulary v = vocabulary_open(NULL, NULL);
  squall_grammar *grammar;
  assert_ok(squall_grammar_from_schema(schema, strlen(schema), &grammar));
  stream together[THREADS];
  pthread_t threads[THREADS];
  for (size_t i = 0; i < THREADS; i++) {
    together[i].options =
        *SQUALL_SAMPLER_OPTIONS(.seed = i, .temperature = 1, .grammar = grammar, .tokenizer = v.tokenizer);
    cr_assert_eq(pthread_create(&threads[i], NULL, draw_all, &together[i]), 0);
  }
  for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (size_t i = 0; i < THREADS; i++) {
    stream alone = {together[i].options};
    draw_all(&alone);
    assert_ok(together[i].status);
    assert_ok(alone.status);
    cr_assert_arr_eq(together[i].tokens, alone.tokens, sizeof alone.tokens);
  }
  cr_assert_arr_neq(together[0].tokens, together[1].tokens, sizeof together->tokens);
  squall_grammar_free(grammar);
  vocabulary_free(&v);
}
