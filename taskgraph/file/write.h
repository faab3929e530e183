// Writing a graph as a graph file.
#ifndef SQ_TASKGRAPH_FILE_WRITE_H
#define SQ_TASKGRAPH_FILE_WRITE_H

#include "taskgraph/file/file.h"

// Appends the JSON, with a line for each buffer and task. `origin` can be NULL.
// A kernel that has only a twin gets no source, and so does not read back.
void sq_write_json(const squall_graph *graph, const squall_graph_file *origin, sq_text *text);

#endif
