// The diff command: compares what a device computes, task by task, with another device or with a folder.
#include "base/file.h"
#include "base/numbers.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/diff/findings.h"
#include "cli/diff/folder.h"
#include "cli/graphs.h"

#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_TOKENS = SQUALL_PAGE_TOKENS + 4 }; // so that attention crosses a page

typedef struct {
  sq_session *session;
  const char *other_device; // NULL if the other side is a folder, or if there is none
  sq_result_folder folder;  // has no path unless it is the other side
  sq_opened_graph opened;
  sq_workload work;
  sq_recording ours, theirs;
} comparison;

static bool names_a_device(const char *text) {
  static const char *const ids[] = {"auto", "cpu", "opencl", "reference"};
  for (size_t i = 0; i < SQ_COUNT(ids); i++)
    if (strcmp(text, ids[i]) == 0) return true;
  return strncmp(text, "opencl:", strlen("opencl:")) == 0;
}

static squall_status *choose_other_side(comparison *c) {
  const char *against = c->session->arguments->diff.against, *dump = c->session->arguments->diff.dump;
  if (!against || names_a_device(against)) {
    c->other_device = against || dump ? against : "reference";
    return NULL;
  }
  struct stat read, written;
  if (stat(against, &read) != 0 || !S_ISDIR(read.st_mode))
    return sq_fail(SQUALL_NOT_FOUND, "--against: '%s' is no folder, and no device: reference, cpu, opencl or opencl:N",
                   against);
  if (dump && stat(dump, &written) == 0 && read.st_dev == written.st_dev && read.st_ino == written.st_ino)
    return sq_fail(SQ_WRONG_USAGE, "--dump would overwrite the folder of --against");
  return sq_result_folder_list(c->session->arena, against, &c->folder);
}

static squall_status *choose_tokens(comparison *c) {
  sq_session *session = c->session;
  sq_integers given = session->arguments->tokens, stored;
  SQ_TRY(sq_result_folder_tokens(&c->folder, &stored));
  if (given.count && stored.count &&
      (given.count != stored.count || memcmp(given.items, stored.items, given.count * sizeof *given.items) != 0))
    sq_note("warning: %s was made with other tokens; leave out --tokens to run those", c->folder.path);
  c->work.tokens = given.count ? given : stored;
  if (c->work.tokens.count) return sq_session_check_tokens(session, c->work.tokens);
  if (c->folder.names.count)
    return sq_fail(SQ_WRONG_USAGE, "%s has no tokens.npy, so give its tokens with --tokens ID,...", c->folder.path);

  uint64_t random = 0;
  for (int64_t i = 0; i < sq_min(DEFAULT_TOKENS, session->summary.default_context); i++)
    SQ_APPEND(session->arena, &c->work.tokens,
              (int32_t)(sq_random_bits(&random) % (uint64_t)session->summary.vocabulary_size));
  return NULL;
}

static squall_status *open_work(comparison *c) {
  const sq_arguments *arguments = c->session->arguments;
  if (sq_is_graph_file(arguments->operand)) {
    if (arguments->tokens.count) return sq_fail(SQ_WRONG_USAGE, "--tokens is for a model; a graph file has its inputs");
    SQ_TRY(sq_open_graph(c->session, &(sq_graph_request){.parameters = arguments->settings}, &c->opened));
    c->work.graph = c->opened.graph;
    return NULL;
  }
  if (arguments->settings.count) return sq_fail(SQ_WRONG_USAGE, "--set is for the parameters of a graph file");
  SQ_TRY(sq_session_open_model(c->session));
  SQ_TRY(sq_session_summarize(c->session));
  return choose_tokens(c);
}

// The options that choose kernels are for --device alone, so that a device can be compared with itself.
static squall_status *record_other_device(comparison *c) {
  sq_arguments arguments = *c->session->arguments;
  arguments.reference = false;
  arguments.device = *SQUALL_DEVICE_OPTIONS(.id = c->other_device, .threads = arguments.device.threads);
  return sq_annotate(sq_record_results(c->session, &arguments, &c->work, &c->theirs), "--against %s", c->other_device);
}

static void compare_with_device(const comparison *c, sq_judge *judge, sq_findings *findings) {
  sq_arena *arena = c->session->arena;
  for (size_t i = 0; i < c->ours.count; i++) {
    const sq_result *ours = c->ours.items[i], *theirs = sq_names_find(&c->theirs.by_name, ours->name);
    // Both ran one graph with a launch for each task, so each has every name.
    if (theirs) SQ_APPEND(arena, &findings->verdicts, sq_judge_result(judge, ours, theirs));
  }
}

static squall_status *compare_with_file(const comparison *c, sq_judge *judge, const sq_result *ours,
                                        sq_findings *findings) {
  sq_result theirs;
  const char *other_shape = NULL;
  squall_status *status = sq_result_folder_read(&c->folder, ours, &theirs, &other_shape);
  if (!status)
    SQ_APPEND(c->session->arena, &findings->verdicts,
              other_shape ? sq_judge_shape(judge, ours, other_shape) : sq_judge_result(judge, ours, &theirs));
  sq_text_free(&theirs.values);
  return status;
}

static squall_status *compare_with_folder(const comparison *c, sq_judge *judge, sq_findings *findings) {
  sq_arena *arena = c->session->arena;
  sq_names matched = {0};
  for (size_t i = 0; i < c->ours.count; i++) {
    const sq_result *ours = c->ours.items[i];
    char *file = sq_names_find(&c->folder.by_name, sq_file_name_of(arena, ours->name));
    if (file) {
      SQ_TRY(compare_with_file(c, judge, ours, findings));
      sq_add_name(arena, &matched, file, file);
    } else {
      sq_judge_pass_over(judge, ours);
      SQ_APPEND(arena, &findings->only_ours, ours->name);
    }
  }
  for (size_t i = 0; i < c->folder.names.count; i++) {
    const char *file = c->folder.names.items[i];
    const bool holds_input = c->work.tokens.count && strcmp(file, "tokens") == 0;
    if (!holds_input && !sq_names_find(&matched, file)) SQ_APPEND(arena, &findings->only_theirs, file);
  }
  return NULL;
}

static squall_status *compare(comparison *c) {
  sq_session *session = c->session;
  const sq_arguments *arguments = session->arguments;
  sq_judge judge = {session->arena, arguments->diff.tolerance};
  const squall_device_info *info = &session->device_info;
  sq_findings findings = {
      SQ_FORMAT(session->arena, "%s", strcmp(info->kernels, "reference") == 0 ? "reference" : info->id),
      c->other_device ? c->other_device : c->folder.path};
  SQ_TRY(c->other_device ? record_other_device(c) : compare_with_folder(c, &judge, &findings));
  if (c->other_device) compare_with_device(c, &judge, &findings);

  if (arguments->json)
    sq_print_findings_json(&findings);
  else
    sq_print_findings(session->arena, &findings);
  if (!findings.verdicts.count)
    return sq_fail(SQUALL_NOT_FOUND, "nothing was compared: %s has no result that is named after a task",
                   findings.against);
  const sq_verdict *first = sq_first_departure(&findings);
  return first ? sq_fail(SQUALL_DEVICE_ERROR, "the first task that departs is %s", first->result->name) : NULL;
}

static squall_status *record_and_compare(comparison *c) {
  sq_session *session = c->session;
  const char *dump = session->arguments->diff.dump;
  SQ_TRY(choose_other_side(c));
  SQ_TRY(open_work(c));
  if (dump) SQ_TRY(sq_make_folders(dump)); // fails before the slow part
  SQ_TRY(sq_record_results(session, session->arguments, &c->work, &c->ours));
  if (dump) {
    SQ_TRY(sq_result_folder_write(session->arena, dump, &c->ours, c->work.tokens));
    sq_note("wrote the results of %zu tasks to %s", c->ours.count, dump);
  }
  return c->other_device || c->folder.path ? compare(c) : NULL;
}

static squall_status *diff(sq_session *session) {
  comparison c = {session};
  squall_status *status = record_and_compare(&c);
  sq_recording_free(&c.ours);
  sq_recording_free(&c.theirs);
  sq_close_graph(&c.opened);
  return status;
}

squall_status *sq_command_diff(const sq_arguments *arguments) { return sq_with_session(arguments, diff); }
