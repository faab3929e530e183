// Starts `squall serve` on loopback, and calls it as a client would. All results live until the test ends.
#ifndef SQ_TESTS_SERVER_CLIENT_H
#define SQ_TESTS_SERVER_CLIENT_H

#include "base/text.h"
#include "tests/support/program.h"

#include <sys/types.h>

#define CHAT "/v1/chat/completions"
#define COMPLETIONS "/v1/completions"
#define HELLO "'messages': [{'role': 'user', 'content': 'Hello'}]"
// Minutes of work, for a server of served_model().
#define ENDLESS "'prompt': 'a', 'n': 128, 'max_tokens': -1, 'ignore_eos': true"

// The token of a byte in a synthetic vocabulary.
#define BYTE_TOKEN(byte) (3 + (byte))

typedef struct {
  pid_t pid;
  int port;
  const char *log; // the path of its stdout and stderr
} server;

// A tiny qwen2 model with random weights and a long context.
const char *served_model(void);

// Starts a program, and waits until it prints its port after `announcement`. It is killed when the test ends.
server start_listening(const char *const *words, const char *announcement);
// The program is SQUALL_TEST_SERVER if that is set, as for a build with a sanitizer.
server start_server(const char *const *arguments);
#define SERVE_MODEL(...) start_server((const char *const[]){__VA_ARGS__, NULL})
#define SERVE(...) SERVE_MODEL(served_model(), __VA_ARGS__)
// Waits for its end, and gives its exit status and its log.
program_result await_exit(server s);
// With SIGTERM. It must exit with 0, which it does not after a sanitizer's report.
void stop_server(server s);

typedef struct {
  const char *method; // by default POST if there is a body, and otherwise GET
  const char *header; // a further one
  const char *body;
  bool chunked;
} request_options;

typedef struct {
  long status; // 0 if there was no whole response
  sq_text headers, body;
  json_t *json; // the body; for a stream, an array of its events with null for [DONE]
} response;

// These assert nothing, so any thread may call them.
response send_request(server s, const char *path, request_options options);
void free_response(response *r);
// Connects, and writes a POST but for its last `withheld` bytes. Gives the socket, or -1.
int open_post(server s, const char *path, const char *body, size_t withheld);
// Formats JSON in which ' stands for ". Free the result.
char *json_text(const char *format, ...) SQ_PRINTF(1);
// Follows a path such as "choices.0.text". NULL if nothing is there.
json_t *at(const json_t *value, const char *path);
// Appends the string at `path` in each of a stream's events.
void join_events(const json_t *events, const char *path, sq_text *text);

#define REQUEST(s, path, ...) send_request(s, path, (request_options){__VA_ARGS__})
#define GET(s, path) REQUEST(s, path, .method = "GET")
#define POST(s, path, ...) REQUEST(s, path, .body = json_text(__VA_ARGS__))
// The JSON of a response whose status must be 200.
json_t *accepted(response r);
#define ASK(...) accepted(POST(__VA_ARGS__))
// The response must be an error in OpenAI's shape. `param` may be NULL.
void assert_error(response r, long status, const char *param, const char *words);

// The value must be there.
const char *text_at(const json_t *value, const char *path);
double number_at(const json_t *value, const char *path);
const char *joined(const json_t *events, const char *path);

// Reads from a socket until it has seen `words`, or with NULL, until its end.
const char *read_until(int socket, const char *words);
double metric(server s, const char *name);
void await_metric(server s, const char *name, double value);

#endif
