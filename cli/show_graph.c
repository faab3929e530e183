// The graph command: prints the tasks of a model or a graph file, or the launches that they become.
#include "base/new_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/graphs.h"
#include "cli/launches.h"

#include <stdlib.h>

static squall_status *describe_tasks(sq_session *session, const sq_opened_graph *opened, sq_span *text) {
  char *written;
  SQ_TRY(squall_graph_write(
      opened->graph, SQUALL_GRAPH_WRITE_OPTIONS(.format = session->arguments->graph.format, .origin = opened->file),
      &written));
  *text = sq_span_of(SQ_FORMAT(session->arena, "%s", written));
  squall_free(written);
  return NULL;
}

static squall_status *describe_launches(sq_session *session, const sq_opened_graph *opened, sq_span *text) {
  SQ_TRY(sq_session_open_device(session, session->arguments->device.id, 0));
  squall_profile *profile;
  SQ_TRY(squall_graph_launches(opened->graph, session->device, &profile));
  char *written = NULL;
  FILE *stream = sq_allocated(open_memstream(&written, &text->size));
  sq_write_launches(session, profile, stream);
  squall_profile_free(profile);
  const bool failed = ferror(stream) | fclose(stream);
  if (!failed) text->data = SQ_COPY(session->arena, written, text->size);
  free(written);
  return failed ? sq_out_of_memory() : NULL;
}

static squall_status *deliver(const char *path, sq_span text) {
  if (!path) {
    sq_print_result(text);
    return NULL;
  }
  sq_new_file file;
  SQ_TRY(sq_new_file_open(path, &file));
  return sq_new_file_close(&file, sq_new_file_write(&file, text.data, text.size));
}

static squall_status *show_graph(sq_session *session) {
  const sq_arguments *arguments = session->arguments;
  if (arguments->graph.print_kernel && arguments->graph.format == SQUALL_GRAPH_DOT)
    return sq_fail(SQ_WRONG_USAGE, "--print-kernel needs --format text or json");
  if ((arguments->graph.batch_size || arguments->graph.depth) && sq_is_graph_file(arguments->operand))
    return sq_fail(SQ_WRONG_USAGE, "-b and -d are for a model; a graph file's sizes change with --set");
  const sq_graph_request request = {arguments->settings, arguments->only, arguments->graph.batch_size,
                                    arguments->graph.depth, .no_weights = true};
  sq_opened_graph opened;
  SQ_TRY(sq_open_graph(session, &request, &opened));
  sq_span text = {0};
  const bool launches = arguments->graph.fused || arguments->graph.print_kernel;
  squall_status *status = (launches ? describe_launches : describe_tasks)(session, &opened, &text);
  sq_close_graph(&opened);
  return status ? status : deliver(arguments->output, text);
}

squall_status *sq_command_graph(const sq_arguments *arguments) { return sq_with_session(arguments, show_graph); }
