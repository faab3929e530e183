// What the tests of graph files share.
#ifndef SQ_TESTS_FILE_SUPPORT_H
#define SQ_TESTS_FILE_SUPPORT_H

#include "taskgraph/graph.h"
#include "tests/support/devices.h"

#include <stdio.h>
#include <stdlib.h>

#define VERSION_1_SAMPLE SQ_SOURCE_DIR "/tests/taskgraph/data/version_1.json"
#define EXPERTS_SAMPLE SQ_SOURCE_DIR "/tests/taskgraph/data/version_1_experts.json"
#define PARAMETERS(...) SQUALL_GRAPH_FILE_OPTIONS(.parameters = (const char *const[]){__VA_ARGS__, NULL})

// Writes graph.json, of version 1 and with these further fields, in which ' stands for ".
static inline const char *graph_json(const char *fields) {
  char *text;
  cr_assert(asprintf(&text, "{'squall_graph': 1, %s}", fields) > 0);
  for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
  const char *path = scratch_file("graph.json", text, strlen(text));
  free(text);
  return path;
}

static inline squall_graph_file *read_graph(const char *path, const squall_graph_file_options *options) {
  squall_graph_file *file;
  assert_ok(squall_graph_file_read(path, options, &file));
  return file;
}

static inline const sq_buffer *buffer_of(const squall_graph *graph, const char *name) {
  const squall_value *value = squall_graph_find(graph, name);
  cr_assert(value, "there is no %s", name);
  return value->buffer;
}

static inline squall_status *check_on(const char *id, const squall_graph_file *file, squall_expectations *found) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = id));
  squall_plan *plan;
  assert_ok(squall_plan_create(squall_graph_file_graph(file), device, NULL, &plan));
  *found = (squall_expectations){sizeof *found};
  squall_status *status = squall_graph_file_check(file, plan, found);
  squall_plan_free(plan);
  squall_device_free(device);
  return status;
}

#endif
