// Recipes: what a graph file says that a buffer holds, and the numbers that follow from that.
#ifndef SQ_TASKGRAPH_FILE_RECIPE_H
#define SQ_TASKGRAPH_FILE_RECIPE_H

#include "base/npy.h"
#include "taskgraph/file/expression.h"
#include "taskgraph/graph.h"

typedef enum { SQ_NORMAL, SQ_UNIFORM, SQ_FILL, SQ_IOTA, SQ_VALUES, SQ_FORMULA, SQ_NPY } sq_recipe_kind;

typedef struct {
  sq_recipe_kind kind;
  double base;      // the mean, the low end, the value to fill with, or the first of a run
  double spread;    // the deviation, the high end, or the step
  int64_t seed;     // if it is negative, the buffer's name gives one
  const char *text; // the formula, or the path of the .npy file
  const double *values;
} sq_recipe;

// What a buffer gets when nothing is known of its numbers.
#define SQ_STANDARD_NORMAL ((sq_recipe){SQ_NORMAL, 0, 1, -1})

// Gives the buffer its data, in the arena of its graph. Only a formula needs `variables`.
squall_status *sq_recipe_cook(const sq_recipe *recipe, const sq_variables *variables, sq_buffer *buffer,
                              sq_arena *arena);

// The value of a formula of `row` and `column` for element `index` of the buffer.
squall_status *sq_formula_at(const char *formula, const sq_variables *variables, const sq_buffer *buffer, size_t index,
                             double *value);

static inline size_t sq_element_count(const sq_buffer *buffer) {
  return (size_t)buffer->rows * (size_t)buffer->columns;
}

// Element `index`, in row-major order, of `data` of any type.
double sq_element(squall_type type, const void *data, size_t index);

// Whether the buffer's numbers are too many, or too coarse, to spell out in a file.
static inline bool sq_buffer_is_bulk(const sq_buffer *buffer) {
  return buffer->type != SQUALL_I32 && (sq_element_count(buffer) > 256 || sq_type_is_quantized(buffer->type));
}

// Reads a .npy file whose shape suits the buffer. It must have all of the buffer's elements, unless `partial`.
squall_status *sq_npy_open_for(const char *path, const sq_buffer *buffer, bool partial, sq_npy *array);

#endif
