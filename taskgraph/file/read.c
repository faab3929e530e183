// Reading a graph file: its text, its version, and then its parts in order.
#include "base/api.h"
#include "base/foreign.h"
#include "base/limits.h"
#include "base/utf8.h"
#include "taskgraph/file/file.h"

#include <string.h>

const char *sq_path_beside(const squall_graph_file *file, const char *path) {
  const char *slash = *path == '/' ? NULL : strrchr(file->path, '/');
  return sq_arena_format(&file->graph->arena, "%.*s%s", slash ? (int)(slash + 1 - file->path) : 0, file->path, path);
}

static squall_status *append_plain_text(sq_span bytes, sq_text *text) {
  SQ_TRY(sq_check_text_size(bytes.size));
  if (sq_is_utf16(bytes)) return sq_fail(SQUALL_BAD_FILE, "it is UTF-16; save it as UTF-8");
  if (memchr(bytes.data, '\0', bytes.size)) return sq_fail(SQUALL_BAD_FILE, "it is not text in UTF-8");
  const char *rest = sq_without_mark(bytes).data, *end = bytes.data + bytes.size;
  for (const char *cr; (cr = memchr(rest, '\r', (size_t)(end - rest))); rest = cr + 1) {
    sq_text_append(text, rest, (size_t)(cr - rest));
    if (cr + 1 == end || cr[1] != '\n') sq_text_append(text, "\n", 1);
  }
  sq_text_append(text, rest, (size_t)(end - rest));
  return sq_text_status(text);
}

squall_status *sq_read_text(const char *path, sq_text *text) {
  sq_mapping file;
  SQ_TRY(sq_file_map(path, &file));
  squall_status *status = append_plain_text((sq_span){file.data ? (const char *)file.data : "", file.size}, text);
  sq_file_unmap(&file);
  return sq_annotate(status, "%s", path);
}

squall_status *sq_annotate_item(squall_status *status, const char *what, const json_t *item, size_t index) {
  const char *name = json_string_value(json_object_get(item, "name"));
  return name && *name ? sq_annotate(status, "%s %s", what, name) : sq_annotate(status, "%ss[%zu]", what, index);
}

squall_status *sq_take_graph_failure(squall_graph *graph) {
  squall_status *failure = graph->failure;
  graph->failure = NULL;
  return sq_recode(failure, SQUALL_INVALID_ARGUMENT, SQUALL_BAD_FILE);
}

static squall_status *parse(const sq_text *text, json_t **root) {
  if (text->size && sq_is_failed_download(text->data, text->size))
    return sq_fail_foreign(text->data, text->size, "a graph file");
  SQ_TRY(sq_check_json_size((sq_span){text->data, text->size}));
  json_error_t error;
  if ((*root = json_loadb(text->data, text->size, JSON_REJECT_DUPLICATES, &error))) return NULL;
  if (json_error_code(&error) == json_error_out_of_memory) return sq_out_of_memory();
  for (char *c = error.text; *c; c++) // Jansson quotes the input, perhaps half a character of it
    if (*c < ' ' || *c > '~') *c = '?';
  return sq_fail(SQUALL_BAD_FILE, "invalid JSON in line %d, column %d: %s", error.line, error.column, error.text);
}

// Before all else: a newer file may have fields that would get a less helpful error.
static squall_status *check_version(const json_t *root) {
  const json_t *version = json_object_get(root, "squall_graph");
  const double number = json_number_value(version);
  if (!version) return sq_fail(SQUALL_BAD_FILE, "it is not a graph file, which has the field \"squall_graph\": 1");
  if (number > SQ_GRAPH_FILE_VERSION)
    return sq_fail(SQUALL_UNSUPPORTED,
                   "its format has the newer version %g, and Squall %s reads version %d; upgrade Squall", number,
                   squall_version(), SQ_GRAPH_FILE_VERSION);
  if (number != SQ_GRAPH_FILE_VERSION)
    return sq_fail(SQUALL_BAD_FILE, "field \"squall_graph\": expected the format's version, the number 1");
  return NULL;
}

static squall_status *read_parts(squall_graph_file *file, json_t *root, const squall_graph_file_options *options) {
  SQ_TRY(check_version(root));
  sq_fields f = sq_fields_of(root, &file->variables);
  sq_fields_allow(&f, "$schema, squall_graph, parameters, extents, buffers, sources, tasks, runs, expect");
  SQ_OPTIONAL(sq_field_text, &f, NULL, "$schema");
  json_t *parameters = SQ_OPTIONAL(sq_field_object, &f, NULL, "parameters"),
         *extents = SQ_OPTIONAL(sq_field_object, &f, NULL, "extents"), *buffers = sq_field_list(&f, "buffers"),
         *sources = SQ_OPTIONAL(sq_field_object, &f, NULL, "sources"), *tasks = sq_field_list(&f, "tasks"),
         *expectations = SQ_OPTIONAL(sq_field_list, &f, NULL, "expect");
  SQ_TRY(f.status);
  SQ_TRY(sq_read_parameters(file, parameters, options->parameters));
  file->runs = SQ_OPTIONAL(sq_field_integer, &f, 1, "runs", 1, 1 << 20);
  SQ_TRY(f.status);
  SQ_TRY(sq_read_extents(file, extents));
  SQ_TRY(sq_read_buffers(file, buffers));
  SQ_TRY(sq_read_sources(file, sources));
  SQ_TRY(sq_read_tasks(file, tasks));
  SQ_TRY(sq_read_expectations(file, expectations));
  return sq_make_data(file, options->no_weights);
}

static squall_status *read_into(squall_graph *graph, const char *path, const squall_graph_file_options *options,
                                squall_graph_file **file) {
  if (!(*file = SQ_NEW(&graph->arena, squall_graph_file, 1))) return sq_out_of_memory();
  **file = (squall_graph_file){graph, sq_arena_copy(&graph->arena, path, strlen(path))};
  if (!(*file)->path) return sq_out_of_memory();
  sq_text text = {0};
  json_t *root = NULL;
  squall_status *status = sq_read_text(path, &text);
  if (!status) status = sq_annotate(parse(&text, &root), "%s", path);
  sq_text_free(&text);
  if (!status) status = sq_annotate(read_parts(*file, root, options), "%s", path);
  json_decref(root);
  return status;
}

squall_status *squall_graph_file_read(const char *path, const squall_graph_file_options *options,
                                      squall_graph_file **file) {
  *file = NULL;
  if (!path) return sq_fail(SQUALL_INVALID_ARGUMENT, "squall_graph_file_read needs a path");
  squall_graph_file_options ours;
  SQ_STRUCT_READ(&ours, options);
  squall_graph *graph;
  SQ_TRY(squall_graph_create(&graph));
  squall_status *status = read_into(graph, path, &ours, file);
  if (status) {
    squall_graph_free(graph);
    *file = NULL;
  }
  return status;
}

void squall_graph_file_free(squall_graph_file *file) {
  if (file) squall_graph_free(file->graph);
}

const squall_graph *squall_graph_file_graph(const squall_graph_file *file) { return file->graph; }
