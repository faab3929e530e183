// Checking a user's kernel, and adding it as a task.
#include "taskgraph/user_kernel.h"

#include "base/api.h"
#include "taskgraph/graph.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MAX_ARGUMENTS = 256 };

static squall_status *check_buffer(const squall_graph *graph, const squall_argument *argument) {
  const squall_code code = SQUALL_INVALID_ARGUMENT;
  if (!argument->buffer || argument->buffer->buffer->graph != graph)
    return sq_fail(code, "it is no buffer of this graph");
  const sq_buffer *buffer = argument->buffer->buffer;
  if (!sq_value_is_whole(argument->buffer)) return sq_fail(code, "a kernel cannot take a slice of %s", buffer->name);
  if (sq_buffer_is_cache(buffer)) return sq_fail(code, "only attention can use the cache %s", buffer->name);
  if (argument->kind != SQUALL_ARGUMENT_WRITE && !buffer->written)
    return sq_fail(code, "it reads %s, which no earlier task writes", buffer->name);
  if (sq_argument_is_written(argument) && (buffer->role == SQUALL_WEIGHT || buffer->role == SQUALL_INPUT))
    return sq_fail(code, "it writes %s, which is %s", buffer->name,
                   buffer->role == SQUALL_INPUT ? "an input" : "a weight");
  return NULL;
}

static squall_status *check_argument(const squall_graph *graph, const squall_kernel_options *kernel, size_t index) {
  const squall_argument *argument = &kernel->arguments[index];
  const squall_code code = SQUALL_INVALID_ARGUMENT;
  const int64_t number = argument->integer;
  if ((unsigned)argument->kind > SQUALL_ARGUMENT_ROWS) return sq_fail(code, "there is no kind %d", argument->kind);
  if (sq_argument_is_buffer(argument)) return check_buffer(graph, argument);
  if (argument->kind == SQUALL_ARGUMENT_LOCAL && (number < 1 || number > INT32_MAX))
    return sq_fail(code, "local memory cannot have %" PRId64 " bytes", number);
  if (argument->kind == SQUALL_ARGUMENT_INT && (number < INT32_MIN || number > UINT32_MAX))
    return sq_fail(code, "%" PRId64 " does not fit 32 bits", number);
  if (argument->kind == SQUALL_ARGUMENT_ROWS && !kernel->extent)
    return sq_fail(code, "it asks for rows, and the kernel has no extent");
  return NULL;
}

static squall_status *check_sizes(const squall_kernel_options *kernel) {
  const squall_code code = SQUALL_INVALID_ARGUMENT;
  const size_t *global = kernel->global_size, *local = kernel->local_size;
  if (!global[0] || (!global[1] && global[2])) return sq_fail(code, "its global size has a dimension of 0");
  double items = kernel->extent ? (double)kernel->extent->capacity : 1;
  for (int i = 0; i < 3; i++) {
    if (local[0] ? !local[i] != !global[i] : local[i] != 0)
      return sq_fail(code, "its local and global sizes differ in dimensions");
    if (local[i] && global[i] % local[i])
      return sq_fail(code, "its global size %zu is not a multiple of its local size %zu", global[i], local[i]);
    items *= global[i] ? (double)global[i] : 1;
  }
  return items > 0x1p48 ? sq_fail(code, "its global size of %g work-items is beyond any device", items) : NULL;
}

static squall_status *check_kernel(const squall_graph *graph, const squall_kernel_options *kernel) {
  const squall_code code = SQUALL_INVALID_ARGUMENT;
  if (!kernel->source && !kernel->twin) return sq_fail(code, "it has neither source nor a twin");
  if (kernel->extent && !sq_graph_has_extent(graph, kernel->extent))
    return sq_fail(code, "its extent belongs to another graph");
  if (!isfinite(kernel->bytes + kernel->operations) || kernel->bytes < 0 || kernel->operations < 0)
    return sq_fail(code, "it cannot move %g bytes and do %g operations", kernel->bytes, kernel->operations);
  if (kernel->argument_count > MAX_ARGUMENTS || (kernel->argument_count && !kernel->arguments))
    return sq_fail(code, "it must have a list of at most %d arguments", MAX_ARGUMENTS);
  SQ_TRY(check_sizes(kernel));
  bool writes = false;
  int row_counts = 0;
  for (size_t i = 0; i < kernel->argument_count; i++) {
    SQ_TRY(sq_annotate(check_argument(graph, kernel, i), "argument %zu", i));
    writes |= sq_argument_is_written(&kernel->arguments[i]);
    if (kernel->arguments[i].kind == SQUALL_ARGUMENT_ROWS && row_counts++)
      return sq_fail(code, "it asks for its rows twice");
  }
  return writes ? NULL : sq_fail(code, "it writes no buffer");
}

// Tasks often share one long source, so the graph keeps each text once.
static bool keep_text(squall_graph *graph, const char **text) {
  if (!*text) return true;
  char *kept = sq_names_find(&graph->texts, *text);
  if (!kept) {
    kept = sq_arena_copy(&graph->arena, *text, strlen(*text));
    if (!kept || !sq_names_add(&graph->texts, &graph->arena, kept, kept)) return false;
  }
  *text = kept;
  return true;
}

static squall_kernel_options *keep_kernel(squall_graph *graph, squall_kernel_options kernel) {
  kernel.arguments = (squall_argument *)sq_arena_copy(&graph->arena, kernel.arguments,
                                                      kernel.argument_count * sizeof(squall_argument));
  const bool kept = kernel.arguments && keep_text(graph, &kernel.source) && keep_text(graph, &kernel.source_name) &&
                    keep_text(graph, &kernel.entry) && keep_text(graph, &kernel.build_options);
  return kept ? (squall_kernel_options *)sq_arena_copy(&graph->arena, &kernel, sizeof kernel) : NULL;
}

squall_value *squall_kernel(squall_graph *graph, const char *name, const squall_kernel_options *options) {
  squall_kernel_options kernel;
  SQ_STRUCT_READ(&kernel, options);
  squall_value *buffers[MAX_ARGUMENTS];
  sq_task task = {sq_graph_name(graph, name), SQ_USER_KERNEL, buffers, .input_count = kernel.argument_count};
  if (!task.name) return NULL;
  squall_status *status = sq_annotate(check_kernel(graph, &kernel), "task %s", task.name);
  if (status) return sq_graph_record(graph, status);
  if (!kernel.entry) kernel.entry = name;
  if (!(task.kernel = keep_kernel(graph, kernel))) return sq_graph_record(graph, sq_out_of_memory());

  for (size_t i = 0; i < kernel.argument_count; i++) {
    const squall_argument *argument = &kernel.arguments[i];
    buffers[i] = sq_argument_is_buffer(argument) ? argument->buffer : NULL;
    if (!sq_argument_is_written(argument)) continue;
    argument->buffer->buffer->written = true;
    if (!task.output) task.output = argument->buffer;
  }
  return sq_graph_add_task(graph, task);
}

bool sq_includes_a_file(const char *source) {
  static const char directive[] = "include", helper[] = "include <squall/unpack.cl>";
  for (const char *at = source; (at = strchr(at, '#'));) {
    at += 1 + strspn(at + 1, " \t");
    if (strncmp(at, directive, strlen(directive)) == 0 && strncmp(at, helper, strlen(helper)) != 0) return true;
  }
  return false;
}

squall_value *squall_scratch(squall_graph *graph, const char *name, const squall_value *like, squall_type type,
                             int64_t columns) {
  if (!like)
    return squall_graph_fail(graph, SQUALL_INVALID_ARGUMENT, "squall_scratch needs a value whose rows to take");
  return squall_buffer(
      graph, name,
      SQUALL_BUFFER(.type = type, .rows = like->buffer->rows, .extent = like->buffer->extent, .columns = columns));
}

squall_extent *squall_value_extent(const squall_value *value) { return value ? value->buffer->extent : NULL; }

squall_type squall_value_type(const squall_value *value) { return value ? value->buffer->type : SQUALL_F32; }
