// What every route does: fail in OpenAI's way, write JSON, and wait for its job.
#include "server/exchange.h"

#include "base/numbers.h"
#include "base/utf8.h"

#include <string.h>

enum { CLIENT_LEFT = 499 }; // as nginx logs it

squall_status *sq_refuse(sq_exchange *x, const char *param, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  squall_status *status = sq_vfail(SQUALL_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  x->http_status = 400;
  x->param = param;
  return status;
}

squall_status *sq_blame_field(sq_exchange *x, const char *param, squall_status *status) {
  const squall_code code = squall_status_code(status);
  const bool is_requests = code == SQUALL_INVALID_ARGUMENT || code == SQUALL_UNSUPPORTED || code == SQUALL_BAD_FILE ||
                           code == SQUALL_NOT_FOUND || code == SQUALL_CONTEXT_FULL;
  if (!is_requests) return status;
  x->param = param;
  return sq_with_http_status(x, 400, code == SQUALL_CONTEXT_FULL ? "context_length_exceeded" : NULL, status);
}

squall_status *sq_with_http_status(sq_exchange *x, unsigned http_status, const char *code, squall_status *status) {
  x->http_status = http_status;
  x->error_code = code;
  return status;
}

json_t *sq_error_json(sq_exchange *x, squall_status *status) {
  const squall_code code = squall_status_code(status);
  if (!x->http_status) x->http_status = code == SQ_BUSY ? 429 : code == SQ_UNAVAILABLE ? 503 : 500;
  if (code == SQ_BUSY) x->error_code = "rate_limit_exceeded";
  const char *type = code == SQ_BUSY        ? "rate_limit_error"
                     : x->http_status < 500 ? "invalid_request_error"
                                            : "server_error";
  const char *message = squall_status_message(status);
  json_t *error = json_pack("{s{so ss ss? ss?}}", "error", "message", sq_json_mended(message, strlen(message)), "type",
                            type, "param", x->param, "code", x->error_code);
  squall_status_free(status);
  return error;
}

static int append_output(const char *data, size_t size, void *output) {
  sq_text_append(output, data, size);
  return 0;
}

// Nine digits bring a float back as it was.
void sq_send_json(sq_exchange *x, json_t *value) {
  if (json_dump_callback(value, append_output, &x->output, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9)) !=
      0)
    x->output.failed = true;
  json_decref(value);
}

json_t *sq_json_mended(const char *data, size_t size) {
  sq_text text = {0};
  sq_utf8_mend(&text, (sq_span){data, size}, true);
  json_t *string = json_stringn(text.size ? text.data : "", text.size);
  sq_text_free(&text);
  return string;
}

json_t *sq_json_bytes(const char *data, size_t size) {
  json_t *numbers = json_array();
  for (size_t i = 0; i < size; i++) json_array_append_new(numbers, json_integer((uint8_t)data[i]));
  return numbers;
}

void sq_make_id(uint64_t *random, char *id, size_t size) {
  static const char letters[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  for (size_t i = 0; i + 1 < size; i++) id[i] = letters[sq_random_bits(random) % (sizeof letters - 1)];
  id[size - 1] = '\0';
}

squall_status *sq_exchange_open_job(sq_exchange *x) {
  x->has_job = true;
  return sq_job_open(&x->job);
}

squall_status *sq_exchange_submit(sq_exchange *x) {
  SQ_TRY(sq_scheduler_submit(x->service->scheduler, &x->job));
  x->job_is_out = true;
  return NULL;
}

static bool wait_for_job(sq_exchange *x, int socket) {
  const bool present = sq_job_wait(&x->job, socket);
  x->job_is_out = !sq_job_collect(&x->job, &x->mail);
  return present;
}

bool sq_exchange_wait(sq_exchange *x) { return wait_for_job(x, x->socket); }

squall_status *sq_exchange_finish(sq_exchange *x) {
  while (x->job_is_out)
    if (!sq_exchange_wait(x))
      return sq_with_http_status(x, CLIENT_LEFT, NULL, sq_fail(SQUALL_IO_ERROR, "the client closed the connection"));
  squall_status *status = x->job.status;
  x->job.status = NULL;
  return status;
}

void sq_exchange_close(sq_exchange *x) {
  x->job.cancelled = true;
  while (x->job_is_out) wait_for_job(x, -1);
  if (x->has_job) sq_job_close(&x->job);
  if (x->release) x->release(x->state);
  json_decref(x->body);
  sq_text_free(&x->mail);
  sq_text_free(&x->output);
  sq_arena_free(&x->arena);
}
