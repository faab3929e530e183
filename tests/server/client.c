// libcurl for a client that behaves, and a bare socket for one that does not.
#include "tests/server/client.h"

#include "base/numbers.h"
#include "tests/support/tiny.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 300, PAUSE_MICROSECONDS = 5000 }; // patience turns a hang into a failure

// ---- Processes

const char *served_model(void) {
  static const char *path;
  if (!path) path = tiny_file("qwen2", "f32", "context_length=16384");
  return path;
}

server start_listening(const char *const *words, const char *announcement) {
  static int count;
  isolate_program();
  curl_global_init(CURL_GLOBAL_NOTHING);
  server s = {.log = scratch_file(json_text("server-%d.log", count++), "", 0)};
  s.pid = fork();
  cr_assert(s.pid >= 0);
  if (s.pid == 0) {
    const int log = open(s.log, O_WRONLY | O_CLOEXEC);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execvp(words[0], (char *const *)words);
    _exit(127);
  }
  for (const double start = sq_seconds();; usleep(PAUSE_MICROSECONDS)) {
    const char *log = contents_of(s.log, NULL), *found = strstr(log, announcement);
    if (found && strchr(found, '\n')) {
      s.port = (int)strtol(found + strlen(announcement), NULL, 10);
      return s;
    }
    cr_assert(waitpid(s.pid, NULL, WNOHANG) == 0 && sq_seconds() - start < PATIENCE_SECONDS, "no server: %s", log);
  }
}

server start_server(const char *const *arguments) {
  const char *program = getenv("SQUALL_TEST_SERVER");
  const char *words[40] = {program ? program : SQUALL_PROGRAM, "serve", "--port", "0", "-t", "1"};
  size_t count = 6;
  bool has_device = false;
  for (; *arguments; words[count++] = *arguments++) has_device |= strcmp(*arguments, "--device") == 0;
  if (!has_device) words[count] = "--device", words[count + 1] = "cpu";
  return start_listening(words, " at http://127.0.0.1:");
}

program_result await_exit(server s) {
  int status;
  cr_assert(waitpid(s.pid, &status, 0) == s.pid);
  return (program_result){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), "",
                          contents_of(s.log, NULL)};
}

void stop_server(server s) {
  kill(s.pid, SIGTERM);
  assert_exits(await_exit(s), 0, "");
}

// ---- Requests

static size_t receive(char *data, size_t size, size_t count, void *text) {
  sq_text_append(text, data, size * count);
  return size * count;
}

static json_t *parse_events(const char *text) {
  json_t *events = json_array();
  for (const char *end; (end = strstr(text, "\n\n")) && strncmp(text, "data: ", 6) == 0; text = end + 2)
    json_array_append_new(events, strncmp(text, "data: [DONE]\n", 13) == 0
                                      ? json_null()
                                      : json_loadb(text + 6, (size_t)(end - text) - 6, JSON_ALLOW_NUL, NULL));
  if (!*text) return events;
  json_decref(events);
  return NULL;
}

response send_request(server s, const char *path, request_options options) {
  response r = {0};
  char *url = json_text("http://127.0.0.1:%d%s", s.port, path);
  struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
  if (options.header) headers = curl_slist_append(headers, options.header);
  if (options.chunked) headers = curl_slist_append(headers, "Transfer-Encoding: chunked");
  CURL *curl = curl_easy_init();
  curl_easy_setopt(curl, CURLOPT_URL, url);
  curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)PATIENCE_SECONDS);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, options.method);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  if (options.body) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, options.body);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &r.body);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &r.headers);
  if (curl_easy_perform(curl) == CURLE_OK) curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &r.status);
  curl_easy_cleanup(curl);
  curl_slist_free_all(headers);
  free(url);
  sq_text_format(&r.headers, "%s", "");
  sq_text_format(&r.body, "%s", "");
  r.json = strstr(r.headers.data, "text/event-stream") ? parse_events(r.body.data)
                                                       : json_loads(r.body.data, JSON_ALLOW_NUL, NULL);
  return r;
}

void free_response(response *r) {
  sq_text_free(&r->headers);
  sq_text_free(&r->body);
  json_decref(r->json);
}

// The small buffer lets a reader that stalls hold the server's writes up soon.
int open_post(server s, const char *path, const char *body, size_t withheld) {
  const struct sockaddr_in address = {AF_INET, htons((uint16_t)s.port), {htonl(INADDR_LOOPBACK)}};
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  setsockopt(connection, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int));
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS}, sizeof(struct timeval));
  sq_text text = {0};
  sq_text_format(&text, "POST %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s",
                 path, strlen(body), body);
  const size_t size = text.size - withheld;
  const bool sent = connect(connection, (const struct sockaddr *)&address, sizeof address) == 0 &&
                    send(connection, text.data, size, MSG_NOSIGNAL) == (ssize_t)size;
  sq_text_free(&text);
  if (!sent) close(connection);
  return sent ? connection : -1;
}

const char *read_until(int socket, const char *words) {
  sq_text text = {0};
  sq_text_format(&text, "%s", "");
  char block[4096];
  while (!words || !strstr(text.data, words)) {
    const ssize_t size = read(socket, block, sizeof block);
    if (size == 0 && !words) break;
    cr_assert(size > 0, "the connection broke off after: %.2000s", text.data);
    sq_text_append(&text, block, (size_t)size);
  }
  return text.data;
}

// ---- JSON

char *json_text(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&text, format, arguments) < 0) abort();
  va_end(arguments);
  for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
  return text;
}

json_t *at(const json_t *value, const char *path) {
  for (size_t size;; path += size + 1) {
    size = strcspn(path, ".");
    json_t *inner =
        json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10)) : json_object_getn(value, path, size);
    if (!path[size]) return inner;
    value = inner;
  }
}

void join_events(const json_t *events, const char *path, sq_text *text) {
  sq_text_format(text, "%s", "");
  for (size_t i = 0; i < json_array_size(events); i++) {
    const json_t *part = at(json_array_get(events, i), path);
    sq_text_append(text, json_string_value(part), json_string_length(part));
  }
}

json_t *accepted(response r) {
  cr_assert(r.status == 200 && r.json, "status %ld: %s", r.status, r.body.data);
  return r.json;
}

void assert_error(response r, long status, const char *param, const char *words) {
  cr_assert(r.status == status, "wanted %ld and \"%s\", got %ld: %s", status, words, r.status, r.body.data);
  assert_holds(text_at(r.json, "error.message"), words);
  cr_assert(*text_at(r.json, "error.type") && at(r.json, "error.code"));
  cr_assert(param ? strcmp(text_at(r.json, "error.param"), param) == 0 : json_is_null(at(r.json, "error.param")),
            "wanted the field %s: %s", param ? param : "null", r.body.data);
}

const char *text_at(const json_t *value, const char *path) {
  cr_assert(json_is_string(at(value, path)), "no string %s in %s", path, json_dumps(value, 0));
  return json_string_value(at(value, path));
}

double number_at(const json_t *value, const char *path) {
  cr_assert(json_is_number(at(value, path)), "no number %s in %s", path, json_dumps(value, 0));
  return json_number_value(at(value, path));
}

const char *joined(const json_t *events, const char *path) {
  sq_text text = {0};
  join_events(events, path, &text);
  return text.data;
}

// ---- Metrics

double metric(server s, const char *name) {
  response r = GET(s, "/metrics");
  char line[100];
  snprintf(line, sizeof line, "\nsquall_%s ", name);
  const char *found = strstr(r.body.data, line);
  cr_assert(found, "no %s in: %s", name, r.body.data);
  const double value = strtod(found + strlen(line), NULL);
  free_response(&r);
  return value;
}

void await_metric(server s, const char *name, double value) {
  for (const double start = sq_seconds(); metric(s, name) != value; usleep(PAUSE_MICROSECONDS))
    cr_assert(sq_seconds() - start < PATIENCE_SECONDS, "%s stays at %g, and not %g", name, metric(s, name), value);
}
