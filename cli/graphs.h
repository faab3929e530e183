// The graph that a MODEL|GRAPH.json argument stands for.
#ifndef SQ_CLI_GRAPHS_H
#define SQ_CLI_GRAPHS_H

#include "cli/session.h"

// Whether the argument names a graph file, and not a model: it ends with ".json", or the file starts as JSON does.
bool sq_is_graph_file(const char *operand);

typedef struct {
  sq_words parameters;       // of a graph file: "name=value", one value each
  const char *only;          // a shell pattern of the tasks to keep; NULL for all
  int32_t batch_size, depth; // of a model: the tokens in the step (0 means 1), and in the cache before it
  bool no_weights;           // the graph is to be shown, and not run
} sq_graph_request;

typedef struct {
  const squall_graph *graph; // the one to use: the file's, the step, or a part of either
  squall_graph_file *file;   // NULL for a model
  squall_graph *step;        // NULL for a file
  squall_graph *part;        // NULL without `only`. A file's expected outputs hold only for the whole
} sq_opened_graph;

// Reads the session's graph file, or plans a step of its model, which is opened unless it is open already.
// A failure leaves nothing to close. Close the graph after its plans, and before the session ends.
squall_status *sq_open_graph(sq_session *session, const sq_graph_request *request, sq_opened_graph *opened);
void sq_close_graph(sq_opened_graph *opened);

#endif
