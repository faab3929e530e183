// Guessing tokens changes no answer, and a context shift goes on past the context.
#include "tests/support/tiny.h"

enum { STEPS = 90, PROMPT = 24 };

typedef struct {
  squall_token tokens[STEPS];
  size_t count;
  squall_generation summary;
} answer;

static bool keep_token(void *user, const squall_piece *piece) {
  answer *a = user;
  if (piece->token >= 0) a->tokens[a->count++] = piece->token;
  return true;
}

// A sampler that keeps to a few tokens makes a text that repeats itself.
static answer generate(const tiny *t, squall_generate_options options, float temperature) {
  squall_tokenizer *tokenizer;
  squall_sampler *sampler;
  assert_ok(squall_tokenizer_create(t->model, &tokenizer));
  assert_ok(squall_sampler_create(
      SQUALL_SAMPLER_OPTIONS(.tokenizer = tokenizer, .temperature = temperature, .seed = 3,
                             .biases = (const squall_logit_bias[]){{100, 20}, {101, 20}, {102, 20}}, .bias_count = 3),
      &sampler));
  answer a = {.summary = {sizeof a.summary}};
  options.struct_size = sizeof options, options.on_piece = keep_token, options.user = &a;
  options.generator = SQUALL_GENERATOR_OPTIONS(.sampler = sampler, .max_tokens = STEPS, .ignore_end = true);
  assert_ok(squall_sequence_rewind(t->sequence, 0));
  assert_ok(squall_generate(t->sequence, tokenizer, tiny_tokens(), PROMPT, &options, &a.summary));
  squall_sampler_free(sampler);
  squall_tokenizer_free(tokenizer);
  return a;
}

static void speculate(squall_device *device) {
  static const char *const architectures[] = {"qwen2", "gemma3", "qwen35"};
  const squall_context_options *exact =
      SQUALL_CONTEXT_OPTIONS(.key_type = SQUALL_CACHE_F32, .value_type = SQUALL_CACHE_F32);
  tiny other = tiny_load(tiny_file("llama", "f32", NULL), device, NULL);
  for (size_t i = 0; i < 2 * SQ_COUNT(architectures); i++) {
    const char *path = tiny_file(architectures[i / 2], "f32", NULL);
    tiny t = tiny_load(path, device, exact), twin = tiny_load(path, device, exact);
    const float temperature = i % 2 ? 0.7F : 0;
    const answer plain = generate(&t, (squall_generate_options){0}, temperature);
    const squall_generate_options ways[] = {
        {.lookup = true}, {.draft_sequence = twin.sequence}, {.draft_sequence = other.sequence, .draft_tokens = 3}};
    for (size_t way = 0; way < SQ_COUNT(ways); way++) {
      const answer guessed = generate(&t, ways[way], temperature);
      cr_assert_eq(guessed.count, STEPS);
      cr_assert_arr_eq(guessed.tokens, plain.tokens, sizeof plain.tokens, "%s, way %zu", path, way);
      cr_assert_gt(way ? guessed.summary.drafted_tokens : guessed.summary.accepted_tokens, 0, "%s, way %zu", path, way);
    }
    tiny_free(&t);
    tiny_free(&twin);
  }
  tiny_free(&other);
}
VARIANT(speculation, cpu, speculate, false, .id = "cpu", .threads = 1)
ON_OPENCL_VARIANTS(speculation, speculate, false)

Test(context_shift, the_answer_goes_on_and_the_first_tokens_stay) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1));
  static const char *const architectures[] = {"qwen2", "gpt2", "qwen35"};
  for (size_t i = 0; i < SQ_COUNT(architectures); i++) {
    tiny t = tiny_load(tiny_file(architectures[i], "f32", NULL), device, SQUALL_CONTEXT_OPTIONS(.context_size = 48));
    const answer cut = generate(&t, (squall_generate_options){0}, 0);
    const answer whole = generate(&t, (squall_generate_options){.context_shift = true, .keep_tokens = 9}, 0);
    cr_assert(cut.summary.finish == SQUALL_FINISH_CONTEXT && whole.summary.finish == SQUALL_FINISH_LIMIT);
    cr_assert_arr_eq(cut.tokens, whole.tokens, cut.count * sizeof *cut.tokens);
    const int32_t length = squall_sequence_length(t.sequence);
    cr_assert_eq(length + whole.summary.dropped_tokens, PROMPT + STEPS - 1);
    cr_assert_arr_eq(squall_sequence_tokens(t.sequence), tiny_tokens(), 9 * sizeof(squall_token));
    cr_assert_arr_eq(squall_sequence_tokens(t.sequence) + 9, whole.tokens + STEPS - 1 - (length - 9),
                     (size_t)(length - 9) * sizeof(squall_token));
    tiny_free(&t);
  }
  squall_device_free(device);
}
