// JSON is written as text, and not through Jansson, for a layout that people can edit and for floats that stay short.
#include "taskgraph/file/write.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// What tasks do with a buffer, where that decides how its data is written.
typedef enum { OTHER_USE, RESULT, NORM_WEIGHT, EXACT } use;

typedef struct {
  const squall_graph *graph;
  const squall_graph_file *origin;
  sq_text *text;
  use *uses;                 // by buffer
  const char **extent_names; // by extent: a graph's need not differ, and a file's must
  sq_names source_names;     // by their text
  sq_arena arena;
} writer;

#define PUT(w, ...) sq_text_format((w)->text, __VA_ARGS__)

static void put_string(writer *w, const char *string) { sq_append_quoted(w->text, sq_span_of(string)); }

// JSON has no infinity and no NaN, and expressions do.
static void put_real(writer *w, double value, bool as_float) {
  const char *quote = isfinite(value) ? "" : "\"";
  PUT(w, "%s", quote);
  sq_append_number(w->text, sq_real(value), as_float);
  PUT(w, "%s", quote);
}

static void text_field(writer *w, const char *key, const char *string) {
  PUT(w, ", \"%s\": ", key);
  put_string(w, string);
}

static void integer_field(writer *w, const char *key, int64_t value) { PUT(w, ", \"%s\": %" PRId64, key, value); }

static void flag_field(writer *w, const char *key, bool value) {
  if (value) PUT(w, ", \"%s\": true", key);
}

static void real_field(writer *w, const char *key, double value, bool as_float) {
  PUT(w, ", \"%s\": ", key);
  put_real(w, value, as_float);
}

static void begin_item(writer *w, bool first, const char *name) {
  PUT(w, "%s\n    {\"name\": ", first ? "" : ",");
  put_string(w, name);
}

// `name`, or "name#index" if that is taken.
static const char *claim_name(writer *w, sq_names *taken, const char *name, size_t index) {
  while (name && sq_names_find(taken, name)) name = sq_arena_format(&w->arena, "%s#%zu", name, index);
  w->text->failed |= !name || !sq_names_add(taken, &w->arena, name, w);
  return name ? name : "";
}

static void write_extents(writer *w) {
  if (w->graph->extent_count == 0) return;
  sq_names taken = {0};
  PUT(w, "  \"extents\": {");
  for (size_t i = 0; i < w->graph->extent_count; i++) {
    PUT(w, "%s", i ? ", " : "");
    put_string(w, w->extent_names[i] = claim_name(w, &taken, w->graph->extents[i]->name, i));
    PUT(w, ": %" PRId64, w->graph->extents[i]->capacity);
  }
  PUT(w, "},\n");
}

// The shortest recipe that gives exactly the buffer's data.
static sq_recipe exact_recipe(const sq_buffer *buffer) {
  if (!buffer->data) return (sq_recipe){SQ_FILL};
  const size_t count = sq_element_count(buffer);
  const double first = sq_element(buffer->type, buffer->data, 0);
  const double step = buffer->type == SQUALL_I32 && count > 2 ? sq_element(SQUALL_I32, buffer->data, 1) - first : 0;
  for (size_t i = 1; i < count; i++)
    if (sq_element(buffer->type, buffer->data, i) != first + step * (double)i) return (sq_recipe){SQ_VALUES};
  return (sq_recipe){step != 0 ? SQ_IOTA : SQ_FILL, first, step};
}

// Weights get unit gain and norms stay near 1, so that the numbers of a deep graph stay in a real model's range.
static sq_recipe recipe_for(const writer *w, const sq_buffer *buffer) {
  const sq_recipe *known = w->origin ? sq_names_find(&w->origin->recipes, buffer->name) : NULL;
  const use how = w->uses[buffer->index];
  if (known && known->kind != SQ_VALUES && known->kind != SQ_FORMULA) return *known;
  if (known || !sq_buffer_is_bulk(buffer) || how == EXACT) return exact_recipe(buffer);
  if (buffer->role != SQUALL_WEIGHT) return SQ_STANDARD_NORMAL;
  return (sq_recipe){SQ_NORMAL, how == NORM_WEIGHT, buffer->rows > 1 ? 1 / sqrt((double)buffer->columns) : 0.25, -1};
}

static void put_element(writer *w, const sq_buffer *buffer, const char *before, double value, bool as_float) {
  PUT(w, "%s", before);
  if (buffer->type == SQUALL_I32)
    PUT(w, "%" PRId64, (int64_t)value);
  else
    put_real(w, value, as_float);
}

// In full, since nobody knows where the JSON will go.
static void put_path(writer *w, const char *path) {
  char *full = realpath(path, NULL);
  put_string(w, full ? full : path);
  free(full);
}

static void write_data(writer *w, const sq_buffer *buffer) {
  const sq_recipe recipe = recipe_for(w, buffer);
  PUT(w, ", \"data\": {");
  switch (recipe.kind) {
  case SQ_NORMAL:
    PUT(w, "\"random\": \"normal\"");
    if (recipe.base != 0) real_field(w, "mean", recipe.base, false);
    if (recipe.spread != 1) real_field(w, "deviation", recipe.spread, false);
    break;
  case SQ_UNIFORM:
    put_element(w, buffer, "\"random\": \"uniform\", \"low\": ", recipe.base, false);
    put_element(w, buffer, ", \"high\": ", recipe.spread, false);
    break;
  case SQ_FILL: put_element(w, buffer, "\"fill\": ", recipe.base, true); break;
  case SQ_IOTA:
    put_element(w, buffer, "\"iota\": ", recipe.base, false);
    if (recipe.spread != 1) put_element(w, buffer, ", \"step\": ", recipe.spread, false);
    break;
  case SQ_VALUES:
  case SQ_FORMULA:
    for (size_t i = 0; i < sq_element_count(buffer); i++)
      put_element(w, buffer, i ? ", " : "\"values\": [", sq_element(buffer->type, buffer->data, i), true);
    PUT(w, "]");
    break;
  case SQ_NPY:
    PUT(w, "\"npy\": ");
    put_path(w, recipe.text);
    break;
  }
  if (recipe.kind <= SQ_UNIFORM && recipe.seed >= 0) integer_field(w, "seed", recipe.seed);
  PUT(w, "}");
}

static void write_buffer(writer *w, const sq_buffer *buffer) {
  const squall_cache_options *cache = &buffer->cache;
  if (sq_buffer_is_cache(buffer)) {
    PUT(w, ", \"cache\": {\"pages\": %d, \"heads\": %d, \"key_size\": %d, \"value_size\": %d", cache->pages,
        cache->heads, cache->key_size, cache->value_size);
    flag_field(w, "latent", cache->latent);
    if (cache->key_type) text_field(w, "key_type", sq_cache_type_words[cache->key_type]);
    if (cache->value_type && !cache->latent) text_field(w, "value_type", sq_cache_type_words[cache->value_type]);
    PUT(w, "}");
    return;
  }
  text_field(w, "role", sq_role_words[buffer->role]);
  if (buffer->type != SQUALL_F32) text_field(w, "type", sq_type(buffer->type)->name);
  if (buffer->extent)
    text_field(w, "extent", w->extent_names[buffer->extent->index]);
  else if (buffer->rows > 1)
    integer_field(w, "rows", buffer->rows);
  integer_field(w, "columns", buffer->columns);
  if (buffer->matrices > 1) integer_field(w, "matrices", buffer->matrices);
  if (buffer->data || buffer->role == SQUALL_INPUT || buffer->role == SQUALL_WEIGHT) write_data(w, buffer);
}

static void write_buffers(writer *w) {
  PUT(w, "  \"buffers\": [");
  for (size_t i = 0, count = 0; i < w->graph->buffer_count; i++) {
    if (w->uses[i] == RESULT) continue;
    begin_item(w, count++ == 0, w->graph->buffers[i]->name);
    write_buffer(w, w->graph->buffers[i]);
    PUT(w, "}");
  }
  PUT(w, "\n  ],\n");
}

static void write_lines(writer *w, const char *source) {
  PUT(w, ": [");
  for (const char *line = source; *line;) {
    const size_t size = strcspn(line, "\n");
    PUT(w, "%s\n      ", line == source ? "" : ",");
    sq_append_quoted(w->text, (sq_span){line, size});
    line += size + (line[size] == '\n');
  }
  PUT(w, "\n    ]");
}

static void write_sources(writer *w) {
  sq_names taken = {0};
  for (size_t i = 0; i < w->graph->task_count; i++) {
    const squall_kernel_options *kernel = w->graph->tasks[i].kind == SQ_USER_KERNEL ? w->graph->tasks[i].kernel : NULL;
    if (!kernel || !kernel->source || sq_names_find(&w->source_names, kernel->source)) continue;
    PUT(w, "%s\n    ", taken.count ? "," : "  \"sources\": {");
    const char *name = claim_name(w, &taken, kernel->source_name ? kernel->source_name : kernel->entry, taken.count);
    w->text->failed |= !sq_names_add(&w->source_names, &w->arena, kernel->source, (void *)name);
    put_string(w, name);
    write_lines(w, kernel->source);
  }
  if (taken.count) PUT(w, "\n  },\n");
}

static void operand_field(writer *w, const char *key, const squall_value *value) {
  if (!value) return;
  PUT(w, ", \"%s\": %s", key, sq_value_is_whole(value) ? "" : "{\"of\": ");
  put_string(w, value->buffer->name);
  if (!sq_value_is_whole(value))
    PUT(w, ", \"first\": %" PRId64 ", \"columns\": %" PRId64 "}", value->first, value->columns);
}

static void write_argument(writer *w, const squall_kernel_options *kernel, const squall_argument *argument) {
  PUT(w, "%s{\"%s\": ", argument == kernel->arguments ? "" : ", ", sq_argument_words[argument->kind]);
  if (sq_argument_is_buffer(argument))
    put_string(w, argument->buffer->buffer->name);
  else if (argument->kind == SQUALL_ARGUMENT_ROWS)
    put_string(w, w->extent_names[kernel->extent->index]);
  else if (argument->kind == SQUALL_ARGUMENT_FLOAT)
    put_real(w, (float)argument->real, true);
  else
    PUT(w, "%" PRId64, argument->integer);
  PUT(w, "}");
}

static void work_size_field(writer *w, const char *key, const size_t sizes[3]) {
  if (!sizes[0]) return;
  PUT(w, ", \"%s\": [%zu", key, sizes[0]);
  for (int i = 1; i < 3 && sizes[i]; i++) PUT(w, ", %zu", sizes[i]);
  PUT(w, "]");
}

static void write_kernel(writer *w, const squall_kernel_options *kernel) {
  const char *source = kernel->source ? sq_names_find(&w->source_names, kernel->source) : NULL;
  if (source) text_field(w, "source", source);
  text_field(w, "entry", kernel->entry);
  if (kernel->build_options) text_field(w, "options", kernel->build_options);
  PUT(w, ", \"arguments\": [");
  for (size_t i = 0; i < kernel->argument_count; i++) write_argument(w, kernel, &kernel->arguments[i]);
  PUT(w, "]");
  work_size_field(w, "global", kernel->global_size);
  work_size_field(w, "local", kernel->local_size);
  if (kernel->extent) text_field(w, "extent", w->extent_names[kernel->extent->index]);
  if (kernel->bytes > 0) real_field(w, "bytes", kernel->bytes, false);
  if (kernel->operations > 0) real_field(w, "operations", kernel->operations, false);
}

static void write_operands(writer *w, const sq_task *task) {
  const char *const *keys = sq_operand_words[sq_task_form(task)];
  const bool stacked = task->kind == SQ_MATMUL && task->input_count > 2;
  for (size_t i = 0; i < (stacked ? 1 : task->input_count) && keys[i]; i++) operand_field(w, keys[i], task->inputs[i]);
  for (size_t i = 1; stacked && i < task->input_count; i++) {
    PUT(w, "%s", i == 1 ? ", \"weight\": [" : ", ");
    put_string(w, task->inputs[i]->buffer->name);
  }
  if (stacked) PUT(w, "]");
  if (task > w->graph->tasks && task[-1].kind == SQ_STORE) {
    operand_field(w, "keys", task[-1].inputs[0]);
    operand_field(w, "values", task[-1].inputs[1]);
  }
}

static void write_attention(writer *w, const sq_task *task) {
  real_field(w, "scale", task->attention.scale, true);
  if (task->attention.window) integer_field(w, "window", task->attention.window);
  flag_field(w, "chunked", task->attention.chunked);
  if (task->attention.soft_cap > 0) real_field(w, "soft_cap", task->attention.soft_cap, true);
  flag_field(w, "bias_by_head", task->attention.bias_tokens < squall_columns(task->inputs[SQ_ATTENTION_BIAS]));
  flag_field(w, "bias_by_distance", task->attention.by_distance);
}

static void write_route(writer *w, const squall_route_options *o) {
  integer_field(w, "count", o->count);
  flag_field(w, "sigmoid", o->sigmoid);
  if (o->groups > 1) {
    integer_field(w, "groups", o->groups);
    integer_field(w, "kept_groups", o->kept_groups);
    integer_field(w, "group_best", o->group_best);
  }
  flag_field(w, "normalize", o->normalize);
  if (o->scale != 1) real_field(w, "scale", o->scale, true);
  if (o->margin != 0) real_field(w, "margin", o->margin, true);
}

static void write_settings(writer *w, const sq_task *task) {
  switch (task->kind) {
  case SQ_NORM:
    real_field(w, "epsilon", task->norm.epsilon, true);
    if (task->norm.group != task->output->columns) integer_field(w, "group", task->norm.group);
    flag_field(w, "centered", task->norm.centered);
    break;
  case SQ_TOP_K: integer_field(w, "count", task->output->columns / 2); break;
  case SQ_ACTIVATE: text_field(w, "activation", sq_activation_words[task->activation]); break;
  case SQ_ROPE:
    integer_field(w, "head_size", task->rope.head_size);
    text_field(w, "pairing", sq_pairing_words[task->rope.pairing]);
    if (task->rope.magnitude != 1) real_field(w, "magnitude", task->rope.magnitude, true);
    break;
  case SQ_ATTENTION: write_attention(w, task); break;
  case SQ_LINEAR_ATTENTION: flag_field(w, "reads_first", task->matrix.reads_first); break;
  case SQ_DELTA_RULE: flag_field(w, "tiled", task->matrix.tiled); break;
  case SQ_ROUTE: write_route(w, &task->route); break;
  case SQ_MIX: integer_field(w, "parts", task->parts); break;
  case SQ_SCALE: real_field(w, "factor", task->constant, true); break;
  case SQ_CLAMP:
  case SQ_SOFT_CAP: real_field(w, "limit", task->constant, true); break;
  case SQ_STATISTIC:
    real_field(w, "mean", task->statistic.mean, true);
    real_field(w, "deviation", task->statistic.deviation, true);
    real_field(w, "rms", task->statistic.rms, true);
    break;
  case SQ_USER_KERNEL: write_kernel(w, task->kernel); break;
  default: break;
  }
}

static void write_tasks(writer *w) {
  PUT(w, "  \"tasks\": [");
  for (size_t i = 0, count = 0; i < w->graph->task_count; i++) {
    const sq_task *task = &w->graph->tasks[i];
    if (task->kind == SQ_STORE) continue;
    begin_item(w, count++ == 0, task->name);
    text_field(w, "kind", sq_form_words[sq_task_form(task)]);
    write_operands(w, task);
    write_settings(w, task);
    flag_field(w, "output", task->kind != SQ_USER_KERNEL && task->output->buffer->role == SQUALL_OUTPUT);
    PUT(w, "}");
  }
  PUT(w, "\n  ]\n");
}

static void note_use(use *uses, const squall_value *vector, use how) {
  if (vector && uses[vector->buffer->index] == OTHER_USE) uses[vector->buffer->index] = how;
}

static void find_uses(const squall_graph *graph, use *uses) {
  for (const sq_task *task = graph->tasks; task < graph->tasks + graph->task_count; task++) {
    if (task->kind != SQ_STORE && task->kind != SQ_USER_KERNEL) uses[task->output->buffer->index] = RESULT;
    if (task->kind == SQ_NORM) note_use(uses, task->inputs[1], NORM_WEIGHT);
    if (task->kind == SQ_ROPE) note_use(uses, task->inputs[2], EXACT);
    if (task->kind == SQ_SCAN) note_use(uses, task->inputs[SQ_SCAN_RATES], EXACT);
    if (task->kind == SQ_DELTA_RULE) note_use(uses, task->inputs[SQ_DELTA_RATES], EXACT);
    if (task->kind == SQ_JOIN) note_use(uses, task->inputs[SQ_MAX_JOIN], EXACT);
    if (task->kind == SQ_ATTENTION) note_use(uses, task->inputs[SQ_ATTENTION_SLOPES], EXACT);
  }
}

void sq_write_json(const squall_graph *graph, const squall_graph_file *origin, sq_text *text) {
  writer w = {graph, origin, text};
  w.uses = SQ_NEW(&w.arena, use, graph->buffer_count);
  w.extent_names = SQ_NEW(&w.arena, const char *, graph->extent_count);
  if (w.uses && w.extent_names) {
    find_uses(graph, w.uses);
    PUT(&w, "{\n  \"squall_graph\": %d,\n", SQ_GRAPH_FILE_VERSION);
    write_extents(&w);
    write_buffers(&w);
    write_sources(&w);
    write_tasks(&w);
    PUT(&w, "}\n");
  } else {
    text->failed = true;
  }
  sq_arena_free(&w.arena);
}
