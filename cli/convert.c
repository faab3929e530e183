// The convert command, and what --quant shares with it.
#include "cli/convert.h"

#include "cli/commands.h"

#include <signal.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t stopped_by;

static void stop(int number) { stopped_by = number; }

// A signal that the parent ignores stays ignored.
static void handle_stops(void (*handler)(int)) {
  for (size_t i = 0; i < SQ_COUNT(stop_signals); i++)
    if (signal(stop_signals[i], handler) == SIG_IGN) signal(stop_signals[i], SIG_IGN);
}

// A model that is in the cache makes no call, and so says nothing.
static bool report(void *user, uint64_t done, uint64_t total) {
  sq_conversion *conversion = user;
  if (!conversion->started) {
    handle_stops(stop);
    conversion->progress = sq_progress_start("converting", conversion->name, 0, total);
    conversion->started = true;
  }
  sq_progress_update(&conversion->progress, done);
  return !stopped_by;
}

void sq_conversion_start(sq_conversion *conversion, const sq_session *session) {
  *conversion =
      (sq_conversion){*SQUALL_CONVERT_OPTIONS(.type = session->quant, .threads = session->arguments->device.threads,
                                              .progress = report, .progress_user = conversion),
                      session->arguments->operand};
}

squall_status *sq_conversion_end(sq_conversion *conversion, squall_status *status) {
  if (!conversion->started) return status;
  sq_progress_end(&conversion->progress);
  handle_stops(SIG_DFL);
  if (stopped_by) raise(stopped_by);
  return status;
}

static squall_status *convert(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  if (!arguments->output) return sq_fail(SQ_WRONG_USAGE, "'convert' needs -o FILE");
  session->as_stored = true;
  SQ_TRY(sq_session_open_model(session));
  sq_conversion conversion;
  sq_conversion_start(&conversion, session);
  return sq_conversion_end(&conversion,
                           sq_blame_usage(squall_convert(session->model, arguments->output, &conversion.options)));
}

squall_status *sq_command_convert(const sq_arguments *arguments) { return sq_with_session(arguments, convert); }
