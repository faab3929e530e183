// The bench command: llama-bench's prompt (pp) and generation (tg) tests, on random tokens.
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/report.h"

typedef struct {
  sq_bench_test *items;
  size_t count;
} test_list;

static sq_integers or_default(sq_arena *arena, sq_integers list, int32_t value) {
  if (!list.count) SQ_APPEND(arena, &list, value);
  return list;
}

static test_list list_tests(const sq_arguments *arguments) {
  sq_arena *arena = arguments->arena;
  const sq_integers prompts = or_default(arena, arguments->bench.prompts, 512);
  const sq_integers answers = or_default(arena, arguments->bench.answers, 128);
  const sq_integers depths = or_default(arena, arguments->bench.depths, 0);
  const sq_integers batches = or_default(arena, arguments->bench.batches, arguments->context.batch_size);
  test_list tests = {0};
  for (size_t i = 0; i < batches.count * depths.count; i++) {
    const int32_t batch = batches.items[i / depths.count], depth = depths.items[i % depths.count];
    for (size_t j = 0; j < prompts.count; j++)
      if (prompts.items[j]) SQ_APPEND(arena, &tests, ((sq_bench_test){prompts.items[j], 0, depth, batch}));
    for (size_t j = 0; j < answers.count; j++)
      if (answers.items[j]) SQ_APPEND(arena, &tests, ((sq_bench_test){0, answers.items[j], depth, batch}));
  }
  return tests;
}

// Asking for the best token makes the device finish, as generation does.
static squall_status *step(const sq_session *session, const squall_token *tokens, int32_t count) {
  SQ_TRY(squall_context_run(session->context,
                            SQUALL_BATCH(.count = (size_t)count, .tokens = tokens, .sequence = session->sequence)));
  squall_token best;
  return squall_context_best_token(session->context, 0, &best);
}

static squall_status *time_test(const sq_session *session, const sq_bench_test *test, const squall_token *tokens,
                                double *seconds) {
  SQ_TRY(squall_sequence_rewind(session->sequence, test->depth));
  const double start = sq_seconds();
  if (test->prompt) SQ_TRY(step(session, tokens + test->depth, test->prompt));
  for (int32_t i = 0; i < test->answer; i++) SQ_TRY(step(session, tokens + test->depth + i, 1));
  *seconds = sq_seconds() - start;
  return NULL;
}

static squall_status *run_test(sq_session *session, const sq_bench_test *test, json_t *rows) {
  const int32_t length = test->depth + test->prompt + test->answer,
                repetitions = (session->arguments->bench.repetitions ? session->arguments->bench.repetitions : 5);
  SQ_TRY(sq_session_load(session, length, test->batch));
  squall_token *tokens = SQ_ARRAY(session->arena, squall_token, (size_t)length);
  uint64_t seed = 0;
  for (int32_t i = 0; i < length; i++)
    tokens[i] = (squall_token)(sq_random_bits(&seed) % (uint64_t)session->summary.vocabulary_size);
  if (test->depth) SQ_TRY(step(session, tokens, test->depth));

  // The warm-up is the whole test, since a longer cache may call for other kernels.
  double *seconds = SQ_ARRAY(session->arena, double, (size_t)repetitions);
  SQ_TRY(time_test(session, test, tokens, &seconds[0]));
  for (int32_t i = 0; i < repetitions; i++) SQ_TRY(time_test(session, test, tokens, &seconds[i]));
  return sq_report_add(session, rows, sq_report_row(session, test, seconds));
}

static squall_status *sweep(sq_session *session, json_t *rows) {
  const sq_arguments *arguments = session->arguments;
  const test_list tests = list_tests(arguments);
  if (!tests.count) return sq_fail(SQ_WRONG_USAGE, "-p 0 and -n 0 leave no test to run");
  const sq_integers threads = or_default(session->arena, arguments->bench.threads, 0);
  sq_words devices = arguments->bench.devices;
  if (!devices.count) SQ_APPEND(session->arena, &devices, arguments->device.id);

  SQ_TRY(sq_session_open_model(session));
  SQ_TRY(sq_session_summarize(session));
  for (size_t i = 0; i < devices.count * threads.count; i++) {
    SQ_TRY(sq_session_open_device(session, devices.items[i / threads.count], threads.items[i % threads.count]));
    for (size_t j = 0; j < tests.count; j++) SQ_TRY(run_test(session, &tests.items[j], rows));
  }
  sq_report_end(session, rows);
  return NULL;
}

static squall_status *bench(sq_session *session) {
  json_t *rows = json_array();
  squall_status *status = sweep(session, rows);
  json_decref(rows);
  return status;
}

squall_status *sq_command_bench(const sq_arguments *arguments) { return sq_with_session(arguments, bench); }
