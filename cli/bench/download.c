// Finds a graph's outputs, and times reading them. The graph's JSON names them, and sizes those that are declared.
// An observed run sizes those that are a task's result.
#include "base/types.h"
#include "cli/bench/timing.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  const squall_graph *graph;
  squall_plan *plan;
  json_t *sizes; // bytes, by the output's name
} outputs;

static size_t declared_bytes(const squall_graph *graph, const json_t *document, const json_t *buffer) {
  const squall_value *value = squall_graph_find(graph, sq_text_of(buffer, "name"));
  const json_t *rows = json_object_get(json_object_get(document, "extents"), sq_text_of(buffer, "extent"));
  if (!rows) rows = json_object_get(buffer, "rows");
  return sq_type_bytes(squall_value_type(value), squall_columns(value)) * (rows ? (size_t)json_integer_value(rows) : 1);
}

static squall_status *name_outputs(const outputs *o, const squall_graph_file *origin) {
  char *text;
  SQ_TRY(
      squall_graph_write(o->graph, SQUALL_GRAPH_WRITE_OPTIONS(.format = SQUALL_GRAPH_JSON, .origin = origin), &text));
  json_error_t error;
  json_t *document = json_loads(text, 0, &error);
  squall_free(text);
  if (!document) return sq_fail(SQUALL_BAD_FILE, "cannot list the graph's outputs: %s", error.text);
  size_t i;
  json_t *item;
  json_array_foreach(json_object_get(document, "buffers"), i, item) {
    if (strcmp(sq_text_of(item, "role"), "output") == 0)
      sq_set_integer(o->sizes, sq_text_of(item, "name"), (int64_t)declared_bytes(o->graph, document, item));
  }
  json_array_foreach(json_object_get(document, "tasks"), i, item) {
    if (json_is_true(json_object_get(item, "output"))) sq_set_integer(o->sizes, sq_text_of(item, "name"), 0);
  }
  json_decref(document);
  return NULL;
}

static squall_status *size_result(void *user, const squall_task_result *result) {
  json_t *size = json_object_get(((outputs *)user)->sizes, result->name);
  if (size && !json_integer_value(size))
    json_integer_set(size, (json_int_t)sq_type_bytes(result->type, result->columns) * result->rows);
  return NULL;
}

static squall_status *read_outputs(void *user) {
  const outputs *o = user;
  const char *name;
  json_t *size;
  json_object_foreach(o->sizes, name, size) {
    const size_t bytes = (size_t)json_integer_value(size);
    const squall_value *value = squall_graph_find(o->graph, name);
    if (!value || !bytes) continue;
    void *data = sq_allocated(malloc(bytes));
    explicit_bzero(data, bytes); // or the transfer would pay for new pages
    squall_status *status = squall_plan_read(o->plan, value, 0, data, bytes);
    free(data);
    SQ_TRY(status);
  }
  return NULL;
}

squall_status *sq_time_download(sq_arena *arena, const sq_opened_graph *opened, squall_device *device,
                                squall_plan *plan, sq_work *download) {
  outputs o = {opened->graph, plan, json_object()};
  squall_status *status = name_outputs(&o, opened->file);
  squall_device_observe(device, size_result, &o);
  if (!status) status = squall_plan_run(plan);
  squall_device_observe(device, NULL, NULL);
  sq_events events = {0};
  if (!status) status = sq_record(arena, device, read_outputs, &o, &events);
  *download = sq_add_up(events, SQUALL_EVENT_DOWNLOAD);
  json_decref(o.sizes);
  return status;
}
