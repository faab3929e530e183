// Checking the operands of a built-in task, for the files that add such tasks.
#ifndef SQ_TASKGRAPH_DRAFT_H
#define SQ_TASKGRAPH_DRAFT_H

#include "base/api.h"
#include "taskgraph/graph.h"

#include <inttypes.h>

// A task on its way into a graph. The checks below return false once they have recorded a failure that names it.
typedef struct {
  squall_graph *graph;
  sq_task task;
} draft;

#define INPUTS(...)                                                                                                    \
  .inputs = (squall_value *[]){__VA_ARGS__},                                                                           \
  .input_count = sizeof((squall_value *[]){__VA_ARGS__}) / sizeof(squall_value *)

static inline bool begin(draft *d, const char *name) { return (d->task.name = sq_graph_name(d->graph, name)); }

SQ_PRINTF(2) static inline void refuse(draft *d, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sq_graph_record(d->graph, sq_annotate(sq_vfail(SQUALL_INVALID_ARGUMENT, format, arguments), "task %s", d->task.name));
  va_end(arguments);
}
#define REQUIRE(d, condition, ...) ((condition) || (refuse(d, __VA_ARGS__), false))

static inline bool is_readable(draft *d, const char *what, const squall_value *value) {
  return REQUIRE(d, value, "its %s is missing", what) &&
         REQUIRE(d, value->buffer->graph == d->graph, "its %s belongs to another graph", what) &&
         REQUIRE(d, value->buffer->written, "it reads %s, which no earlier task writes", value->buffer->name);
}

static inline bool has_type(draft *d, const char *what, const squall_value *value, squall_type type) {
  return is_readable(d, what, value) &&
         REQUIRE(d, value->buffer->type == type, "its %s, %s, is %s and must be %s", what, value->buffer->name,
                 sq_type(value->buffer->type)->name, sq_type(type)->name);
}

static inline bool is_float(draft *d, const char *what, const squall_value *value) {
  return has_type(d, what, value, SQUALL_F32);
}

static inline bool has_columns(draft *d, const squall_value *value, int64_t columns) {
  return REQUIRE(d, value->columns == columns, "%s has %" PRId64 " columns and must have %" PRId64, value->buffer->name,
                 value->columns, columns);
}

static inline bool has_rows_of(draft *d, const squall_value *value, const squall_value *other) {
  const sq_buffer *a = value->buffer, *b = other->buffer;
  return REQUIRE(d, a->extent == b->extent && a->rows == b->rows,
                 "%s and %s must have the same rows, and have %" PRId64 " (%s) and %" PRId64 " (%s)", a->name, b->name,
                 a->rows, a->extent ? a->extent->name : "fixed", b->rows, b->extent ? b->extent->name : "fixed");
}

static inline bool is_whole(draft *d, const squall_value *value) {
  return REQUIRE(d, sq_value_is_whole(value), "it cannot take a slice of %s", value->buffer->name);
}

static inline bool is_vector(draft *d, const char *what, const squall_value *value) {
  return is_float(d, what, value) &&
         REQUIRE(d, sq_buffer_is_one_row(value->buffer), "its %s, %s, must be one row", what, value->buffer->name);
}

static inline bool is_optional_vector(draft *d, const char *what, const squall_value *value, int64_t columns) {
  return !value || (is_vector(d, what, value) && has_columns(d, value, columns));
}

static inline bool is_indices(draft *d, const char *what, const squall_value *value, int64_t columns) {
  return has_type(d, what, value, SQUALL_I32) && is_whole(d, value) && has_columns(d, value, columns);
}

static inline bool is_stack(draft *d, const squall_value *value) {
  return is_readable(d, "weight", value) && is_whole(d, value) &&
         REQUIRE(d, value->buffer->role == SQUALL_WEIGHT && value->buffer->type != SQUALL_I32,
                 "%s must be a weight of real numbers", value->buffer->name);
}

static inline bool is_matrix(draft *d, const squall_value *value) {
  return is_stack(d, value) &&
         REQUIRE(d, value->buffer->matrices == 1, "%s is a stack of matrices", value->buffer->name);
}

// It has one row for all, or one for each of `other`.
static inline bool serves_rows_of(draft *d, const squall_value *value, const squall_value *other) {
  return sq_buffer_is_one_row(value->buffer) || has_rows_of(d, value, other);
}

static inline bool divides(draft *d, const squall_value *value, const char *what, int64_t size) {
  return REQUIRE(d, size > 0 && value->columns % size == 0,
                 "the %" PRId64 " columns of %s are not whole %s of %" PRId64, value->columns, value->buffer->name,
                 what, size);
}

// The state and places of a recurrent task, whose first input has been checked.
static inline bool has_state(draft *d) {
  const squall_value *state = d->task.inputs[SQ_STATE], *places = d->task.inputs[SQ_STATE_PLACES];
  for (size_t i = 0; state && i < d->task.input_count; i++)
    if (!REQUIRE(d, i == SQ_STATE || !d->task.inputs[i] || d->task.inputs[i]->buffer != state->buffer,
                 "its state, %s, cannot also be another of its operands", state->buffer->name))
      return false;
  return is_float(d, "state", state) && is_whole(d, state) &&
         REQUIRE(d, state->buffer->role == SQUALL_STATE, "%s must have the role of state", state->buffer->name) &&
         is_indices(d, "list of places", places, 2) && has_rows_of(d, places, d->task.inputs[0]);
}

// Adds the task, with a result that has the rows of `like`.
static inline squall_value *finish(draft *d, const squall_value *like, squall_type type, int64_t columns) {
  const sq_buffer *rows = like->buffer;
  d->task.output =
      sq_graph_add_buffer(d->graph, d->task.name,
                          SQUALL_BUFFER(.type = type, .rows = rows->rows, .extent = rows->extent, .columns = columns));
  return d->task.output ? sq_graph_add_task(d->graph, d->task) : NULL;
}

#endif
