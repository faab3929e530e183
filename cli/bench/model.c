// Benchmarks of a whole model: llama-bench's prompt (pp) and generation (tg) tests, on random tokens.
#include "base/numbers.h"
#include "cli/bench/bench.h"

enum { DEFAULT_REPETITIONS = 5 };

static sq_integers or_default(sq_arena *arena, sq_integers list, int32_t value) {
  if (!list.count) SQ_APPEND(arena, &list, value);
  return list;
}

static void add_test(sq_arena *arena, sq_model_tests *tests, sq_model_test test) {
  if (!test.prompt && !test.answer) return;
  const char *depth = test.depth ? SQ_FORMAT(arena, " @ d%d", test.depth) : "";
  const char *times = test.sequences > 1 ? SQ_FORMAT(arena, " x%d", test.sequences) : "";
  test.name = SQ_FORMAT(arena, "%s%d%s%s", test.prompt ? "pp" : "tg", test.prompt + test.answer, times, depth);
  SQ_APPEND(arena, tests, test);
}

squall_status *sq_list_model_tests(const sq_bench *bench, sq_model_tests *tests) {
  const sq_arguments *arguments = bench->arguments;
  sq_arena *arena = bench->arena;
  const sq_integers prompts = or_default(arena, arguments->bench.prompts, 512);
  const sq_integers answers = or_default(arena, arguments->bench.answers, 128);
  const sq_integers depths = or_default(arena, arguments->bench.depths, 0);
  const sq_integers batches = or_default(arena, arguments->bench.batches, arguments->context.batch_size);
  const sq_integers sequences = or_default(arena, arguments->bench.sequences, 1);
  for (size_t i = 0; i < batches.count * depths.count; i++) {
    const int32_t batch = batches.items[i / depths.count], depth = depths.items[i % depths.count];
    for (size_t j = 0; j < prompts.count; j++)
      add_test(arena, tests,
               (sq_model_test){.prompt = prompts.items[j], .depth = depth, .batch = batch, .sequences = 1});
    for (size_t j = 0; j < answers.count; j++) {
      // A part of a model runs one step, however long the answer.
      const int32_t answer = arguments->only ? answers.items[j] > 0 : answers.items[j];
      for (size_t k = 0; k < sequences.count; k++)
        add_test(arena, tests,
                 (sq_model_test){.answer = answer, .depth = depth, .batch = batch, .sequences = sequences.items[k]});
    }
  }
  return tests->count ? NULL : sq_fail(SQ_WRONG_USAGE, "-p 0 and -n 0 leave no test to run");
}

// A test under way.
typedef struct {
  sq_session *session;
  sq_model_test test;
  const squall_token *tokens; // no two sequences have the same
  squall_sequence **sequences;
  const bool *outputs; // true for each sequence
} trial;

static int64_t tokens_of(const sq_model_test *test) {
  return ((int64_t)test->depth + test->prompt + test->answer) * test->sequences;
}

static squall_status *load(void *user) {
  const trial *t = user;
  SQ_TRY(sq_session_load(t->session, (int32_t)tokens_of(&t->test), t->test.batch));
  t->sequences[0] = t->session->sequence;
  for (int32_t i = 1; i < t->test.sequences; i++) SQ_TRY(squall_sequence_create(t->session->context, &t->sequences[i]));
  return NULL;
}

// Asking for the best tokens makes the device finish, as generation does.
static squall_status *step(const trial *t, const squall_batch *batch) {
  SQ_TRY(squall_context_run(t->session->context, batch));
  squall_token best;
  for (size_t i = 0; i < (batch->outputs ? batch->count : 1); i++)
    SQ_TRY(squall_context_best_token(t->session->context, i, &best));
  return NULL;
}

static squall_status *read_prompt(const trial *t, int32_t sequence, int32_t first, int32_t count) {
  if (!count) return NULL;
  return step(t, SQUALL_BATCH(.count = (size_t)count, .tokens = t->tokens + first, .sequence = t->sequences[sequence]));
}

static squall_status *run(void *user) {
  const trial *t = user;
  const size_t width = (size_t)t->test.sequences;
  for (size_t i = 0; i < width; i++) SQ_TRY(squall_sequence_rewind(t->sequences[i], t->test.depth));
  SQ_TRY(read_prompt(t, 0, t->test.depth, t->test.prompt));
  for (int32_t i = t->test.depth; i < t->test.depth + t->test.answer; i++)
    SQ_TRY(step(t, SQUALL_BATCH(.count = width, .tokens = t->tokens + (size_t)i * width, .sequences = t->sequences,
                                .outputs = t->outputs)));
  return NULL;
}

static squall_status *time_run(trial *t, double *seconds) {
  const double start = sq_seconds();
  SQ_TRY(run(t));
  *seconds = sq_seconds() - start;
  return NULL;
}

// Generation is profiled by one token, from the middle of the answer.
static squall_status *profile(sq_arena *arena, trial t, sq_result *result) {
  t.test.depth += t.test.answer / 2;
  t.test.answer = t.test.answer > 0;
  return sq_profile_run(arena, t.session->device, run, &t, result->samples.count, &result->profile);
}

// The hash of the test's first step.
static squall_status *hash_step(const sq_session *session, const sq_model_test *test, uint64_t *hash) {
  const squall_context_options options = sq_session_context_options(
      session, (int32_t)tokens_of(test), (int32_t)sq_min(test->prompt ? test->prompt : test->sequences, test->batch));
  squall_graph *graph;
  SQ_TRY(squall_model_graph(session->model, &options, test->depth, &graph));
  squall_status *status = squall_graph_hash(graph, hash);
  squall_graph_free(graph);
  return status;
}

static void describe_speed(sq_arena *arena, const sq_model_test *test, const sq_result *result) {
  sq_samples rates = {0};
  json_t *list = json_array();
  for (size_t i = 0; i < result->samples.count; i++) {
    SQ_APPEND(arena, &rates, (double)(test->prompt + test->answer) * test->sequences / result->samples.items[i]);
    json_array_append_new(list, json_real(rates.items[i]));
  }
  const sq_statistics rate = sq_summarize(rates);
  sq_set_integer(result->row, "n_batch", test->batch);
  sq_set_integer(result->row, "n_prompt", test->prompt);
  sq_set_integer(result->row, "n_gen", test->answer);
  sq_set_integer(result->row, "n_depth", test->depth);
  sq_set_integer(result->row, "n_parallel", test->sequences);
  sq_set_text(result->row, "test", test->name);
  sq_set_real(result->row, "avg_ts", rate.mean);
  sq_set_real(result->row, "stddev_ts", rate.deviation);
  sq_set_real(result->row, "median_ts", rate.median);
  json_object_set_new(result->row, "samples_ts", list);
}

static const squall_token *random_tokens(const sq_session *session, int32_t count) {
  squall_token *tokens = SQ_ARRAY(session->arena, squall_token, (size_t)count);
  uint64_t seed = 0;
  for (int32_t i = 0; i < count; i++)
    tokens[i] = (squall_token)(sq_random_bits(&seed) % (uint64_t)session->summary.vocabulary_size);
  return tokens;
}

static squall_status *run_test(sq_bench *bench, const sq_model_test *test) {
  sq_session *session = bench->session;
  const size_t count = bench->arguments->bench.repetitions ? bench->arguments->bench.repetitions : DEFAULT_REPETITIONS;
  sq_result result = {.samples = {SQ_ARRAY(bench->arena, double, count), count}};
  if (tokens_of(test) > INT32_MAX) return sq_fail(SQ_WRONG_USAGE, "%s has too many tokens", test->name);
  bool *outputs = SQ_ARRAY(bench->arena, bool, (size_t)test->sequences);
  for (int32_t i = 0; i < test->sequences; i++) outputs[i] = true;
  trial t = {session, *test, .sequences = SQ_ARRAY(bench->arena, squall_sequence *, (size_t)test->sequences), outputs};
  session->sequence_count = test->sequences;
  const double start = sq_seconds();
  SQ_TRY(sq_record(bench->arena, session->device, load, &t, &result.profile.setup));
  const double setup = sq_seconds() - start, compile = sq_add_up(result.profile.setup, SQUALL_EVENT_COMPILE).seconds;
  t.tokens = random_tokens(session, (int32_t)tokens_of(test));
  for (int32_t i = 0; i < test->sequences; i++) SQ_TRY(read_prompt(&t, i, i * test->depth, test->depth));

  // The warm-up is the whole test, since a longer cache may call for other kernels.
  double first_run = 0;
  SQ_TRY(time_run(&t, &first_run));
  for (size_t i = 0; i < count; i++) SQ_TRY(time_run(&t, &result.samples.items[i]));
  if (bench->wants_profile) SQ_TRY(profile(bench->arena, t, &result));

  uint64_t hash = 0;
  SQ_TRY(hash_step(session, test, &hash));
  result.row = sq_start_row(bench, session->device, false, hash);
  sq_describe_model(bench, result.row);
  describe_speed(bench->arena, test, &result);
  sq_set_nanoseconds(result.row, "load_ns", setup - compile);
  sq_set_nanoseconds(result.row, "compile_ns", compile);
  sq_set_nanoseconds(result.row, "first_run_ns", first_run);
  return sq_add_result(bench, result);
}

squall_status *sq_bench_model(sq_bench *bench) {
  sq_model_tests tests = {0};
  SQ_TRY(sq_list_model_tests(bench, &tests));
  SQ_TRY(sq_session_open_model(bench->session));
  SQ_TRY(sq_session_summarize(bench->session));
  if (bench->session->summary.encoder_decoder) SQ_TRY(sq_session_need_decoder(bench->session, "'bench'"));
  for (size_t i = 0; i < bench->devices.count * bench->threads.count; i++) {
    SQ_TRY(sq_bench_open_device(bench, bench->devices.items[i / bench->threads.count],
                                bench->threads.items[i % bench->threads.count]));
    for (size_t j = 0; j < tests.count; j++) SQ_TRY(run_test(bench, &tests.items[j]));
  }
  return NULL;
}
