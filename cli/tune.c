// The tune command: searches on a model's decode and prompt steps, and prints what it kept.
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/session.h"

#include <string.h>

enum { DECODE_DEPTH = 1024 }; // cached tokens: those of a short conversation

typedef struct {
  const char *kernel, *variant;
  double speedup; // over the default
} choice;

typedef struct {
  sq_arena *arena;
  double start;
  choice *items;
  size_t count;
} choices;

static void keep(choices *kept, const squall_kernel_report *report) {
  size_t i = 0;
  while (i < kept->count && strcmp(kept->items[i].kernel, report->kernel) != 0) i++;
  if (i == kept->count) SQ_APPEND(kept->arena, kept, ((choice){SQ_FORMAT(kept->arena, "%s", report->kernel), NULL, 1}));
  kept->items[i].variant = SQ_FORMAT(kept->arena, "%s", report->variant);
  kept->items[i].speedup *= report->speedup;
}

static void show_progress(void *user, const squall_kernel_report *report) {
  choices *kept = user;
  const char *outcome = report->problem
                            ? SQ_FORMAT(kept->arena, "%.*s", (int)strcspn(report->problem, ":\n"), report->problem)
                            : SQ_FORMAT(kept->arena, "%.2fx%s", report->speedup, report->kept ? ", kept" : "");
  sq_note("%4.0f s  %-11s %-30s %s", sq_seconds() - kept->start, report->kernel, report->variant, outcome);
  if (report->kept) keep(kept, report);
}

static void print_json(const choices *kept, const squall_tune_summary *summary) {
  json_t *rows = json_array();
  for (const choice *c = kept->items; c < kept->items + kept->count; c++)
    json_array_append_new(rows,
                          json_pack("{ss ss sf}", "kernel", c->kernel, "variant", c->variant, "speedup", c->speedup));
  sq_print_json(json_pack("{so sI sI}", "kept", rows, "tried", (json_int_t)summary->tried, "untried",
                          (json_int_t)summary->untried));
}

static void print_table(const choices *kept) {
  sq_table table = {kept->arena};
  SQ_ROW(&table, "KERNEL", "VARIANT", "SPEEDUP");
  for (const choice *c = kept->items; c < kept->items + kept->count; c++)
    SQ_ROW(&table, c->kernel, c->variant, SQ_FORMAT(kept->arena, "%.2fx", c->speedup));
  if (kept->count)
    sq_table_print(&table, "");
  else
    printf("No variant that was tried beats the defaults.\n");
}

static squall_status *search(const sq_session *session, const squall_graph *const *graphs, size_t count) {
  const sq_arguments *arguments = session->arguments;
  choices kept = {session->arena, sq_seconds()};
  squall_tune_summary summary = {sizeof summary};
  sq_note("tuning for about %g s at most; checking and timing the defaults first", arguments->tune_seconds);
  SQ_TRY(sq_blame_usage(squall_device_tune(session->device, graphs, count,
                                           SQUALL_TUNE_OPTIONS(.seconds = arguments->tune_seconds,
                                                               .memory_limit = arguments->plan.memory_limit,
                                                               .report = show_progress, .report_user = &kept),
                                           &summary)));
  if (summary.untried)
    sq_note("the time ran out after %zu of %zu variants; a longer --time tries the rest", summary.tried,
            summary.tried + summary.untried);
  if (arguments->json)
    print_json(&kept, &summary);
  else
    print_table(&kept);
  return NULL;
}

static squall_status *step_graph(const sq_session *session, int32_t tokens, int32_t depth, squall_graph **graph) {
  const squall_context_options options = sq_session_context_options(session, 0, tokens);
  return squall_model_graph(session->model, &options, depth, graph);
}

static squall_status *tune(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  SQ_TRY(sq_session_prepare(session));
  if (strcmp(session->device_info.id, "cpu") == 0) {
    sq_note("the CPU executor has nothing to tune; `squall devices` lists the other devices");
    if (arguments->json) print_json(&(choices){0}, &(squall_tune_summary){0});
    return NULL;
  }
  squall_graph *decode = NULL, *prompt = NULL;
  squall_status *status = step_graph(session, 1, DECODE_DEPTH, &decode);
  if (!status) status = step_graph(session, arguments->context.batch_size, 0, &prompt);
  if (!status) status = search(session, (const squall_graph *[]){decode, prompt}, 2);
  squall_graph_free(decode);
  squall_graph_free(prompt);
  return status;
}

squall_status *sq_command_tune(const sq_arguments *arguments) { return sq_with_session(arguments, tune); }
