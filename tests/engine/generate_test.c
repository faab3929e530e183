// Generating with a model: what moves from the device, what is computed again, and guidance.
#include "base/text.h"
#include "tests/support/tiny.h"

#include <math.h>

enum { STEPS = 40, PROMPT = 5, BEST_BYTES = 4, ALL_BYTES = 4 * TINY_VOCABULARY };

typedef struct {
  squall_token tokens[STEPS];
  size_t count;
  double bytes; // that came from the device, for each step
} record;

typedef struct {
  squall_device *device;
  tiny t;
  squall_tokenizer *tokenizer;
} bench;

static bench open_bench(const squall_context_options *options) {
  bench b = {open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1))};
  b.t = tiny_load(tiny_file("qwen2", "f32", NULL), b.device, options);
  assert_ok(squall_tokenizer_create(b.t.model, &b.tokenizer));
  return b;
}

static void close_bench(bench *b) {
  squall_tokenizer_free(b->tokenizer);
  tiny_free(&b->t);
  squall_device_free(b->device);
}

static bool keep_token(void *user, const squall_piece *piece) {
  record *r = user;
  if (piece->token >= 0) r->tokens[r->count++] = piece->token;
  return r->count < STEPS;
}

static record sample(squall_sampler_options options, int32_t candidates) {
  bench b = open_bench(SQUALL_CONTEXT_OPTIONS(.candidates = candidates));
  squall_sampler *sampler;
  squall_profile *profile;
  options.struct_size = sizeof options;
  options.tokenizer = b.tokenizer;
  assert_ok(squall_sampler_create(&options, &sampler));
  record r = {0};
  assert_ok(squall_profile_begin(b.device));
  const squall_generator_options *how = SQUALL_GENERATOR_OPTIONS(.sampler = sampler, .ignore_end = true);
  assert_ok(squall_generate(b.t.sequence, b.tokenizer, tiny_tokens(), PROMPT,
                            SQUALL_GENERATE_OPTIONS(.generator = how, .on_piece = keep_token, .user = &r), NULL));
  assert_ok(squall_profile_end(b.device, &profile));
  squall_event event = {sizeof event};
  for (size_t i = 0; squall_profile_event(profile, i, &event); i++)
    r.bytes += event.kind == SQUALL_EVENT_DOWNLOAD ? event.bytes : 0;
  r.bytes /= STEPS;
  squall_profile_free(profile);
  squall_sampler_free(sampler);

  // A sampler that gets all the logits must draw the same.
  assert_ok(squall_sampler_create(&options, &sampler));
  assert_ok(squall_sampler_start(sampler, tiny_tokens(), PROMPT));
  assert_ok(squall_sequence_rewind(b.t.sequence, PROMPT - 1));
  squall_token token = tiny_tokens()[PROMPT - 1];
  for (size_t i = 0; i < STEPS; i++) {
    float logits[TINY_VOCABULARY];
    assert_ok(squall_context_run(b.t.context, SQUALL_BATCH(.count = 1, .tokens = &token, .sequence = b.t.sequence)));
    assert_ok(squall_context_logits(b.t.context, 0, logits));
    assert_ok(squall_sampler_draw(sampler, logits, TINY_VOCABULARY, &token));
    cr_assert_eq(token, r.tokens[i], "token %zu, with %d candidates", i, candidates);
  }
  squall_sampler_free(sampler);
  close_bench(&b);
  return r;
}

Test(generate, logits_stay_on_the_device_wherever_the_token_is_the_same) {
  squall_sampler_options options = {.seed = 5};
  cr_assert_eq(sample(options, 0).bytes, BEST_BYTES);
  options.repetition_penalty = 1.5F;
  cr_assert_lt(sample(options, 0).bytes, ALL_BYTES);
  cr_assert_leq(sample(options, 50).bytes, BEST_BYTES + 8 * 50);

  options = (squall_sampler_options){.seed = 5, .temperature = 1, .top_k = 10, .top_p = 0.9F, .min_p = 0.1F};
  cr_assert_eq(sample(options, 0).bytes, BEST_BYTES + ALL_BYTES);
  cr_assert_eq(sample(options, 10).bytes, BEST_BYTES + 8 * 10);
  options.presence_penalty = options.dry_multiplier = 1;
  cr_assert_eq(sample(options, 60).bytes, BEST_BYTES + 8 * 60);
  const double mixed = sample(options, 11).bytes; // too few to spare at some steps
  cr_assert(mixed > BEST_BYTES + 8 * 11 && mixed < BEST_BYTES + 8 * 11 + ALL_BYTES);

  options.biases = &(squall_logit_bias){7, 3}, options.bias_count = 1;
  cr_assert_eq(sample(options, 60).bytes, BEST_BYTES + ALL_BYTES);
}

Test(generate, a_grammar_draws_the_same_from_candidates) {
  static const char text[] = "root ::= [^a-z]*";
  squall_grammar *grammar;
  assert_ok(squall_grammar_from_gbnf(text, strlen(text), &grammar));
  const squall_logit_bias no_end = {2, -INFINITY};
  squall_sampler_options options = {.grammar = grammar, .biases = &no_end, .bias_count = 1};
  cr_assert_lt(sample(options, 0).bytes, ALL_BYTES);
  options.temperature = 1, options.top_k = 4;
  cr_assert_lt(sample(options, 30).bytes, ALL_BYTES);
  squall_grammar_free(grammar);
}

static bool cancel_after_two_steps(void *user, size_t done, size_t count) {
  (void)user;
  return done < 16 || count != 30;
}

Test(generate, only_what_changed_is_computed_and_a_prompt_can_be_cancelled) {
  bench b = open_bench(SQUALL_CONTEXT_OPTIONS(.batch_size = 8, .context_size = 48));
  squall_token prompt[49];
  memcpy(prompt, tiny_tokens(), sizeof prompt);
  record records[2] = {0};
  squall_generation result = {sizeof result};
  squall_generate_options *options =
      SQUALL_GENERATE_OPTIONS(.generator = SQUALL_GENERATOR_OPTIONS(.ignore_end = true),
                              .on_progress = cancel_after_two_steps, .on_piece = keep_token, .user = records);
  assert_ok(squall_generate(b.t.sequence, b.tokenizer, prompt, 30, options, &result));
  cr_assert(result.finish == SQUALL_FINISH_CANCELLED && result.prompt_tokens == 16 && !records[0].count);
  prompt[11]++;
  assert_ok(squall_generate(b.t.sequence, b.tokenizer, prompt, 30, options, &result));
  cr_assert(result.reused_tokens == 11 && result.prompt_tokens == 19);
  cr_assert(result.finish == SQUALL_FINISH_CONTEXT && result.tokens == 19);

  options->user = records + 1, options->on_progress = NULL;
  assert_ok(squall_sequence_rewind(b.t.sequence, 0));
  assert_ok(squall_generate(b.t.sequence, b.tokenizer, prompt, 30, options, &result));
  cr_assert_arr_eq(records[0].tokens, records[1].tokens, sizeof records[0].tokens);
  assert_fails(squall_generate(b.t.sequence, b.tokenizer, prompt, 49, NULL, NULL), SQUALL_CONTEXT_FULL, "49 tokens");
  close_bench(&b);
}

// The logits after `count` of the tiny tokens from the `first`, and the tokens of the record before `step`.
static void logits_after(const bench *b, size_t first, size_t count, const record *r, size_t step, float *logits) {
  assert_ok(squall_sequence_rewind(b->t.sequence, 0));
  tiny_run(&b->t, first, count, logits);
  if (!step) return;
  assert_ok(
      squall_context_run(b->t.context, SQUALL_BATCH(.count = step, .tokens = r->tokens, .sequence = b->t.sequence)));
  assert_ok(squall_context_logits(b->t.context, 0, logits));
}

Test(generate, guidance_runs_both_sequences_in_a_batch) {
  bench b = open_bench(SQUALL_CONTEXT_OPTIONS(.max_sequences = 2, .batch_size = 8));
  record r = {0};
  squall_generate_options *options =
      SQUALL_GENERATE_OPTIONS(.generator =
                                  SQUALL_GENERATOR_OPTIONS(.guidance_scale = 3, .ignore_end = true, .max_tokens = 8),
                              .negative_prompt = tiny_tokens() + 100, .negative_count = 11, .on_piece = keep_token,
                              .user = &r);
  assert_fails(squall_generate(b.t.sequence, b.tokenizer, tiny_tokens(), 20, options, NULL), SQUALL_INVALID_ARGUMENT,
               "a second sequence");
  assert_ok(squall_sequence_create(b.t.context, &options->negative_sequence));
  assert_ok(squall_generate(b.t.sequence, b.tokenizer, tiny_tokens(), 20, options, NULL));
  cr_assert_eq(r.count, 8);
  for (size_t step = 0; step < r.count; step++) {
    float p[TINY_VOCABULARY], q[TINY_VOCABULARY];
    logits_after(&b, 0, 20, &r, step, p);
    logits_after(&b, 100, 11, &r, step, q);
    squall_token best = 0;
    for (squall_token i = 0; i < TINY_VOCABULARY; i++)
      if (3 * p[i] - 2 * q[i] > 3 * p[best] - 2 * q[best]) best = i;
    cr_assert_eq(r.tokens[step], best, "step %zu", step);
  }
  close_bench(&b);
}
