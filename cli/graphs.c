// Turns a MODEL|GRAPH.json argument into a graph.
#include "cli/graphs.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static bool starts_as_json(const char *path) {
  struct stat facts;
  FILE *file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rb") : NULL;
  if (!file) return false;
  char start[64];
  start[fread(start, 1, sizeof start - 1, file)] = '\0';
  fclose(file);
  const char *brace = start + strspn(start, "\xef\xbb\xbf \t\r\n");
  return *brace == '{' && brace[1 + strspn(brace + 1, " \t\r\n")] == '"';
}

bool sq_is_graph_file(const char *operand) {
  const char *suffix = strrchr(operand, '.');
  return (suffix && strcasecmp(suffix, ".json") == 0) || starts_as_json(operand);
}

static squall_status *read_file(sq_session *session, const sq_graph_request *request, sq_opened_graph *opened) {
  sq_words parameters = {0};
  for (size_t i = 0; i < request->parameters.count; i++)
    SQ_APPEND(session->arena, &parameters, request->parameters.items[i]);
  SQ_APPEND(session->arena, &parameters, NULL);
  session->path = session->arguments->operand;
  SQ_TRY(sq_blame_usage(squall_graph_file_read(
      session->path, SQUALL_GRAPH_FILE_OPTIONS(.parameters = parameters.items, .no_weights = request->no_weights),
      &opened->file)));
  opened->graph = squall_graph_file_graph(opened->file);
  return NULL;
}

static squall_status *plan_step(sq_session *session, const sq_graph_request *request, sq_opened_graph *opened) {
  if (request->parameters.count) return sq_fail(SQ_WRONG_USAGE, "--set is for the parameters of a graph file");
  if (!session->model) SQ_TRY(sq_session_open_model(session));
  const squall_context_options options = sq_session_context_options(session, session->arguments->context.context_size,
                                                                    request->batch_size ? request->batch_size : 1);
  SQ_TRY(squall_model_graph(session->model, &options, request->depth, &opened->step));
  opened->graph = opened->step;
  return NULL;
}

squall_status *sq_open_graph(sq_session *session, const sq_graph_request *request, sq_opened_graph *opened) {
  *opened = (sq_opened_graph){0};
  squall_status *status =
      (sq_is_graph_file(session->arguments->operand) ? read_file : plan_step)(session, request, opened);
  if (!status && request->only) status = squall_graph_cut(opened->graph, request->only, &opened->part);
  if (opened->part) opened->graph = opened->part;
  if (status) sq_close_graph(opened);
  return status;
}

void sq_close_graph(sq_opened_graph *opened) {
  squall_graph_free(opened->part);
  squall_graph_free(opened->step);
  squall_graph_file_free(opened->file);
  *opened = (sq_opened_graph){0};
}
