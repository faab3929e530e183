// 64 clients on a small server, some of whom leave, stop in the middle of a body, or do not read.
#include "base/numbers.h"
#include "tests/server/client.h"
#include "tests/support/devices.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CLIENTS = 64, ROUNDS = 10, ALLOWED_GROWTH = 4 << 20 };

#define OUTCOMES(X) X(ANSWERED) X(BUSY) X(REFUSED) X(ABANDONED) X(WRONG)
#define X(name) name,
typedef enum { OUTCOMES(X) OUTCOME_COUNT } outcome;
#undef X

typedef struct {
  server s;
  atomic_int next, outcomes[OUTCOME_COUNT];
  int end;
} load;

static outcome judge(response r, bool is_right, int number) {
  const bool busy = r.status == 429 && strstr(r.headers.data, "Retry-After");
  if (!is_right && !busy) fprintf(stderr, "request %d got %ld: %s\n", number, r.status, r.body.data);
  free_response(&r);
  return is_right ? ANSWERED : busy ? BUSY : WRONG;
}

// Each request is held to its own number, so text that crosses between clients shows.
static outcome ask(server s, int number, bool streams) {
  char *body = json_text("{'messages': [{'role': 'system', 'content': 'Rule %d is to be brief.'}, {'role': 'user', "
                         "'content': '%0*d'}], 'grammar': 'root ::= \\'no.%d\\'', 'stream': %s}",
                         number % 3, number % 50, number, number, streams ? "true" : "false");
  char *wanted = json_text("no.%d", number);
  const response r = REQUEST(s, CHAT, .body = body);
  json_t *events = streams ? json_incref(r.json) : json_pack("[O?n]", r.json);
  sq_text text = {0};
  join_events(events, streams ? "choices.0.delta.content" : "choices.0.message.content", &text);
  const bool is_right = r.status == 200 && strcmp(text.data, wanted) == 0 &&
                        json_is_null(json_array_get(events, json_array_size(events) - 1));
  json_decref(events);
  sq_text_free(&text);
  free(wanted);
  free(body);
  return judge(r, is_right, number);
}

// Stays for a while without reading, or until the first bytes come.
static outcome abandon(server s, const char *json, size_t withheld, unsigned milliseconds) {
  char *body = json_text("%s", json);
  const int connection = open_post(s, COMPLETIONS, body, withheld);
  free(body);
  if (connection < 0) return WRONG;
  usleep(1000 * milliseconds);
  const bool heard = milliseconds || read(connection, (char[512]){0}, 512) > 0;
  close(connection);
  return heard ? ABANDONED : WRONG;
}

static outcome play(server s, int number) {
  static const char streamed[] = "{'prompt': 'a', 'n': 2, 'max_tokens': 200, 'ignore_eos': true, 'stream': true}";
  static const char wordy[] = "{'prompt': 'b', 'max_tokens': 40, 'ignore_eos': true, 'logprobs': 20, 'stream': true}";
  switch (number % 20) {
  case 0: return abandon(s, streamed, 0, 0);
  case 4: return abandon(s, "{" ENDLESS "}", 0, 1 + (unsigned)number % 30);
  case 8: return abandon(s, streamed, 1 + (size_t)number % 50, 50);
  case 12: return abandon(s, wordy, 0, 300);
  case 16: {
    const response r = REQUEST(s, CHAT, .body = "{\"messages\": [");
    return judge(r, r.status == 400, number) == ANSWERED ? REFUSED : WRONG;
  }
  default: return ask(s, number, number % 2);
  }
}

static void *run_client(void *user) {
  load *l = user;
  for (int number; (number = l->next++) < l->end;) {
    const outcome result = play(l->s, number);
    l->outcomes[result]++;
    if (result == BUSY) usleep(50000);
  }
  return NULL;
}

static void run_round(load *l, int requests) {
  pthread_t threads[CLIENTS];
  l->next = l->end;
  l->end += requests;
  for (int i = 0; i < CLIENTS; i++) cr_assert(pthread_create(&threads[i], NULL, run_client, l) == 0);
  for (int i = 0; i < CLIENTS; i++) pthread_join(threads[i], NULL);
  await_metric(l->s, "requests_active", 0);
}

static long resident_bytes(server s) {
  return 1024 * strtol(strstr(contents_of(json_text("/proc/%d/status", s.pid), NULL), "VmRSS:") + 6, NULL, 10);
}

static void run_load(int rounds, int requests_each) {
  load l = {SERVE("-c", "512", "--queue", "40")};
  long warm = 0;
  for (int round = 1; round <= rounds; round++) {
    run_round(&l, requests_each);
    if (rounds > 1) usleep(1500000); // the server frees memory once it is idle
    if (round == ROUNDS / 3) warm = resident_bytes(l.s);
    cr_log_info("%d requests: %.1f MB", l.end, (double)resident_bytes(l.s) / 1e6);
  }
#define X(name) cr_log_info(#name ": %d", l.outcomes[name]);
  OUTCOMES(X)
#undef X
  cr_assert(l.outcomes[WRONG] == 0 && l.outcomes[ANSWERED] >= 48);
  cr_assert(metric(l.s, "sequences_running") == 0 && metric(l.s, "sequences_waiting") == 0);
  if (warm) cr_assert_leq(resident_bytes(l.s), warm + ALLOWED_GROWTH);
  stop_server(l.s);
}

Test(load, briefly) { run_load(1, 600); }

Test(load, ten_thousand_requests_leave_memory_flat) {
  if (!testing_fully()) cr_skip_test("only with --full");
  run_load(ROUNDS, 10000 / ROUNDS);
}
