// The server's life, and HTTP through libmicrohttpd: reading a request, guarding it, and sending what its route makes.
//
// Each connection has a thread, which sleeps in poll() while its job runs. Unlike a suspended connection, it then sees
// at once that its client has left.
#include "base/numbers.h"
#include "server/fields.h"
#include "server/guards.h"
#include "server/routes.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
  SPARE_CONNECTIONS = 512, // beyond the requests that the scheduler takes
  HEADER_BYTES = 64 << 10, // the memory of a connection, which its headers must fit
  BLOCK_BYTES = 16 << 10,
  MOST_DISCARDED = 64 << 20, // of a refused body
};

struct sq_server {
  sq_service service;
  struct MHD_Daemon *daemon;
  atomic_size_t answering;
};

typedef struct {
  sq_exchange x;
  sq_server *server;
  struct MHD_Connection *connection;
  const sq_route *route; // NULL if there is none
  bool is_preflight, is_answering;
  squall_status *refusal; // while the body is read to its end
  sq_text body;
  size_t received, sent;
  bool sent_last;
  double arrived;
} request;

static const char *header(const request *r, const char *name) {
  return MHD_lookup_connection_value(r->connection, MHD_HEADER_KIND, name);
}

// Time that the server takes is not the client's idleness. Starting the clock again sets it to zero.
static void run_idle_clock(const request *r, bool runs) {
  const unsigned seconds = runs ? (unsigned)r->x.service->options.idle_seconds : 0;
  MHD_set_connection_option(r->connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}

static SQ_PRINTF(2) void log_line(const sq_service *service, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  squall_status *line = sq_vfail(SQUALL_OK, format, arguments);
  va_end(arguments);
  service->options.log(squall_status_message(line));
  squall_status_free(line);
}

// ---- Responses

static ssize_t read_stream(void *user, uint64_t position, char *block, size_t room) {
  (void)position;
  request *r = user;
  sq_text *output = &r->x.output;
  while (r->sent == output->size) {
    if (r->sent_last) return MHD_CONTENT_READER_END_OF_STREAM;
    r->sent = output->size = 0;
    run_idle_clock(r, false);
    const bool present = r->x.more(&r->x, &r->sent_last);
    run_idle_clock(r, true);
    if (!present || output->failed) return MHD_CONTENT_READER_END_WITH_ERROR;
  }
  const size_t size = (size_t)sq_min((int64_t)room, (int64_t)(output->size - r->sent));
  memcpy(block, output->data + r->sent, size);
  r->sent += size;
  return (ssize_t)size;
}

static void add_headers(const request *r, struct MHD_Response *response) {
  const sq_exchange *x = &r->x;
  const char *origin = header(r, "Origin");
  const bool shared = sq_origin_is_listed(&x->service->options, origin), preflight = shared && r->is_preflight;
  const char *const headers[][2] = {
      {"Content-Type", x->content_type ? x->content_type : "application/json"},
      {"Cache-Control", "no-store"},
      {"X-Content-Type-Options", "nosniff"},
      {"X-Frame-Options", "DENY"},
      {"X-Accel-Buffering", x->more ? "no" : NULL},
      {"Retry-After", x->http_status == MHD_HTTP_TOO_MANY_REQUESTS ? "1" : NULL},
      {"WWW-Authenticate", x->http_status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
      {"Allow", x->http_status == MHD_HTTP_METHOD_NOT_ALLOWED ? r->route->method : NULL},
      {"Access-Control-Allow-Origin", shared ? origin : NULL},
      {"Access-Control-Expose-Headers", shared ? "Retry-After" : NULL},
      {"Access-Control-Allow-Methods", preflight ? "GET, POST" : NULL},
      {"Access-Control-Allow-Headers", preflight ? header(r, "Access-Control-Request-Headers") : NULL},
      {"Access-Control-Max-Age", preflight ? "600" : NULL},
  };
  for (size_t i = 0; i < SQ_COUNT(headers); i++)
    if (headers[i][1]) MHD_add_response_header(response, headers[i][0], headers[i][1]);
}

static enum MHD_Result respond(request *r, squall_status *status) {
  sq_exchange *x = &r->x;
  if (!status) status = sq_text_status(&x->output);
  if (status) {
    sq_text_free(&x->output);
    x->content_type = NULL;
    x->more = NULL;
    sq_send_json(x, sq_error_json(x, status));
  }
  if (!x->http_status) x->http_status = MHD_HTTP_OK;
  x->service->metrics.responses[x->http_status]++;
  struct MHD_Response *response =
      x->more ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream, r, NULL)
              : MHD_create_response_from_buffer(x->output.size, x->output.data, MHD_RESPMEM_PERSISTENT);
  if (!response) return MHD_NO;
  add_headers(r, response);
  const enum MHD_Result result = MHD_queue_response(r->connection, x->http_status, response);
  MHD_destroy_response(response);
  return result;
}

// ---- Requests

static squall_status *too_large(request *r) {
  return sq_with_http_status(&r->x, 413, "request_too_large",
                             sq_fail(SQUALL_INVALID_ARGUMENT, "the body is larger than %zu bytes; --max-body sets that",
                                     r->x.service->options.max_body));
}

static size_t declared_size(const request *r) {
  const char *length = header(r, "Content-Length");
  return length ? strtoull(length, NULL, 10) : 0;
}

static squall_status *check_head(request *r, const char *method, const char *path) {
  sq_exchange *x = &r->x;
  SQ_TRY(sq_guard_host(x, header(r, "Host")));
  SQ_TRY(sq_guard_origin(x, header(r, "Origin"), header(r, "Host")));
  // A browser never sends the key when it asks what is allowed.
  r->is_preflight = strcmp(method, "OPTIONS") == 0;
  if (r->is_preflight) return NULL;
  if (!r->route || !r->route->is_public) SQ_TRY(sq_guard_key(x, header(r, "Authorization")));
  if (!r->route)
    return sq_with_http_status(x, 404, "unknown_url", sq_fail(SQUALL_NOT_FOUND, "there is no route %.100s", path));
  if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, r->route->method) != 0)
    return sq_with_http_status(x, 405, NULL,
                               sq_fail(SQUALL_INVALID_ARGUMENT, "%s takes %s", r->route->path, r->route->method));
  return declared_size(r) > x->service->options.max_body ? too_large(r) : NULL;
}

static enum MHD_Result refuse_now(request *r) {
  squall_status *refusal = r->refusal;
  r->refusal = NULL;
  return respond(r, refusal);
}

// A client that is still sending would lose an early response to the reset of its connection. So a refused body is
// read and dropped, unless it is huge, or the client waits to be asked for it.
static enum MHD_Result begin(sq_server *server, struct MHD_Connection *connection, const char *method, const char *path,
                             void **slot) {
  request *r = *slot = calloc(1, sizeof *r);
  if (!r) return MHD_NO;
  const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  *r = (request){{&server->service, socket}, server, connection, sq_find_route(path), .arrived = sq_seconds()};
  r->refusal = check_head(r, method, path);
  return r->refusal && (header(r, "Expect") || declared_size(r) > MOST_DISCARDED) ? refuse_now(r) : MHD_YES;
}

// libmicrohttpd cannot respond in the middle of a body, so one that goes on too far or too long loses its connection.
static enum MHD_Result take_body(request *r, const char *data, size_t size) {
  const sq_server_options *o = &r->x.service->options;
  r->received += size;
  if (r->received > o->max_body && !r->refusal) r->refusal = too_large(r);
  if (!r->refusal) sq_text_append(&r->body, data, size);
  const bool endless = r->received > o->max_body + MOST_DISCARDED || sq_seconds() - r->arrived > 4.0 * o->idle_seconds;
  return endless ? MHD_NO : MHD_YES;
}

static squall_status *run_route(request *r) {
  sq_exchange *x = &r->x;
  if (r->is_preflight) {
    x->http_status = MHD_HTTP_NO_CONTENT;
    return NULL;
  }
  if (strcmp(r->route->method, "POST") != 0) return r->route->answer(x);
  r->is_answering = true;
  r->server->answering++;
  if (x->service->draining) return sq_fail(SQ_UNAVAILABLE, "the server is shutting down");
  SQ_TRY(sq_text_status(&r->body));
  if (x->service->options.log_bodies && r->body.size) log_line(x->service, "%s %s", r->route->path, r->body.data);
  SQ_TRY(sq_parse_body(x, (sq_span){r->body.data, r->body.size}));
  sq_text_free(&r->body);
  return r->route->answer(x);
}

static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *data, size_t *size, void **slot) {
  (void)version;
  request *r = *slot;
  if (!r) return begin(server, connection, method, path, slot);
  const size_t given = *size;
  *size = 0;
  if (given) return take_body(r, data, given);
  if (r->refusal) return refuse_now(r);
  run_idle_clock(r, false);
  squall_status *status = run_route(r);
  run_idle_clock(r, true);
  return respond(r, status);
}

static void end(void *user, struct MHD_Connection *connection, void **slot, enum MHD_RequestTerminationCode reason) {
  (void)connection;
  sq_server *server = user;
  request *r = *slot;
  if (!r) return;
  *slot = NULL;
  if (server->service.options.log_requests)
    log_line(&server->service, "%s %u%s: %zu + %zu tokens, %.3f s", r->route ? r->route->path : "(no route)",
             r->x.http_status, reason == MHD_REQUEST_TERMINATED_COMPLETED_OK ? "" : " (broken off)", r->x.prompt_tokens,
             r->x.answer_tokens, sq_seconds() - r->arrived);
  sq_exchange_close(&r->x);
  squall_status_free(r->refusal);
  sq_text_free(&r->body);
  if (r->is_answering) server->answering--;
  free(r);
}

// ---- Starting and stopping

// A connection takes a socket, and its job a bell.
static unsigned count_connections(const sq_server_options *o) {
  const rlim_t reserved = 64, wanted = (rlim_t)o->parallel + (rlim_t)o->queue + SPARE_CONNECTIONS;
  struct rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return (unsigned)wanted;
  if (files.rlim_cur < 2 * wanted + reserved) {
    files.rlim_cur = files.rlim_max < 2 * wanted + reserved ? files.rlim_max : 2 * wanted + reserved;
    setrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur > reserved + 2 ? (unsigned)(files.rlim_cur - reserved) / 2 : 1;
  }
  return (unsigned)wanted;
}

static squall_status *start(sq_server *server, sq_listener *listener) {
  sq_service *service = &server->service;
  const sq_server_options *o = &service->options;
  json_object_seed(0); // before there are threads
  if (o->chat_template) service->style = sq_find_chat_style(o->chat_template);
  SQ_TRY(sq_scheduler_create(o, &service->metrics, &service->scheduler));
  if (listen(listener->socket, SOMAXCONN) != 0) return sq_fail_errno("cannot listen on %s", listener->url);
  // clang-format off
  server->daemon = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, server,
      MHD_OPTION_LISTEN_SOCKET, listener->socket,
      MHD_OPTION_NOTIFY_COMPLETED, end, server,
      MHD_OPTION_CONNECTION_LIMIT, count_connections(o),
      MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)o->idle_seconds,
      MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,
      MHD_OPTION_END);
  // clang-format on
  if (!server->daemon) return sq_fail_errno("cannot serve on %s", listener->url);
  listener->socket = -1;
  return NULL;
}

squall_status *sq_server_start(const sq_server_options *options, sq_listener *listener, sq_server **server) {
  if (!(*server = calloc(1, sizeof **server))) return sq_out_of_memory();
  sq_service *service = &(*server)->service;
  service->options = *options;
  service->loopback = listener->loopback;
  service->started = time(NULL);
  squall_status *status = start(*server, listener);
  if (!status) return NULL;
  squall_status_free(sq_server_stop(*server));
  *server = NULL;
  return status;
}

size_t sq_server_drain(sq_server *server) {
  server->service.draining = true;
  return server->answering;
}

squall_status *sq_server_stop(sq_server *server) {
  sq_service *service = &server->service;
  sq_scheduler_halt(service->scheduler);
  // Whoever is reading gets a moment to hear why the answer ends.
  for (int i = 0; i < 50 && sq_server_drain(server); i++) usleep(10000);
  if (server->daemon) MHD_stop_daemon(server->daemon);
  squall_status *status = service->scheduler ? sq_scheduler_health(service->scheduler) : NULL;
  sq_scheduler_free(service->scheduler);
  free(server);
  return status;
}
