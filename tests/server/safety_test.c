// Keys, origins, hosts, limits, logs, a lost device, and the end of the server.
#include "tests/server/client.h"
#include "tests/support/layer.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define SMALL "-c", "256"
#define BRIEF "{'prompt': 'a', 'max_tokens': 2}"

static response with_header(server s, const char *path, const char *header) {
  return REQUEST(s, path, .header = header);
}

Test(safety, a_key_guards_all_but_health_and_the_page) {
  static const char keys[] = "second\r\n\n  third \n";
  const server s = SERVE(SMALL, "--api-key", "first", "--api-key-file", scratch_file("keys", keys, strlen(keys)));
  static const char *const guarded[] = {CHAT,        COMPLETIONS,   "/v1/embeddings", "/v1/rerank", "/v1/models",
                                        "/tokenize", "/detokenize", "/metrics",       "/models/x",  "/nothing"};
  for (size_t i = 0; i < SQ_COUNT(guarded); i++) {
    assert_error(GET(s, guarded[i]), 401, NULL, "send the API key");
    assert_error(POST(s, guarded[i], BRIEF), 401, NULL, "send the API key");
  }
  static const char *const right[] = {"first", "second", "third"}, *const wrong[] = {"firs", "first1", "*****"};
  for (size_t i = 0; i < SQ_COUNT(right); i++) {
    accepted(with_header(s, "/v1/models", json_text("Authorization: Bearer %s", right[i])));
    assert_error(with_header(s, "/v1/models", json_text("Authorization: Bearer %s", wrong[i])), 401, NULL, "is wrong");
  }
  cr_assert(GET(s, "/health").status == 200 && GET(s, "/").status == 200);
}

Test(safety, the_key_may_come_from_the_environment_but_never_be_empty) {
  isolate_program();
  setenv("SQUALL_API_KEY", "secret", true);
  const server s = SERVE(SMALL);
  cr_assert_eq(GET(s, "/v1/models").status, 401);
  accepted(with_header(s, "/v1/models", "Authorization: bearer secret"));
  assert_exits(SQUALL("serve", served_model(), "--port", "0", "--api-key", ""), 2, "--api-key holds no key");
}

Test(safety, pages_of_other_origins_are_refused_unless_allowed) {
  const server s = SERVE(SMALL, "--allow-origin", "https://app.example");
  const response foreign = REQUEST(s, COMPLETIONS, .header = "Origin: https://other.example", .body = json_text(BRIEF));
  assert_error(foreign, 403, NULL, "--allow-origin");
  assert_lacks(foreign.headers.data, "Access-Control");
  cr_assert_eq(with_header(s, "/v1/models", "Origin: null").status, 403);
  cr_assert_eq(with_header(s, "/v1/models", "Origin: http://127.0.0.1:1").status, 403);
  accepted(with_header(s, "/v1/models", json_text("Origin: http://127.0.0.1:%d", s.port)));
  const response asked = REQUEST(s, CHAT, .method = "OPTIONS", .header = "Origin: https://app.example");
  cr_assert_eq(asked.status, 204);
  assert_holds(asked.headers.data, "Access-Control-Allow-Origin: https://app.example\r\n");
}

Test(safety, on_loopback_a_foreign_host_is_refused) {
  const server s = SERVE(SMALL, "--allow-host", "box.example");
  static const char *const own[] = {"localhost:80", "[::1]:80", "127.0.0.1", "BOX.example:80"};
  static const char *const foreign[] = {"other.example", "localhost.example", "127.0.0.1.example:80", "[::2]"};
  for (size_t i = 0; i < SQ_COUNT(own); i++) {
    accepted(with_header(s, "/health", json_text("Host: %s", own[i])));
    assert_error(with_header(s, "/health", json_text("Host: %s", foreign[i])), 403, NULL, "--allow-host");
  }
  assert_lacks(contents_of(s.log, NULL), "warning");
}

// In a network namespace of its own, which nothing else can reach.
Test(safety, a_wider_bind_without_a_key_is_warned_of) {
  if (run_program((program_options){0}, (const char *const[]){"unshare", "-rn", "true", NULL}).status != 0)
    cr_skip_test("cannot make a network namespace");
  for (int keyed = 0; keyed < 2; keyed++) {
    const server s = start_listening((const char *const[]){"unshare", "-rn", SQUALL_PROGRAM, "serve", served_model(),
                                                           SMALL, "--device", "cpu", "--host", "0.0.0.0",
                                                           keyed ? "--api-key" : NULL, "key", NULL},
                                     "at http://0.0.0.0:");
    cr_assert(s.port == 8080 && keyed == !strstr(contents_of(s.log, NULL), "warning: http://0.0.0.0:8080 has no key"));
    stop_server(s);
  }
}

Test(safety, a_port_in_use_is_named) {
  const server s = SERVE(SMALL);
  assert_exits(SQUALL("serve", served_model(), "--port", json_text("%d", s.port)), 1, "already in use");
}

Test(safety, a_body_has_limits_of_size_and_depth) {
  const server s = SERVE(SMALL, "--max-body", "1K");
  for (int chunked = 0; chunked < 2; chunked++)
    for (int size = 1025; size < 4 << 20; size *= 45)
      assert_error(REQUEST(s, "/tokenize", .body = json_text("{'content': '%0*d'}", size - 15, 0), .chunked = chunked),
                   413, NULL, "larger than 1024 bytes");
  ASK(s, "/tokenize", "{'content': '%0*d'}", 1024 - 15, 0);
  char opening[65] = "", closing[65] = "";
  memset(opening, '[', 64);
  memset(closing, ']', 64);
  assert_error(POST(s, "/tokenize", "{'content': '', 'x': %s%s}", opening, closing), 400, NULL, "more than 64 deep");
  ASK(s, "/tokenize", "{'content': '\\'%s', 'x': %s%s}", opening, opening + 1, closing + 1);
}

Test(safety, an_idle_client_is_dropped_but_not_one_that_waits_for_its_turn) {
  const server s = SERVE("-np", "1", "--timeout", "1");
  const int busy = open_post(s, COMPLETIONS, json_text("{" ENDLESS "}"), 0);
  await_metric(s, "requests_active", 1);
  const int unstreamed = open_post(s, COMPLETIONS, json_text(BRIEF), 0);
  const int streamed = open_post(s, COMPLETIONS, json_text("{'prompt': 'a', 'stream': true}"), 0);
  await_metric(s, "requests_active", 3);
  cr_assert_str_empty(read_until(open_post(s, COMPLETIONS, json_text(BRIEF), 5), NULL));
  close(busy);
  assert_holds(read_until(unstreamed, NULL), "finish_reason");
  assert_holds(read_until(streamed, NULL), "[DONE]");
}

Test(safety, prompts_are_logged_only_on_request) {
  for (int logs = 0; logs < 2; logs++) {
    const server s = SERVE(SMALL, logs ? "--log-prompts" : "-v");
    ASK(s, COMPLETIONS, "{'prompt': 'confidential'}");
    stop_server(s);
    const char *log = contents_of(s.log, NULL);
    assert_holds(log, COMPLETIONS);
    cr_assert_eq(strstr(log, "confidential") != NULL, logs, "%s", log);
  }
}

Test(safety, sigterm_finishes_the_answers_in_flight_and_takes_no_more) {
  const server s = SERVE("-np", "1", "--drain", "300");
  const int busy = open_post(s, COMPLETIONS, json_text("{" ENDLESS "}"), 0);
  await_metric(s, "requests_active", 1);
  const int waiting = open_post(s, COMPLETIONS, json_text(BRIEF), 0);
  await_metric(s, "requests_active", 2);
  kill(s.pid, SIGTERM);
  while (GET(s, "/health").status == 200) continue;
  cr_assert_str_eq(text_at(GET(s, "/health").json, "status"), "draining");
  assert_error(POST(s, COMPLETIONS, BRIEF), 503, NULL, "shutting down");
  close(busy);
  assert_holds(read_until(waiting, NULL), "finish_reason");
  assert_exits(await_exit(s), 0, "finishing 2 requests");
}

Test(safety, answers_that_outlast_the_drain_are_told_so) {
  const server s = SERVE("--drain", "0");
  const int busy = open_post(s, COMPLETIONS, json_text("{" ENDLESS "}"), 0);
  await_metric(s, "requests_active", 1);
  stop_server(s);
  assert_holds(read_until(busy, "shutting down"), "HTTP/1.1 503");
}

Test(safety, a_lost_device_fails_the_requests_in_flight_and_health_says_so) {
  layer_enable();
  setenv("SQUALL_LAYER_FAIL", "clEnqueueNDRangeKernel:3000+:-5", true);
  const server s = SERVE("--device", "opencl", "--specialize", "off", "-c", "1024");
  accepted(GET(s, "/health"));
  const json_t *events = ASK(s, COMPLETIONS, "{" ENDLESS ", 'stream': true}");
  cr_assert(at(events, "0.choices"));
  cr_assert_str_eq(text_at(json_array_get(events, json_array_size(events) - 1), "error.type"), "server_error");
  const response health = GET(s, "/health");
  cr_assert(health.status == 503 && strcmp(text_at(health.json, "status"), "device lost") == 0);
  assert_error(POST(s, COMPLETIONS, BRIEF), 503, NULL, "the device is lost");
  kill(s.pid, SIGTERM);
  assert_exits(await_exit(s), 1, "the device is lost");
}
