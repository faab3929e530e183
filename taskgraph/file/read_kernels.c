// Users' kernels in a graph file: their sources, arguments and work sizes.
#include "base/utf8.h"
#include "taskgraph/file/file.h"
#include "taskgraph/user_kernel.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Keeps the text under `name`, and frees it.
static squall_status *keep_source(squall_graph_file *file, const char *name, sq_text *text, squall_status *status) {
  sq_arena *arena = &file->graph->arena;
  const char *kept_name = sq_arena_copy(arena, name, strlen(name));
  char *kept = text->failed ? NULL : sq_arena_copy(arena, text->data, text->size);
  sq_text_free(text);
  SQ_TRY(status);
  return kept_name && kept && sq_names_add(&file->sources, arena, kept_name, kept) ? NULL : sq_out_of_memory();
}

static squall_status *join_lines(const json_t *lines, sq_text *text) {
  if (json_is_string(lines)) {
    sq_text_format(text, "%s", json_string_value(lines));
    return NULL;
  }
  if (!json_is_array(lines)) return sq_json_mismatch(lines, "a string or a list of lines");
  for (size_t i = 0; i < json_array_size(lines); i++) {
    const json_t *line = json_array_get(lines, i);
    if (!json_is_string(line)) return sq_annotate(sq_json_mismatch(line, "a string"), "line %zu", i + 1);
    sq_text_format(text, "%s\n", json_string_value(line));
  }
  return NULL;
}

squall_status *sq_read_sources(squall_graph_file *file, json_t *sources) {
  const char *name;
  json_t *lines;
  json_object_foreach(sources, name, lines) {
    sq_text text = {0};
    SQ_TRY(sq_annotate(keep_source(file, name, &text, join_lines(lines, &text)), "source %s", name));
  }
  return NULL;
}

// The driver gets only text, so it must be told where a file's headers lie. In full, since the options outlast the
// working folder.
static squall_status *search_beside(squall_graph_file *file, const char *name, squall_kernel_options *kernel) {
  sq_arena *arena = &file->graph->arena;
  const char *path = sq_path_beside(file, name), *options = kernel->build_options ? kernel->build_options : "";
  if (!path) return sq_out_of_memory();
  char *folder = realpath(path, NULL);
  if (!folder) return NULL; // it is an entry of "sources"
  strrchr(folder, '/')[1] = '\0';
  const char *quote = strchr(folder, ' ') ? "\"" : "";
  const char *option = sq_arena_format(arena, "-I %s%s.%s", quote, folder, quote);
  free(folder);
  if (!option) return sq_out_of_memory();
  if (strstr(options, option)) return NULL;
  kernel->build_options = sq_arena_format(arena, "%s%s%s", options, *options ? " " : "", option);
  return kernel->build_options ? NULL : sq_out_of_memory();
}

// An entry of "sources", or else a file, which is read once.
static squall_status *find_source(squall_graph_file *file, const json_t *json, squall_kernel_options *kernel) {
  if (!json_is_string(json)) return sq_json_mismatch(json, "the name of a source or of a file");
  const char *name = kernel->source_name = json_string_value(json);
  if (!sq_names_find(&file->sources, name)) {
    const char *path = sq_path_beside(file, name);
    sq_text text = {0};
    SQ_TRY(keep_source(file, name, &text, path ? sq_read_text(path, &text) : sq_out_of_memory()));
  }
  kernel->source = sq_names_find(&file->sources, name);
  return sq_includes_a_file(kernel->source) ? search_beside(file, name, kernel) : NULL;
}

// A list of sources is one program, in which each keeps its name and its line numbers.
static squall_status *join_sources(squall_graph_file *file, const json_t *list, squall_kernel_options *kernel,
                                   sq_text *joined) {
  if (json_array_size(list) == 0) return find_source(file, list, kernel);
  for (size_t i = 0; i < json_array_size(list); i++) {
    SQ_TRY(find_source(file, json_array_get(list, i), kernel));
    sq_text_format(joined, "#line 1 ");
    sq_append_quoted(joined, sq_span_of(kernel->source_name));
    sq_text_format(joined, "\n%s\n", kernel->source);
  }
  kernel->source = joined->data;
  return sq_text_status(joined);
}

static squall_status *read_argument(const squall_graph_file *file, json_t *json, const squall_extent *extent,
                                    squall_argument *argument) {
  sq_fields f = sq_fields_of(json, &file->variables);
  argument->kind = (squall_argument_kind)sq_fields_one_of(&f, sq_argument_words);
  const char *key = sq_argument_words[argument->kind];
  sq_fields_allow(&f, key);
  switch (argument->kind) {
  case SQUALL_ARGUMENT_LOCAL: argument->integer = sq_field_integer(&f, key, 1, INT32_MAX); break;
  case SQUALL_ARGUMENT_INT: argument->integer = sq_field_integer(&f, key, INT32_MIN, UINT32_MAX); break;
  case SQUALL_ARGUMENT_LONG: argument->integer = sq_field_integer(&f, key, INT64_MIN, INT64_MAX); break;
  case SQUALL_ARGUMENT_FLOAT:
    argument->real = sq_field_real(&f, key);
    if (isfinite(argument->real) && isinf((float)argument->real))
      sq_fields_refuse(&f, "%g overflows a float", argument->real);
    break;
  case SQUALL_ARGUMENT_ROWS:
    if (sq_field_extent(file, &f, key) != extent) sq_fields_refuse(&f, "\"rows\" must name the task's own \"extent\"");
    break;
  default: sq_fields_record(&f, key, sq_find_value(file, sq_field(&f, key), &argument->buffer));
  }
  return f.status;
}

static void read_arguments(const squall_graph_file *file, sq_fields *f, sq_arena *arena,
                           squall_kernel_options *kernel) {
  const json_t *list = sq_field_list(f, "arguments");
  squall_argument *arguments = SQ_NEW(arena, squall_argument, json_array_size(list));
  if (!arguments) sq_fields_record(f, "arguments", sq_out_of_memory());
  kernel->arguments = arguments;
  kernel->argument_count = json_array_size(list);
  for (size_t i = 0; arguments && i < kernel->argument_count && !f->status; i++)
    f->status =
        sq_annotate(read_argument(file, json_array_get(list, i), kernel->extent, &arguments[i]), "argument %zu", i);
}

static void read_work_size(sq_fields *f, const char *key, size_t sizes[3]) {
  const json_t *list = sq_field_list(f, key);
  if (json_array_size(list) < 1 || json_array_size(list) > 3)
    sq_fields_record(f, key, sq_fail(SQUALL_BAD_FILE, "expected 1 to 3 sizes, not %zu", json_array_size(list)));
  for (size_t i = 0; i < json_array_size(list) && !f->status; i++) {
    int64_t size;
    sq_fields_record(f, key, sq_json_integer(json_array_get(list, i), f->variables, 1, (int64_t)1 << 48, &size));
    sizes[i] = (size_t)size;
  }
}

void sq_read_kernel(squall_graph_file *file, sq_fields *f, const char *name) {
  squall_kernel_options kernel = {sizeof kernel};
  sq_arena *arena = &file->graph->arena;
  const char *dot = strrchr(name, '.');
  kernel.entry = SQ_OPTIONAL(sq_field_template, f, dot ? dot + 1 : name, "entry", arena);
  kernel.build_options = SQ_OPTIONAL(sq_field_template, f, NULL, "options", arena);
  kernel.extent = sq_field(f, "extent") ? sq_field_extent(file, f, "extent") : NULL;
  read_arguments(file, f, arena, &kernel);
  read_work_size(f, "global", kernel.global_size);
  if (sq_field(f, "local")) read_work_size(f, "local", kernel.local_size);
  kernel.bytes = SQ_OPTIONAL(sq_field_real, f, 0, "bytes");
  kernel.operations = SQ_OPTIONAL(sq_field_real, f, 0, "operations");

  sq_text joined = {0};
  const json_t *source = sq_field_any(f, "source");
  if (source) sq_fields_record(f, "source", join_sources(file, source, &kernel, &joined));
  if (!f->status) squall_kernel(file->graph, name, &kernel);
  sq_text_free(&joined);
}
