// The built-in tasks: each function checks the shapes and types of its operands, and adds a task.
#include "base/api.h"
#include "taskgraph/graph.h"

#include <inttypes.h>
#include <math.h>

// A task on its way into a graph. The checks below return false once they have recorded a failure that names it.
typedef struct {
  squall_graph *graph;
  sq_task task;
} draft;

#define INPUTS(...)                                                                                                    \
  .inputs = (squall_value *[]){__VA_ARGS__},                                                                           \
  .input_count = sizeof((squall_value *[]){__VA_ARGS__}) / sizeof(squall_value *)

static bool begin(draft *d, const char *name) { return (d->task.name = sq_graph_name(d->graph, name)); }

SQ_PRINTF(2) static void refuse(draft *d, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sq_graph_record(d->graph, sq_annotate(sq_vfail(SQUALL_INVALID_ARGUMENT, format, arguments), "task %s", d->task.name));
  va_end(arguments);
}
#define REQUIRE(d, condition, ...) ((condition) || (refuse(d, __VA_ARGS__), false))

static bool is_readable(draft *d, const char *what, const squall_value *value) {
  return REQUIRE(d, value, "its %s is missing", what) &&
         REQUIRE(d, value->buffer->graph == d->graph, "its %s belongs to another graph", what) &&
         REQUIRE(d, value->buffer->written, "it reads %s, which no earlier task writes", value->buffer->name);
}

static bool has_type(draft *d, const char *what, const squall_value *value, squall_type type) {
  return is_readable(d, what, value) &&
         REQUIRE(d, value->buffer->type == type, "its %s, %s, is %s and must be %s", what, value->buffer->name,
                 sq_type(value->buffer->type)->name, sq_type(type)->name);
}

static bool is_float(draft *d, const char *what, const squall_value *value) {
  return has_type(d, what, value, SQUALL_F32);
}

static bool has_columns(draft *d, const squall_value *value, int64_t columns) {
  return REQUIRE(d, value->columns == columns, "%s has %" PRId64 " columns and must have %" PRId64, value->buffer->name,
                 value->columns, columns);
}

static bool has_rows_of(draft *d, const squall_value *value, const squall_value *other) {
  const sq_buffer *a = value->buffer, *b = other->buffer;
  return REQUIRE(d, a->extent == b->extent && a->rows == b->rows,
                 "%s and %s must have the same rows, and have %" PRId64 " (%s) and %" PRId64 " (%s)", a->name, b->name,
                 a->rows, a->extent ? a->extent->name : "fixed", b->rows, b->extent ? b->extent->name : "fixed");
}

static bool is_whole(draft *d, const squall_value *value) {
  return REQUIRE(d, sq_value_is_whole(value), "it cannot take a slice of %s", value->buffer->name);
}

static bool is_vector(draft *d, const char *what, const squall_value *value) {
  return is_float(d, what, value) &&
         REQUIRE(d, sq_buffer_is_one_row(value->buffer), "its %s, %s, must be one row", what, value->buffer->name);
}

static bool is_indices(draft *d, const char *what, const squall_value *value, int64_t columns) {
  return has_type(d, what, value, SQUALL_I32) && is_whole(d, value) && has_columns(d, value, columns);
}

static bool is_matrix(draft *d, const squall_value *value) {
  return is_readable(d, "weight", value) && is_whole(d, value) &&
         REQUIRE(d, value->buffer->role == SQUALL_WEIGHT && value->buffer->type != SQUALL_I32,
                 "%s must be a weight of real numbers", value->buffer->name);
}

static bool divides(draft *d, const squall_value *value, const char *what, int64_t size) {
  return REQUIRE(d, size > 0 && value->columns % size == 0,
                 "the %" PRId64 " columns of %s are not whole %s of %" PRId64, value->columns, value->buffer->name,
                 what, size);
}

// Adds the task, with a result that has the rows of `like`.
static squall_value *finish(draft *d, const squall_value *like, squall_type type, int64_t columns) {
  const sq_buffer *rows = like->buffer;
  d->task.output =
      sq_graph_add_buffer(d->graph, d->task.name,
                          SQUALL_BUFFER(.type = type, .rows = rows->rows, .extent = rows->extent, .columns = columns));
  return d->task.output ? sq_graph_add_task(d->graph, d->task) : NULL;
}

squall_value *squall_gather(squall_graph *graph, const char *name, squall_value *table, squall_value *indices) {
  draft d = {graph, {.kind = SQ_GATHER, INPUTS(table, indices)}};
  const bool ok = begin(&d, name) && is_readable(&d, "table", table) &&
                  (table->buffer->role == SQUALL_WEIGHT ? is_matrix(&d, table) : is_float(&d, "table", table)) &&
                  is_indices(&d, "list of indices", indices, 1);
  return ok ? finish(&d, indices, SQUALL_F32, table->columns) : NULL;
}

squall_value *squall_norm(squall_graph *graph, const char *name, squall_value *x, const squall_norm_options *options) {
  squall_norm_options o;
  SQ_STRUCT_READ(&o, options);
  const int64_t group = o.group ? o.group : squall_columns(x);
  draft d = {graph, {.kind = SQ_NORM, INPUTS(x, o.weight, o.bias), .norm = {group, o.epsilon, o.centered}}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && divides(&d, x, "groups", group) &&
                  is_vector(&d, "weight", o.weight) && has_columns(&d, o.weight, x->columns) &&
                  (!o.bias || (is_vector(&d, "bias", o.bias) && has_columns(&d, o.bias, x->columns))) &&
                  REQUIRE(&d, isfinite(o.epsilon) && o.epsilon >= 0, "its epsilon is %g", o.epsilon);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

squall_value *squall_matmul_stacked(squall_graph *graph, const char *name, squall_value *x,
                                    squall_value *const *weights, size_t count) {
  squall_value *inputs[1 + SQ_MAX_STACK] = {x};
  draft d = {graph, {.kind = SQ_MATMUL, .inputs = inputs, .input_count = 1 + count}};
  if (!begin(&d, name) || !is_float(&d, "input", x) ||
      !REQUIRE(&d, count >= 1 && count <= SQ_MAX_STACK, "it takes 1 to %d weights, not %zu", SQ_MAX_STACK, count))
    return NULL;
  int64_t columns = 0;
  for (size_t i = 0; i < count; i++) {
    if (!is_matrix(&d, weights[i]) || !has_columns(&d, weights[i], x->columns)) return NULL;
    inputs[1 + i] = weights[i];
    columns += weights[i]->buffer->rows;
  }
  return finish(&d, x, SQUALL_F32, columns);
}

squall_value *squall_matmul(squall_graph *graph, const char *name, squall_value *x, squall_value *weight) {
  return squall_matmul_stacked(graph, name, x, &weight, 1);
}

squall_value *squall_add(squall_graph *graph, const char *name, squall_value *a, squall_value *b) {
  draft d = {graph, {.kind = SQ_ADD, INPUTS(a, b)}};
  const bool ok = begin(&d, name) && is_float(&d, "first operand", a) && is_float(&d, "second operand", b) &&
                  has_columns(&d, b, a->columns) && (sq_buffer_is_one_row(b->buffer) || has_rows_of(&d, b, a));
  return ok ? finish(&d, a, SQUALL_F32, a->columns) : NULL;
}

static bool is_activation(draft *d) {
  return REQUIRE(d, (unsigned)d->task.activation <= SQUALL_RELU_SQUARED, "there is no activation %d",
                 d->task.activation);
}

squall_value *squall_activate(squall_graph *graph, const char *name, squall_value *x, squall_activation activation) {
  draft d = {graph, {.kind = SQ_ACTIVATE, INPUTS(x, NULL), .activation = activation}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && is_activation(&d);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

squall_value *squall_glu(squall_graph *graph, const char *name, squall_value *gate, squall_value *up,
                         squall_activation activation) {
  draft d = {graph, {.kind = SQ_ACTIVATE, INPUTS(gate, up), .activation = activation}};
  const bool ok = begin(&d, name) && is_float(&d, "gate", gate) && is_float(&d, "second operand", up) &&
                  has_columns(&d, up, gate->columns) && has_rows_of(&d, up, gate) && is_activation(&d);
  return ok ? finish(&d, gate, SQUALL_F32, gate->columns) : NULL;
}

squall_value *squall_rope(squall_graph *graph, const char *name, squall_value *x, const squall_rope_options *options) {
  squall_rope_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph,
             {.kind = SQ_ROPE,
              INPUTS(x, o.positions, o.frequencies),
              .rope = {o.head_size, o.pairing, o.magnitude != 0 ? o.magnitude : 1}}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) && divides(&d, x, "heads", o.head_size) &&
                  REQUIRE(&d, o.head_size <= SQ_MAX_HEAD_SIZE, "heads of %" PRId64 " pass the limit of %d", o.head_size,
                          SQ_MAX_HEAD_SIZE) &&
                  is_indices(&d, "list of positions", o.positions, 1) && has_rows_of(&d, o.positions, x) &&
                  is_vector(&d, "list of frequencies", o.frequencies) &&
                  REQUIRE(&d, 2 * o.frequencies->columns <= o.head_size,
                          "%" PRId64 " pairs do not fit a head of %" PRId64, o.frequencies->columns, o.head_size) &&
                  REQUIRE(&d, (unsigned)o.pairing <= SQUALL_ROPE_ADJACENT, "there is no pairing %d", o.pairing) &&
                  REQUIRE(&d, isfinite(o.magnitude), "its magnitude is %g", o.magnitude);
  return ok ? finish(&d, x, SQUALL_F32, x->columns) : NULL;
}

static bool add_store(const draft *attention, squall_value *keys, squall_value *values) {
  squall_value *const *inputs = attention->task.inputs, *places = inputs[2];
  const squall_cache_options *cache = &inputs[1]->buffer->cache;
  draft d = {attention->graph, {.kind = SQ_STORE, INPUTS(keys, values, places, inputs[3]), .output = inputs[1]}};
  d.task.name = sq_arena_format(&d.graph->arena, "%s_store", attention->task.name);
  if (!d.task.name) return sq_graph_record(d.graph, sq_out_of_memory());
  return is_float(&d, "keys", keys) && has_columns(&d, keys, (int64_t)cache->heads * cache->key_size) &&
         is_float(&d, "values", values) && has_columns(&d, values, (int64_t)cache->heads * cache->value_size) &&
         has_rows_of(&d, keys, places) && has_rows_of(&d, values, places) && sq_graph_add_task(d.graph, d.task);
}

squall_value *squall_attention(squall_graph *graph, const char *name, squall_value *queries, squall_value *keys,
                               squall_value *values, const squall_attention_options *options) {
  squall_attention_options o;
  SQ_STRUCT_READ(&o, options);
  draft d = {graph,
             {.kind = SQ_ATTENTION, INPUTS(queries, o.cache, o.places, o.pages), .attention = {o.scale, o.window}}};
  if (!begin(&d, name) || !is_float(&d, "queries", queries) || !is_readable(&d, "cache", o.cache) ||
      !REQUIRE(&d, sq_buffer_is_cache(o.cache->buffer), "%s is not a cache", o.cache->buffer->name))
    return NULL;
  const squall_cache_options *cache = &o.cache->buffer->cache;
  const int64_t heads = queries->columns / cache->key_size;
  if (o.scale == 0) d.task.attention.scale = 1 / sqrtf((float)cache->key_size);
  const bool ok =
      is_whole(&d, o.cache) && divides(&d, queries, "heads", cache->key_size) &&
      REQUIRE(&d, heads % cache->heads == 0, "%" PRId64 " query heads cannot share %d key heads", heads,
              cache->heads) &&
      is_indices(&d, "list of places", o.places, 2) && has_rows_of(&d, o.places, queries) &&
      is_indices(&d, "page table", o.pages, squall_columns(o.pages)) &&
      REQUIRE(&d, !o.pages->buffer->extent, "the rows of its page table cannot vary") &&
      REQUIRE(&d, isfinite(o.scale) && o.window >= 0, "its scale is %g and its window %d", o.scale, o.window) &&
      ((!keys && !values) || add_store(&d, keys, values));
  return ok ? finish(&d, queries, SQUALL_F32, heads * cache->value_size) : NULL;
}

squall_value *squall_argmax(squall_graph *graph, const char *name, squall_value *x) {
  draft d = {graph, {.kind = SQ_ARGMAX, INPUTS(x)}};
  return begin(&d, name) && is_float(&d, "input", x) ? finish(&d, x, SQUALL_I32, 1) : NULL;
}

squall_value *squall_top_k(squall_graph *graph, const char *name, squall_value *x, int64_t count) {
  draft d = {graph, {.kind = SQ_TOP_K, INPUTS(x)}};
  const bool ok = begin(&d, name) && is_float(&d, "input", x) &&
                  REQUIRE(&d, count >= 1 && count <= SQ_MAX_TOP_K && count <= x->columns && x->columns < 1 << 24,
                          "it cannot take the %" PRId64 " largest of %" PRId64 " columns", count, x->columns);
  return ok ? finish(&d, x, SQUALL_F32, 2 * count) : NULL;
}
