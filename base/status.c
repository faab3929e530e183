// Statuses and warnings.
#define SQ_DEFINES_STATUSES
#include "base/status.h"

#include "base/plain.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct squall_status {
  squall_code code;
  char *message;
};

static const squall_status out_of_memory = {SQUALL_OUT_OF_MEMORY, "out of memory"};

squall_status *sq_out_of_memory(void) { return (squall_status *)&out_of_memory; }

squall_status *sq_vfail(squall_code code, const char *format, va_list arguments) {
  squall_status *status = malloc(sizeof *status);
  if (!status || sq_plain_format(&status->message, format, arguments) < 0) {
    free(status);
    return sq_out_of_memory();
  }
  status->code = code;
  return status;
}

squall_status *sq_fail(squall_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  squall_status *status = sq_vfail(code, format, arguments);
  va_end(arguments);
  return status;
}

static squall_status *join(squall_code code, const char *format, va_list arguments, const char *cause) {
  squall_status *context = sq_vfail(code, format, arguments);
  squall_status *joined = sq_fail(code, "%s: %s", context->message, cause);
  squall_status_free(context);
  return joined;
}

squall_status *sq_fail_errno(const char *format, ...) {
  const int error = errno;
  const squall_code code = error == ENOENT   ? SQUALL_NOT_FOUND
                           : error == ENOMEM ? SQUALL_OUT_OF_MEMORY
                                             : SQUALL_IO_ERROR;
  char buffer[128];
  va_list arguments;
  va_start(arguments, format);
  squall_status *status = join(code, format, arguments, strerror_r(error, buffer, sizeof buffer));
  va_end(arguments);
  return status;
}

squall_status *sq_annotate(squall_status *status, const char *format, ...) {
  if (!status) return NULL;
  va_list arguments;
  va_start(arguments, format);
  squall_status *annotated = join(status->code, format, arguments, status->message);
  va_end(arguments);
  squall_status_free(status);
  return annotated;
}

squall_status *sq_recode(squall_status *status, squall_code from, squall_code to) {
  if (status && status != &out_of_memory && status->code == from) status->code = to;
  return status;
}

void sq_warn(const sq_warner *warner, const char *format, ...) {
  if (!warner->function) return;
  va_list arguments;
  va_start(arguments, format);
  squall_status *text = sq_vfail(SQUALL_OK, format, arguments);
  va_end(arguments);
  warner->function(warner->user, text->message);
  squall_status_free(text);
}

squall_code squall_status_code(const squall_status *status) { return status ? status->code : SQUALL_OK; }

const char *squall_status_message(const squall_status *status) { return status ? status->message : "success"; }

void squall_status_free(squall_status *status) {
  if (!status || status == &out_of_memory) return;
  free(status->message);
  free(status);
}
