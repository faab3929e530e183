// Many requests at once: their answers, the cache that they share, the queue, and clients that leave or stall.
#include "tests/server/client.h"
#include "tests/support/tiny.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

enum { CLIENTS = 4, PROMPTS_EACH = 3, ANSWER_TOKENS = 60 };
static const double tolerance = 0.01; // of a log-probability, and so the gap of a near-tie

#define GREEDY "'temperature': 0, 'ignore_eos': true, 'logprobs': 2"

// Prompts share a start of 20 tokens, and differ in what follows, and in length.
static const char *prompt_of(int index) {
  sq_text text = {0};
  for (int i = 0; i < 25 + 7 * index; i++)
    sq_text_format(&text, "%c%d", i ? ',' : '[', tiny_tokens()[i < 20 ? i : i + 60 * index]);
  sq_text_append(&text, "]", 1);
  return text.data;
}

typedef struct {
  server s;
  const char *body;
  pthread_t thread;
  response answer;
} client;

static void *run_client(void *user) {
  client *c = user;
  c->answer = REQUEST(c->s, COMPLETIONS, .body = c->body);
  return NULL;
}

// Returns how many tokens are the same. Only at a near-tie may two answers part.
static int compare_answers(const json_t *alone, const json_t *together) {
  for (int i = 0; i < ANSWER_TOKENS; i++) {
    const char *score = json_text("logprobs.token_logprobs.%d", i), *token = json_text("logprobs.tokens.%d", i);
    cr_assert_float_eq(number_at(alone, score), number_at(together, score), tolerance, "token %d", i);
    if (json_equal(at(alone, token), at(together, token))) continue;
    const json_t *rival =
        json_object_get(at(alone, json_text("logprobs.top_logprobs.%d", i)), text_at(together, token));
    cr_assert(rival && number_at(alone, score) - json_number_value(rival) < tolerance, "token %d differs", i);
    return i;
  }
  cr_assert(json_equal(at(alone, "text"), at(together, "text")));
  return ANSWER_TOKENS;
}

// The reference has one sequence, and each of its prompts comes after one that shares nothing with it.
static void assert_answers_as_alone(server s, const char *model) {
  client clients[CLIENTS];
  for (int i = 0; i < CLIENTS; i++) {
    clients[i] = (client){s, json_text("{'prompt': [%s, %s, %s], 'max_tokens': %d, " GREEDY "}", prompt_of(i),
                                       prompt_of(i + CLIENTS), prompt_of(i + 2 * CLIENTS), ANSWER_TOKENS)};
    cr_assert(pthread_create(&clients[i].thread, NULL, run_client, &clients[i]) == 0);
  }
  for (int i = 0; i < CLIENTS; i++) pthread_join(clients[i].thread, NULL);
  const server reference = SERVE_MODEL(model, "-c", "256", "-np", "1", "--prefixes", "0");
  int same = 0;
  for (int i = 0; i < CLIENTS * PROMPTS_EACH; i++) {
    ASK(reference, COMPLETIONS, "{'prompt': [0], 'max_tokens': 1}");
    const json_t *alone =
        ASK(reference, COMPLETIONS, "{'prompt': %s, 'max_tokens': %d, " GREEDY "}", prompt_of(i), ANSWER_TOKENS);
    same += compare_answers(at(alone, "choices.0"),
                            json_array_get(at(accepted(clients[i % CLIENTS].answer), "choices"), (size_t)i / CLIENTS));
  }
  cr_assert(metric(reference, "cached_tokens_total") == 0 && same > CLIENTS * PROMPTS_EACH * ANSWER_TOKENS * 3 / 4);
}

Test(scheduling, concurrent_answers_equal_those_made_alone) {
  const server s = SERVE("-c", "4096", "-b", "48");
  assert_answers_as_alone(s, served_model());
  cr_assert(metric(s, "steps_total") < metric(s, "generated_tokens_total") / 2);
  cr_assert(metric(s, "set_aside_total") == 0 && metric(s, "cached_tokens_total") > 0);
  stop_server(s);
}

static void crowd_the_cache(const char *model) {
  const server s = SERVE_MODEL(model, "-c", "176", "-b", "16", "-np", "4", "--prefixes", "1");
  assert_answers_as_alone(s, model);
  cr_assert_gt(metric(s, "set_aside_total"), 0);
  stop_server(s);
}

Test(scheduling, answers_that_are_set_aside_resume_unchanged) { crowd_the_cache(served_model()); }

Test(scheduling, so_do_those_with_sliding_windows) { crowd_the_cache(tiny_file("gemma2", "f32", NULL)); }

Test(scheduling, a_prefix_is_reused_across_requests) {
  const server s = SERVE("-c", "1024");
#define CACHED(letter, ending)                                                                                         \
  number_at(ASK(s, COMPLETIONS, "{'prompt': '" letter "%0100d" ending "', 'max_tokens': 2}", 0),                       \
            "usage.prompt_tokens_details.cached_tokens")
  cr_assert_eq(CACHED("a", "x"), 0);
  cr_assert_lt(CACHED("b", "x"), 4);
  cr_assert_gt(CACHED("a", "yz"), 100);
  cr_assert_gt(CACHED("b", "yz"), 100);
  cr_assert_lt(metric(s, "prompt_tokens_total"), 230);
}

// The stream of both shows the order of their tokens.
Test(scheduling, a_long_prompt_goes_in_chunks_while_another_answer_streams) {
  const server s = SERVE("-c", "2048", "-b", "64");
  const json_t *events =
      ASK(s, COMPLETIONS, "{'prompt': ['%01000d', 'a'], 'max_tokens': 40, 'stream': true, " GREEDY "}", 0);
  size_t before = 0;
  while (number_at(json_array_get(events, before), "choices.0.index") == 1) before++;
  cr_assert(before >= 1000 / 64 && before < 40, "%zu", before);
}

Test(scheduling, a_full_queue_says_429_until_a_client_leaves) {
  const server s = SERVE("-np", "1", "--queue", "1");
  const int running = open_post(s, COMPLETIONS, json_text("{" ENDLESS "}"), 0);
  await_metric(s, "requests_active", 1);
  const int waiting = open_post(s, COMPLETIONS, json_text("{" ENDLESS ", 'stream': true}"), 0);
  await_metric(s, "requests_active", 2);
  const response refused = POST(s, CHAT, "{" HELLO ", 'stream': true}");
  assert_error(refused, 429, NULL, "try again");
  assert_holds(refused.headers.data, "Retry-After: 1\r\n");

  close(waiting);
  await_metric(s, "requests_active", 1);
  close(running);
  await_metric(s, "requests_active", 0);
  cr_assert(metric(s, "requests_cancelled_total") == 2 && metric(s, "sequences_running") == 0);
  cr_assert_eq(metric(s, "sequences_waiting"), 0);
  ASK(s, CHAT, "{" HELLO ", 'max_tokens': 1}");
  stop_server(s);
}

Test(scheduling, by_default_64_more_may_wait) {
  const server s = SERVE("-np", "1");
  int sockets[1 + 64];
  for (size_t i = 0; i < SQ_COUNT(sockets); i++) sockets[i] = open_post(s, COMPLETIONS, json_text("{" ENDLESS "}"), 0);
  await_metric(s, "requests_active", 1 + 64);
  for (size_t i = 0; i < SQ_COUNT(sockets); i++) close(sockets[i]);
  await_metric(s, "requests_cancelled_total", 1 + 64);
}

// Its events take over 10 MB, which is more than the sockets hold.
Test(scheduling, a_reader_that_stalls_holds_nobody_up) {
  const server s = SERVE("-np", "2");
  const int stalled = open_post(s, CHAT,
                                json_text("{" HELLO ", 'n': 64, 'max_tokens': 128, 'ignore_eos': true, 'stream': true, "
                                          "'logprobs': true, 'top_logprobs': 20}"),
                                0);
  await_metric(s, "generated_tokens_total", 64 * 128);
  ASK(s, CHAT, "{" HELLO ", 'max_tokens': 1}");
  const char *stream = read_until(stalled, NULL);
  cr_assert(strlen(stream) > 10e6 && strstr(stream, "data: [DONE]"));
  stop_server(s);
}
