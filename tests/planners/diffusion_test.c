// The unmasking samplers, against the answers that scripts/make_diffusion_references.py stored.
#include "tests/planners/cases.h"
#include "tests/support/tiny.h"

enum { LENGTH = 24, MASK = 99 };

typedef struct {
  squall_token tokens[LENGTH];
  size_t count, steps;
  squall_generation result;
} answer;

static json_t *stored;
static squall_token prompt[LENGTH];
static size_t prompt_count;
static squall_device *device;
static model_case dream;
static tiny loaded; // with the model that lends its tokenizer
static squall_tokenizer *tokenizer;

static void set_up(void) {
  assert_ok(sq_json_load(SQ_SOURCE_DIR "/tests/planners/data", "diffusion.json", &stored));
  const json_t *token;
  json_array_foreach(json_object_get(stored, "prompt"), prompt_count, token) {
    prompt[prompt_count] = (squall_token)json_integer_value(token);
  }
  json_object_set_new(stored, "case",
                      json_pack("{ss ss s{ss si}}", "name", "folder-dream", "folder", "dream", "config", "model_type",
                                "Dream", "mask_token_id", MASK));
  dream = open_case(json_object_get(stored, "case"));
  device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1));
  assert_ok(squall_context_create(dream.model, device, SQUALL_CONTEXT_OPTIONS(.context_size = 40, .batch_size = 10),
                                  &loaded.context));
  assert_ok(squall_sequence_create(loaded.context, &loaded.sequence));
  assert_ok(squall_model_open(tiny_file("llama", "f32", NULL), NULL, &loaded.model));
  assert_ok(squall_tokenizer_create(loaded.model, &tokenizer));
}

static void tear_down(void) {
  squall_tokenizer_free(tokenizer);
  tiny_free(&loaded);
  close_case(&dream);
  squall_device_free(device);
  json_decref(stored);
}
TestSuite(diffusion, .init = set_up, .fini = tear_down);

static bool keep(void *user, const squall_piece *piece) {
  answer *a = user;
  if (piece->token >= 0 && a->count < LENGTH) a->tokens[a->count++] = piece->token;
  return true;
}

static bool count_step(void *user, size_t done, size_t count) {
  cr_assert_leq(done, count);
  ((answer *)user)->steps = done;
  return true;
}

static squall_status *generate(const squall_diffusion_options *options, const squall_generator_options *generator,
                               answer *a) {
  *a = (answer){.result.struct_size = sizeof a->result};
  return squall_generate(loaded.sequence, tokenizer, prompt, prompt_count,
                         SQUALL_GENERATE_OPTIONS(.generator = generator, .diffusion = options, .on_piece = keep,
                                                 .on_progress = count_step, .user = a),
                         &a->result);
}

static answer whole_answer(const squall_diffusion_options *options, uint64_t seed) {
  answer a;
  squall_sampler *sampler;
  assert_ok(squall_sampler_create(SQUALL_SAMPLER_OPTIONS(.seed = seed), &sampler));
  assert_ok(
      generate(options, SQUALL_GENERATOR_OPTIONS(.sampler = sampler, .max_tokens = LENGTH, .ignore_end = true), &a));
  squall_sampler_free(sampler);
  cr_assert(a.count == LENGTH && a.result.finish == SQUALL_FINISH_LIMIT);
  for (size_t i = 0; i < LENGTH; i++) cr_assert_neq(a.tokens[i], MASK);
  return a;
}

static float number(const json_t *run, const char *key) { return (float)json_number_value(json_object_get(run, key)); }

Test(diffusion, greedy_answers_are_the_stored_ones) {
  const json_t *run, *token;
  size_t index, place;
  cr_assert_gt(json_array_size(json_object_get(stored, "runs")), 0);
  json_array_foreach(json_object_get(stored, "runs"), index, run) {
    const sq_span way = sq_json_span(json_object_get(run, "unmasking"));
    const answer a = whole_answer(
        SQUALL_DIFFUSION_OPTIONS(.steps = (int32_t)number(run, "steps"),
                                 .block_length = (int32_t)number(run, "block_length"),
                                 .last_time = number(run, "last_time"), .guidance = number(run, "guidance"),
                                 .unmasking = sq_span_is(way, "margin")    ? SQUALL_UNMASK_MARGIN
                                              : sq_span_is(way, "entropy") ? SQUALL_UNMASK_ENTROPY
                                                                           : SQUALL_UNMASK_CONFIDENCE),
        0);
    json_array_foreach(json_object_get(run, "answer"), place, token) {
      cr_assert_eq(a.tokens[place], json_integer_value(token), "run %zu, token %zu", index, place);
    }
  }
}

Test(diffusion, random_orders_follow_the_seed) {
  const squall_diffusion_options *ways[] = {SQUALL_DIFFUSION_OPTIONS(.unmasking = SQUALL_UNMASK_RANDOM, .steps = 6),
                                            SQUALL_DIFFUSION_OPTIONS(.unmasking = SQUALL_UNMASK_CHANCE, .steps = 6),
                                            SQUALL_DIFFUSION_OPTIONS(.order_temperature = 1, .steps = 6)};
  for (size_t i = 0; i < SQ_COUNT(ways); i++) {
    const answer first = whole_answer(ways[i], 1), again = whole_answer(ways[i], 1), other = whole_answer(ways[i], 2);
    cr_expect_arr_eq(first.tokens, again.tokens, sizeof first.tokens);
    cr_expect_arr_neq(first.tokens, other.tokens, sizeof first.tokens);
  }
}

Test(diffusion, blocks_need_not_divide_the_answer_or_the_steps) {
  cr_expect_eq(whole_answer(SQUALL_DIFFUSION_OPTIONS(.block_length = 7), 0).steps, LENGTH - 1);
  cr_expect_eq(whole_answer(SQUALL_DIFFUSION_OPTIONS(.block_length = 7, .steps = 2), 0).steps, 3);
}

Test(diffusion, an_answer_ends_with_the_context) {
  answer a;
  assert_ok(generate(NULL, SQUALL_GENERATOR_OPTIONS(.ignore_end = true), &a));
  cr_expect(a.result.finish == SQUALL_FINISH_CONTEXT && a.result.tokens == 40 - (int32_t)prompt_count);
}

Test(diffusion, a_sequence_that_grows_is_computed_whole) {
  float whole[MASK + 1], grown[MASK + 1];
  for (size_t first = 0; first < 4; first += 3) {
    assert_ok(squall_sequence_rewind(loaded.sequence, (int32_t)first));
    assert_ok(squall_context_run(loaded.context, SQUALL_BATCH(.count = prompt_count - first, .tokens = prompt + first,
                                                              .sequence = loaded.sequence)));
    assert_ok(squall_context_logits(loaded.context, 0, first ? grown : whole));
  }
  cr_expect_arr_eq(whole, grown, sizeof whole);
}

Test(diffusion, what_needs_a_next_token_is_refused) {
  answer a;
  assert_fails(generate(NULL, SQUALL_GENERATOR_OPTIONS(.logprobs = true), &a), SQUALL_UNSUPPORTED, "left to right");
  assert_fails(generate(SQUALL_DIFFUSION_OPTIONS(.block_length = 4, .last_time = 0.1F), NULL, &a),
               SQUALL_INVALID_ARGUMENT, "not both");
  squall_generator *generator;
  assert_ok(squall_generator_create(tokenizer, prompt, prompt_count, NULL, &generator));
  assert_fails(squall_generator_step(generator, loaded.context, 0, NULL), SQUALL_UNSUPPORTED, "no next token");
  squall_generator_free(generator);
}
