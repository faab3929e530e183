// Showing a graph: as a table to read, as DOT for Graphviz, as a graph file, and as a hash of that file.
#include "base/api.h"
#include "base/utf8.h"
#include "taskgraph/file/write.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

// A name as it is if that cannot be misread, and otherwise as a JSON string.
static void append_name(sq_text *text, const char *name) {
  const size_t size = strlen(name);
  sq_text quoted = {0};
  sq_append_quoted(&quoted, (sq_span){name, size});
  const bool plain = quoted.size == size + 2 && memcmp(quoted.data + 1, name, size) == 0 && !strpbrk(name, " ,");
  text->failed |= quoted.failed;
  sq_text_append(text, plain ? name : quoted.data, plain ? size : quoted.size);
  sq_text_free(&quoted);
}

static const char *kind_word(const sq_task *task) {
  return task->kind == SQ_STORE ? "store" : sq_form_words[sq_task_form(task)];
}

static const char *role_word(const sq_buffer *buffer) {
  return sq_buffer_is_cache(buffer) ? "cache" : sq_role_words[buffer->role];
}

// "F32 [tokens, 576]"
static void append_shape(sq_text *text, const sq_buffer *buffer) {
  const squall_cache_options *cache = &buffer->cache;
  if (sq_buffer_is_cache(buffer)) {
    sq_text_format(text, "%s", sq_cache_type_words[cache->key_type]);
    if (cache->value_type != cache->key_type) sq_text_format(text, "/%s", sq_cache_type_words[cache->value_type]);
    sq_text_format(text, " [%" PRId64 ", %" PRId64 "]", buffer->rows,
                   (int64_t)cache->heads * (cache->key_size + (cache->latent ? 0 : cache->value_size)));
    return;
  }
  sq_text_format(text, "%s [", sq_type(buffer->type)->name);
  if (buffer->extent)
    append_name(text, buffer->extent->name);
  else
    sq_text_format(text, "%" PRId64, buffer->rows);
  sq_text_format(text, ", %" PRId64 "]", buffer->columns);
}

static void append_slice(sq_text *text, const squall_value *value) {
  if (!sq_value_is_whole(value))
    sq_text_format(text, "[%" PRId64 ":%" PRId64 "]", value->first, value->first + value->columns);
}

static bool is_result(const squall_graph *graph, const sq_buffer *buffer) {
  return (buffer->role == SQUALL_SCRATCH || buffer->role == SQUALL_OUTPUT) &&
         sq_names_find(&graph->task_names, buffer->name);
}

static bool reads_input(const sq_task *task, size_t i) {
  return task->inputs[i] && (task->kind != SQ_USER_KERNEL || task->kernel->arguments[i].kind != SQUALL_ARGUMENT_WRITE);
}

static bool writes_input(const sq_task *task, size_t i) {
  if (sq_is_recurrent(task)) return i == SQ_STATE;
  return task->kind == SQ_USER_KERNEL && sq_argument_is_written(&task->kernel->arguments[i]);
}

// Text. Rows are first written with tabs between their cells, which no escaped name holds.

enum { COLUMNS = 4, MAX_CELL_WIDTH = 48 };

// Appends the rows with their cells lined up, and frees them.
static void append_table(sq_text *text, sq_text *rows) {
  size_t widths[COLUMNS] = {0};
  text->failed |= rows->failed;
  for (int pass = 0; pass < 2 && !rows->failed; pass++) {
    size_t column = 0, size;
    for (const char *cell = rows->data; *cell; cell += size + 1) {
      size = strcspn(cell, "\t\n");
      const size_t width = sq_utf8_count((sq_span){cell, size});
      const bool last = cell[size] == '\n';
      if (width > widths[column] && width <= MAX_CELL_WIDTH) widths[column] = width;
      const int padding = 2 + (int)(widths[column] > width ? widths[column] - width : 0);
      if (pass == 1) sq_text_format(text, "%.*s%*s", (int)size, cell, last ? 0 : padding, last ? "\n" : "");
      column = last ? 0 : column + 1;
    }
  }
  sq_text_free(rows);
}

static void append_operands(sq_text *text, const sq_task *task, bool (*wanted)(const sq_task *, size_t),
                            const char *lead) {
  for (size_t i = 0; i < task->input_count; i++) {
    if (!wanted(task, i)) continue;
    sq_text_format(text, "%s", lead);
    append_name(text, task->inputs[i]->buffer->name);
    append_slice(text, task->inputs[i]);
    lead = ", ";
  }
}

static void append_task_row(sq_text *rows, const sq_task *task) {
  append_name(rows, task->name);
  sq_text_format(rows, "\t%s\t", kind_word(task));
  append_shape(rows, task->output->buffer);
  sq_text_format(rows, "%s\t", task->output->buffer->role == SQUALL_OUTPUT ? " output" : "");
  append_operands(rows, task, reads_input, "");
  append_operands(rows, task, writes_input, " -> ");
  if (task->kind == SQ_STORE) {
    sq_text_format(rows, " -> ");
    append_name(rows, task->output->buffer->name);
  }
  sq_text_format(rows, "\n");
}

static void write_text(const squall_graph *graph, sq_text *text) {
  for (size_t i = 0; i < graph->extent_count; i++) {
    sq_text_format(text, "extent ");
    append_name(text, graph->extents[i]->name);
    sq_text_format(text, ": up to %" PRId64 "\n%s", graph->extents[i]->capacity,
                   i + 1 < graph->extent_count ? "" : "\n");
  }
  sq_text rows = {0};
  sq_text_format(&rows, "buffer\trole\tshape\tbytes\n");
  for (size_t i = 0; i < graph->buffer_count; i++) {
    const sq_buffer *buffer = graph->buffers[i];
    if (is_result(graph, buffer)) continue;
    append_name(&rows, buffer->name);
    sq_text_format(&rows, "\t%s\t", role_word(buffer));
    append_shape(&rows, buffer);
    sq_text_format(&rows, "\t%zu\n", sq_buffer_bytes(buffer, buffer->rows));
  }
  append_table(text, &rows);
  sq_text_format(text, "\n");
  sq_text_format(&rows, "task\tkind\tresult\toperands\n");
  for (size_t i = 0; i < graph->task_count; i++) append_task_row(&rows, &graph->tasks[i]);
  append_table(text, &rows);
}

// DOT. Nodes are numbered, so that names appear only inside labels.

// Appends the label as an attribute, and frees it. Graphviz reads backslashes and entities there.
static void append_label(sq_text *text, sq_text *label) {
  text->failed |= label->failed;
  sq_text_format(text, "label=\"");
  for (size_t i = 0; i < label->size; i++) {
    static const char specials[] = "\n\"\\&<>";
    static const char *const escapes[] = {"\\n", "\\\"", "\\\\", "&amp;", "&lt;", "&gt;"};
    const char *special = strchr(specials, label->data[i]);
    if (special)
      sq_text_format(text, "%s", escapes[special - specials]);
    else
      sq_text_append(text, &label->data[i], 1);
  }
  sq_text_format(text, "\"");
  sq_text_free(label);
}

// The length of "blk.3" in "blk.3.qkv": up to the first part that is a number, or else all but the last part.
static size_t layer_size(const char *name) {
  size_t size = 0;
  for (const char *part = name, *dot; (dot = strchr(part, '.')); part = dot + 1) {
    size = (size_t)(dot - name);
    if (dot > part && part + strspn(part, "0123456789") == dot) break;
  }
  return size;
}

typedef struct {
  sq_text *text;
  sq_span layer;           // of the open cluster; empty if there is none
  const sq_task **writers; // by buffer: the last so far
  bool *drawn;             // by buffer: it has a node of its own
  sq_text edges;           // which follow all nodes, since an edge in a cluster would draw its ends into it
  const squall_graph *graph;
} drawing;

static void enter_layer(drawing *d, const char *name, size_t id) {
  const sq_span layer = {name, layer_size(name)};
  if (layer.size == d->layer.size && memcmp(name, d->layer.data, layer.size) == 0) return;
  if (d->layer.size) sq_text_format(d->text, "  }\n");
  d->layer = layer;
  if (!layer.size) return;
  sq_text label = {0};
  char *title = strndup(layer.data, layer.size);
  append_name(&label, title ? title : name);
  free(title);
  sq_text_format(d->text, "  subgraph cluster_%zu {\n    ", id);
  append_label(d->text, &label);
  sq_text_format(d->text, ";\n");
}

static void draw_node(drawing *d, char letter, size_t id, const char *name, const char *what, const sq_buffer *shape,
                      const char *style) {
  sq_text label = {0};
  append_name(&label, name);
  sq_text_format(&label, "\n%s ", what);
  append_shape(&label, shape);
  sq_text_format(d->text, "%s%c%zu [", d->layer.size ? "    " : "  ", letter, id);
  append_label(d->text, &label);
  sq_text_format(d->text, "%s];\n", style);
}

static void draw_buffer(drawing *d, const sq_buffer *buffer) {
  static const char *const styles[] = {[SQUALL_SCRATCH] = "",
                                       [SQUALL_INPUT] = ", shape=ellipse, style=filled, fillcolor=lightblue",
                                       [SQUALL_OUTPUT] = ", shape=ellipse, style=filled, fillcolor=palegreen",
                                       [SQUALL_WEIGHT] = ", shape=plaintext, fontcolor=gray40",
                                       [SQUALL_STATE] = ", shape=cylinder, style=filled, fillcolor=wheat"};
  if (d->drawn[buffer->index]) return;
  d->drawn[buffer->index] = true;
  draw_node(d, 'b', buffer->index, buffer->name, role_word(buffer), buffer, styles[buffer->role]);
}

static void draw_read(drawing *d, size_t id, const squall_value *value) {
  const sq_buffer *buffer = value->buffer;
  const sq_task *writer = d->writers[buffer->index];
  if (!writer) draw_buffer(d, buffer);
  sq_text_format(&d->edges, "  %c%zu -> t%zu", writer ? 't' : 'b',
                 writer ? (size_t)(writer - d->graph->tasks) : buffer->index, id);
  sq_text label = {0};
  if (writer && strcmp(writer->name, buffer->name) != 0) append_name(&label, buffer->name);
  append_slice(&label, value);
  if (label.size || label.failed) {
    sq_text_format(&d->edges, " [");
    append_label(&d->edges, &label);
    sq_text_format(&d->edges, "]");
  }
  sq_text_format(&d->edges, ";\n");
}

static void draw_write(drawing *d, size_t id, const sq_buffer *buffer) {
  d->writers[buffer->index] = &d->graph->tasks[id];
  if (buffer->role == SQUALL_SCRATCH) return;
  draw_buffer(d, buffer);
  sq_text_format(&d->edges, "  t%zu -> b%zu;\n", id, buffer->index);
}

static void draw_task(drawing *d, size_t id) {
  const sq_task *task = &d->graph->tasks[id];
  enter_layer(d, task->name, id);
  draw_node(d, 't', id, task->name, kind_word(task), task->output->buffer, "");
  for (size_t i = 0; i < task->input_count; i++)
    if (reads_input(task, i)) draw_read(d, id, task->inputs[i]);
  for (size_t i = 0; i < task->input_count; i++)
    if (writes_input(task, i)) draw_write(d, id, task->inputs[i]->buffer);
  if (task->kind != SQ_USER_KERNEL) draw_write(d, id, task->output->buffer);
}

static void write_dot(const squall_graph *graph, sq_text *text) {
  sq_arena arena = {0};
  drawing d = {text,
               {"", 0},
               SQ_NEW(&arena, const sq_task *, graph->buffer_count),
               SQ_NEW(&arena, bool, graph->buffer_count),
               .graph = graph};
  sq_text_format(text, "digraph squall {\n  node [shape=box, fontname=Helvetica];\n  edge [fontname=Helvetica];\n");
  if (d.writers && d.drawn) {
    // A layer's own buffers are drawn in its cluster, when they are first used. These belong to none.
    for (size_t i = 0; i < graph->buffer_count; i++) {
      const sq_buffer *buffer = graph->buffers[i];
      const bool shared = buffer->role == SQUALL_INPUT || (buffer->role != SQUALL_SCRATCH && !layer_size(buffer->name));
      if (shared) draw_buffer(&d, buffer);
    }
    for (size_t i = 0; i < graph->task_count; i++) draw_task(&d, i);
    enter_layer(&d, "", 0);
  }
  text->failed |= !d.writers || !d.drawn || d.edges.failed;
  sq_text_append(text, d.edges.data, d.edges.size);
  sq_text_format(text, "}\n");
  sq_text_free(&d.edges);
  sq_arena_free(&arena);
}

static squall_status *check_sources(const squall_graph *graph) {
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++)
    if (task->kind == SQ_USER_KERNEL && !task->kernel->source)
      return sq_fail(SQUALL_UNSUPPORTED, "task %s has only a twin in C, which a graph file cannot hold", task->name);
  return NULL;
}

squall_status *squall_graph_write(const squall_graph *graph, const squall_graph_write_options *options, char **text) {
  *text = NULL;
  SQ_TRY(squall_graph_check(graph));
  squall_graph_write_options ours;
  SQ_STRUCT_READ(&ours, options);
  sq_text written = {0};
  switch (ours.format) {
  case SQUALL_GRAPH_TEXT: write_text(graph, &written); break;
  case SQUALL_GRAPH_DOT: write_dot(graph, &written); break;
  case SQUALL_GRAPH_JSON:
    SQ_TRY(check_sources(graph));
    sq_write_json(graph, ours.origin, &written);
    break;
  default: return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no graph format %d", ours.format);
  }
  squall_status *status = sq_text_status(&written);
  if (status) sq_text_free(&written);
  *text = written.data;
  return status;
}

squall_status *squall_graph_hash(const squall_graph *graph, uint64_t *hash) {
  *hash = 0;
  SQ_TRY(squall_graph_check(graph));
  sq_text json = {0};
  sq_write_json(graph, NULL, &json);
  squall_status *status = sq_text_status(&json);
  if (!status) *hash = XXH3_64bits(json.data, json.size);
  sq_text_free(&json);
  return status;
}
