// A graph's bookkeeping: its failure, names, extents, buffers and list of tasks.
#include "taskgraph/graph.h"

#include "base/api.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct sq_scope {
  const char *name; // whole
  const struct sq_scope *outer;
};

squall_status *squall_graph_create(squall_graph **graph) {
  *graph = calloc(1, sizeof **graph);
  return *graph ? NULL : sq_out_of_memory();
}

void squall_graph_free(squall_graph *graph) {
  if (!graph) return;
  squall_status_free(graph->failure);
  sq_arena_free(&graph->arena);
  free(graph);
}

squall_status *squall_graph_check(const squall_graph *graph) {
  const squall_status *failure = graph->failure;
  return failure ? sq_fail(squall_status_code(failure), "%s", squall_status_message(failure)) : NULL;
}

bool squall_graph_failed(const squall_graph *graph) { return graph->failure; }

void *sq_graph_record(squall_graph *graph, squall_status *status) {
  graph->failure = sq_first_failure(graph->failure, status);
  return NULL;
}

squall_value *squall_graph_fail(squall_graph *graph, squall_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sq_graph_record(graph, sq_vfail(code, format, arguments));
  va_end(arguments);
  return NULL;
}

const char *sq_graph_name(squall_graph *graph, const char *name) {
  if (graph->failure) return NULL;
  if (!name || !*name) return sq_graph_record(graph, sq_fail(SQUALL_INVALID_ARGUMENT, "a name is empty"));
  const char *whole = graph->scope ? sq_arena_format(&graph->arena, "%s.%s", graph->scope->name, name)
                                   : sq_arena_copy(&graph->arena, name, strlen(name));
  return whole ? whole : sq_graph_record(graph, sq_out_of_memory());
}

const char *sq_graph_local_name(const squall_graph *graph, const char *name) {
  const size_t size = graph->scope ? strlen(graph->scope->name) : 0;
  return size && strncmp(name, graph->scope->name, size) == 0 && name[size] == '.' ? name + size + 1 : name;
}

void squall_graph_enter(squall_graph *graph, const char *name) {
  const char *whole = sq_graph_name(graph, name);
  if (!whole) return;
  struct sq_scope *scope = SQ_NEW(&graph->arena, struct sq_scope, 1);
  if (!scope) {
    sq_graph_record(graph, sq_out_of_memory());
    return;
  }
  *scope = (struct sq_scope){whole, graph->scope};
  graph->scope = scope;
}

void squall_graph_leave(squall_graph *graph) {
  if (graph->scope)
    graph->scope = graph->scope->outer;
  else
    squall_graph_fail(graph, SQUALL_INVALID_ARGUMENT, "squall_graph_leave has no subgraph to leave");
}

squall_value *squall_graph_find(const squall_graph *graph, const char *name) {
  sq_buffer *buffer = sq_names_find(&graph->buffer_names, name);
  return buffer ? &buffer->whole : NULL;
}

static bool is_dimension(int64_t size) { return size >= 1 && size <= SQ_MAX_DIMENSION; }

squall_extent *squall_graph_extent(squall_graph *graph, const char *name, int64_t capacity) {
  if (!(name = sq_graph_name(graph, name))) return NULL;
  if (!is_dimension(capacity))
    return sq_graph_record(graph, sq_fail(SQUALL_INVALID_ARGUMENT, "extent %s: %" PRId64 " rows is outside 1 to %d",
                                          name, capacity, SQ_MAX_DIMENSION));
  squall_extent *extent = SQ_NEW(&graph->arena, squall_extent, 1);
  squall_extent **extents = sq_arena_grow(&graph->arena, graph->extents, graph->extent_count, sizeof(squall_extent *));
  if (!extent || !extents) return sq_graph_record(graph, sq_out_of_memory());
  *extent = (squall_extent){name, graph->extent_count, capacity};
  graph->extents = extents;
  return extents[graph->extent_count++] = extent;
}

static squall_status *check_buffer(const squall_graph *graph, const sq_buffer *buffer) {
  const sq_type_info *type = sq_type(buffer->type);
  const squall_code code = SQUALL_INVALID_ARGUMENT;
  const squall_extent *extent = buffer->extent;
  if (sq_names_find(&graph->buffer_names, buffer->name)) return sq_fail(code, "the name is used twice");
  if ((unsigned)buffer->role > SQUALL_STATE) return sq_fail(code, "there is no role %d", buffer->role);
  if (!type) return sq_fail(code, "there is no type %d", buffer->type);
  if (!type->decode && buffer->type != SQUALL_I32)
    return sq_fail(SQUALL_UNSUPPORTED, "the type %s is not supported", type->name);
  if (!is_dimension(buffer->rows) || !is_dimension(buffer->columns))
    return sq_fail(code, "[%" PRId64 ", %" PRId64 "] has a size outside 1 to %d", buffer->rows, buffer->columns,
                   SQ_MAX_DIMENSION);
  if (buffer->columns % type->block_size)
    return sq_fail(code, "%" PRId64 " columns are not whole %s blocks of %d", buffer->columns, type->name,
                   type->block_size);
  if (buffer->matrices < 1 || buffer->matrices > SQ_MAX_MATRICES || buffer->rows % buffer->matrices)
    return sq_fail(code, "%" PRId64 " rows cannot be a stack of %" PRId64 " equal matrices, of which the limit is %d",
                   buffer->rows, buffer->matrices, SQ_MAX_MATRICES);
  if (buffer->matrices > 1 && buffer->role != SQUALL_WEIGHT) return sq_fail(code, "only a weight can be a stack");
  if (extent && !sq_graph_has_extent(graph, extent)) return sq_fail(code, "its extent belongs to another graph");
  const bool lasts = buffer->role == SQUALL_WEIGHT || buffer->role == SQUALL_STATE;
  if (extent && lasts) return sq_fail(code, "the rows of a weight or of state cannot vary");
  if (buffer->data && !lasts && buffer->role != SQUALL_INPUT)
    return sq_fail(code, "only a weight, state or an input can start with data");
  return NULL;
}

squall_value *sq_graph_add_buffer(squall_graph *graph, const char *name, const squall_buffer_options *options) {
  sq_buffer *buffer = SQ_NEW(&graph->arena, sq_buffer, 1);
  sq_buffer **buffers = sq_arena_grow(&graph->arena, graph->buffers, graph->buffer_count, sizeof(sq_buffer *));
  if (!buffer || !buffers) return sq_graph_record(graph, sq_out_of_memory());
  const int64_t fixed_rows = options->rows ? options->rows : 1;
  *buffer = (sq_buffer){
      .name = name,
      .index = graph->buffer_count,
      .role = options->role,
      .type = options->type,
      .extent = options->extent,
      .rows = options->extent ? options->extent->capacity : fixed_rows,
      .columns = options->columns,
      .data = options->data,
      .mapped = options->mapped,
      .matrices = options->matrices ? options->matrices : 1,
      .whole = {buffer, 0, options->columns},
      .graph = graph,
      .written = options->role != SQUALL_SCRATCH && options->role != SQUALL_OUTPUT,
  };
  squall_status *status = sq_annotate(check_buffer(graph, buffer), "%s", name);
  if (!status && !sq_names_add(&graph->buffer_names, &graph->arena, name, buffer)) status = sq_out_of_memory();
  if (status) return sq_graph_record(graph, status);
  graph->buffers = buffers;
  buffers[graph->buffer_count++] = buffer;
  return &buffer->whole;
}

squall_value *squall_buffer(squall_graph *graph, const char *name, const squall_buffer_options *options) {
  squall_buffer_options ours;
  SQ_STRUCT_READ(&ours, options);
  return (name = sq_graph_name(graph, name)) ? sq_graph_add_buffer(graph, name, &ours) : NULL;
}

bool squall_graph_buffer(const squall_graph *graph, size_t index, squall_buffer_info *info) {
  if (index >= graph->buffer_count) return false;
  sq_buffer *b = graph->buffers[index];
  const squall_buffer_info ours = {sizeof ours, b->name, &b->whole,  b->role,
                                   b->type,     b->rows, b->columns, sq_buffer_bytes(b, b->rows)};
  SQ_STRUCT_WRITE(info, &ours);
  return true;
}

squall_status *sq_buffer_copy_rows(const sq_buffer *buffer, int64_t first, int64_t count, void *rows) {
  if (buffer->source.fill) return buffer->source.fill(buffer->source.user, first, count, rows);
  const size_t bytes = sq_buffer_bytes(buffer, 1);
  for (int64_t row = first; row < first + count; row++, rows = (char *)rows + bytes)
    memcpy(rows, (const char *)buffer->data + (size_t)(buffer->period ? row % buffer->period : row) * bytes, bytes);
  return NULL;
}

squall_value *squall_constant(squall_graph *graph, const char *name, int64_t columns, float **values) {
  *values = NULL;
  squall_value *value = squall_buffer(graph, name, SQUALL_BUFFER(.role = SQUALL_WEIGHT, .columns = columns));
  if (!value) return NULL;
  value->buffer->data = *values = SQ_NEW(&graph->arena, float, (size_t)columns);
  return *values ? value : sq_graph_record(graph, sq_out_of_memory());
}

static squall_status *check_cached(const char *what, squall_cache_type type, int size) {
  if ((unsigned)type > SQUALL_CACHE_Q4_0) return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no cache type %d", type);
  const sq_type_info *info = sq_type(sq_cached_type(type));
  if (size % info->block_size == 0) return NULL;
  return sq_fail(SQUALL_UNSUPPORTED, "%s of %d cannot be cached as %s, which takes multiples of %d; use F16 or F32",
                 what, size, info->name, info->block_size);
}

static squall_status *check_cache(const squall_cache_options *cache) {
  if (cache->pages < 1 || cache->heads < 1 || cache->key_size < 1 || cache->value_size < 1)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "a cache needs pages, heads and their sizes");
  if (cache->key_size > SQ_MAX_HEAD_SIZE || cache->value_size > SQ_MAX_HEAD_SIZE)
    return sq_fail(SQUALL_UNSUPPORTED, "keys of %d and values of %d pass the limit of %d", cache->key_size,
                   cache->value_size, SQ_MAX_HEAD_SIZE);
  if (cache->latent && cache->value_size > cache->key_size)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "latent keys of %d cannot hold values of %d", cache->key_size,
                   cache->value_size);
  SQ_TRY(check_cached("keys", cache->key_type, cache->key_size));
  return check_cached("values", cache->value_type, cache->value_size);
}

squall_value *squall_cache(squall_graph *graph, const char *name, const squall_cache_options *options) {
  squall_cache_options cache;
  SQ_STRUCT_READ(&cache, options);
  if (!cache.key_type) cache.key_type = graph->key_type;
  if (!cache.value_type) cache.value_type = graph->value_type;
  if (cache.latent) cache.value_type = cache.key_type;
  if (!(name = sq_graph_name(graph, name))) return NULL;
  squall_status *status = sq_annotate(check_cache(&cache), "%s", name);
  if (status) return sq_graph_record(graph, status);
  squall_value *value = sq_graph_add_buffer(graph, name,
                                            SQUALL_BUFFER(.role = SQUALL_STATE, .type = SQUALL_F16,
                                                          .rows = (int64_t)cache.pages * SQUALL_PAGE_TOKENS,
                                                          .columns = cache.heads * (int64_t)sq_head_bytes(&cache) / 2));
  if (value) value->buffer->cache = cache;
  return value;
}

squall_value *squall_output(squall_graph *graph, squall_value *value) {
  if (!value || value->buffer->graph != graph)
    return squall_graph_fail(graph, SQUALL_INVALID_ARGUMENT, "squall_output needs a value of this graph");
  sq_buffer *buffer = value->buffer;
  if (!sq_value_is_whole(value) || (buffer->role != SQUALL_SCRATCH && buffer->role != SQUALL_OUTPUT))
    return squall_graph_fail(graph, SQUALL_INVALID_ARGUMENT, "%s: only a task's whole result can become an output",
                             buffer->name);
  buffer->role = SQUALL_OUTPUT;
  return value;
}

squall_value *squall_slice(squall_graph *graph, squall_value *value, int64_t first, int64_t count) {
  if (!value) return squall_graph_fail(graph, SQUALL_INVALID_ARGUMENT, "squall_slice needs a value");
  if (first < 0 || count < 1 || count > value->columns - first)
    return squall_graph_fail(graph, SQUALL_INVALID_ARGUMENT,
                             "%s: %" PRId64 " columns from %" PRId64 " do not lie within its %" PRId64,
                             value->buffer->name, count, first, value->columns);
  squall_value *slice = SQ_NEW(&graph->arena, squall_value, 1);
  if (!slice) return sq_graph_record(graph, sq_out_of_memory());
  *slice = (squall_value){value->buffer, value->first + first, count};
  return slice;
}

int64_t squall_columns(const squall_value *value) { return value ? value->columns : 0; }

squall_value *sq_graph_add_task(squall_graph *graph, sq_task task) {
  if (sq_names_find(&graph->task_names, task.name))
    return squall_graph_fail(graph, SQUALL_INVALID_ARGUMENT, "task %s: the name is used twice", task.name);
  task.inputs = (squall_value **)sq_arena_copy(&graph->arena, task.inputs, task.input_count * sizeof(squall_value *));
  sq_task *tasks = sq_arena_grow(&graph->arena, graph->tasks, graph->task_count, sizeof task);
  if (!task.inputs || !tasks || !sq_names_add(&graph->task_names, &graph->arena, task.name, graph))
    return sq_graph_record(graph, sq_out_of_memory());
  for (size_t i = 0; i < task.input_count; i++)
    if (task.inputs[i]) task.inputs[i]->buffer->reads++;
  task.output->buffer->written = true;
  graph->tasks = tasks;
  tasks[graph->task_count++] = task;
  return graph->follower.follow ? graph->follower.follow(graph->follower.user, &task) : task.output;
}

size_t sq_buffer_bytes(const sq_buffer *buffer, int64_t rows) {
  return (size_t)rows * sq_type_bytes(buffer->type, buffer->columns);
}
