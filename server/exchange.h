// One request and its response, as a route sees them. Each connection has a thread, so a route may wait.
#ifndef SQ_SERVER_EXCHANGE_H
#define SQ_SERVER_EXCHANGE_H

#include "base/arena.h"
#include "server/scheduler.h"
#include "server/tools/style.h"

#include <jansson.h>

// What all requests share.
typedef struct {
  sq_server_options options;
  bool loopback;
  sq_metrics metrics;
  sq_scheduler *scheduler;
  sq_chat_style style; // of the template, if there is one
  atomic_bool draining;
  int64_t started; // Unix time
} sq_service;

typedef struct sq_exchange sq_exchange;

struct sq_exchange {
  sq_service *service;
  int socket;
  sq_arena arena;
  json_t *body; // of a POST: an object

  // A route fills `output`. To stream, it also sets `more`, which waits for further output, and fails on a disconnect.
  const char *content_type; // by default JSON
  sq_text output;
  bool (*more)(sq_exchange *x, bool *last);

  // The route's own, and what frees it.
  void *state;
  void (*release)(void *state);

  // What an error adds to its status. By default the HTTP status follows from the code.
  unsigned http_status;
  const char *param, *error_code;

  sq_job job;
  bool has_job, job_is_out;
  sq_text mail;
  size_t prompt_tokens, answer_tokens; // for the log
};

// Fails with 400, for the field `param`, which may be NULL.
__attribute__((returns_nonnull)) squall_status *sq_refuse(sq_exchange *x, const char *param, const char *format, ...)
    SQ_PRINTF(3);
// Puts a failure of the library down to a field of the request, unless it is the machine's. Success passes through.
squall_status *sq_blame_field(sq_exchange *x, const char *param, squall_status *status);
// Gives a failure this HTTP status, and this code of OpenAI's.
squall_status *sq_with_http_status(sq_exchange *x, unsigned http_status, const char *code, squall_status *status);
// Frees the status, and gives it in OpenAI's shape. Sets `http_status`.
json_t *sq_error_json(sq_exchange *x, squall_status *status);

// Appends `value` to the output, and releases it.
void sq_send_json(sq_exchange *x, json_t *value);
// A JSON string, with U+FFFD for bytes that are not UTF-8.
json_t *sq_json_mended(const char *data, size_t size);
// The bytes as an array of numbers.
json_t *sq_json_bytes(const char *data, size_t size);
// Fills `id` with letters and digits, and a NUL, from `size` - 1 random numbers.
void sq_make_id(uint64_t *random, char *id, size_t size);

// Opens `job`, which the route then fills and submits.
squall_status *sq_exchange_open_job(sq_exchange *x);
squall_status *sq_exchange_submit(sq_exchange *x);
// Waits for the job, and puts its new pieces in `mail`. `job_is_out` turns false when it is done. False if the client
// has left.
bool sq_exchange_wait(sq_exchange *x);
// Waits until the job is done, and takes its failure.
squall_status *sq_exchange_finish(sq_exchange *x);
// Cancels the job, waits until the engine has let go of it, and frees all that the exchange holds.
void sq_exchange_close(sq_exchange *x);

#endif
