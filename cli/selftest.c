// The selftest command. Its table comes a row at a time, since a whole test takes minutes.
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/session.h"

#include <math.h>
#include <string.h>

#define ROW "%-16s %-34s %-30s %-7s %s\n"

typedef struct {
  sq_arena *arena;
  json_t *rows; // NULL for a table
  size_t count;
} results;

static void add_result(void *user, const squall_kernel_report *report) {
  results *r = user;
  const bool measured = isfinite(report->error) && (!report->problem || report->error > 0);
  if (r->rows) {
    json_array_append_new(r->rows, json_pack("{ss ss ss sb so so}", "kernel", report->kernel, "variant",
                                             report->variant, "case", report->task, "passed", !report->problem, "error",
                                             measured ? json_real(report->error) : json_null(), "problem",
                                             sq_json_text(report->problem)));
    return;
  }
  if (r->count++ == 0) printf(ROW, "KERNEL", "VARIANT", "CASE", "RESULT", "ERROR");
  printf(ROW, report->kernel, report->variant, report->task, report->problem ? "FAILED" : "ok",
         measured ? SQ_FORMAT(r->arena, "%.1e", report->error) : "-");
  fflush(stdout);
  if (report->problem) sq_note("%s %s: %s", report->kernel, report->variant, report->problem);
}

static squall_status *selftest(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  SQ_TRY(sq_session_open_device(session, arguments->device.id, arguments->device.threads));
  results r = {session->arena, arguments->json ? json_array() : NULL};
  squall_status *status = squall_device_selftest(
      session->device, SQUALL_SELFTEST_OPTIONS(.only = arguments->only, .quick = arguments->quick, .report = add_result,
                                               .report_user = &r));
  if (json_array_size(r.rows))
    sq_print_json(r.rows);
  else
    json_decref(r.rows);
  if (!status && r.count) sq_note("%zu of %zu tests passed", r.count, r.count);
  return sq_blame_usage(status);
}

squall_status *sq_command_selftest(const sq_arguments *arguments) { return sq_with_session(arguments, selftest); }
