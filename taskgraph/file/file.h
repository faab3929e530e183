// What a graph file holds once it is read, and the steps of reading it.
#ifndef SQ_TASKGRAPH_FILE_FILE_H
#define SQ_TASKGRAPH_FILE_FILE_H

#include "taskgraph/file/fields.h"
#include "taskgraph/file/recipe.h"
#include "taskgraph/file/words.h"

#include <squall/graph_file.h>

// Elements first, first + step, ... of a buffer, and what they should be.
typedef struct {
  const sq_buffer *buffer;
  size_t first, step, count;
  const double *values;   // [count], or
  const char *formula;    // of row and column, or
  const sq_buffer *other; // the same elements of this
  double relative, absolute;
} sq_expectation;

struct squall_graph_file {
  squall_graph *graph; // whose arena holds this struct, and all that it points to
  const char *path;

  sq_parameter *parameters;
  size_t parameter_count;
  sq_variables variables;

  sq_names extents;
  sq_names recipes; // by the name of the buffer
  sq_names sources; // the text of each, by its name

  sq_expectation *expectations;
  size_t expectation_count, skipped_count;
  int64_t runs; // after which they hold
};

// The steps, in order. Each takes the part of the JSON that has its name, or NULL if that is absent.
squall_status *sq_read_parameters(squall_graph_file *file, json_t *parameters, const char *const *overrides);
squall_status *sq_read_extents(squall_graph_file *file, json_t *extents);
squall_status *sq_read_buffers(squall_graph_file *file, json_t *buffers);
squall_status *sq_read_sources(squall_graph_file *file, json_t *sources);
squall_status *sq_read_tasks(squall_graph_file *file, json_t *tasks);
squall_status *sq_read_expectations(squall_graph_file *file, json_t *expectations);
// Last, since it takes the time: every other fault is found first.
squall_status *sq_make_data(squall_graph_file *file, bool no_weights);

// Adds the task of a user's kernel.
void sq_read_kernel(squall_graph_file *file, sq_fields *f, const char *name);

// Helpers of those steps.

// A path that the file gives, as a path from the working folder. NULL if memory runs out.
const char *sq_path_beside(const squall_graph_file *file, const char *path);
// Appends the text of a file, without a byte order mark and with Unix line ends.
squall_status *sq_read_text(const char *path, sq_text *text);

// Puts "task qkv: " before a failure, or "tasks[3]: " if the item of that list has no name.
squall_status *sq_annotate_item(squall_status *status, const char *what, const json_t *item, size_t index);
// Moves the graph's failure, if it has one, to the caller as a fault of the file.
squall_status *sq_take_graph_failure(squall_graph *graph);

squall_extent *sq_field_extent(const squall_graph_file *file, sq_fields *f, const char *key);
// A buffer or a task's result, by its name.
squall_status *sq_find_value(const squall_graph_file *file, const json_t *name, squall_value **value);
// A list of numbers, or a list of whole rows of them, for `buffer`.
const double *sq_field_numbers(const squall_graph_file *file, sq_fields *f, const char *key, const sq_buffer *buffer,
                               size_t *count);

#endif
