// A tensor as GGUF holds it, over the tensors that a file really stores. Its rows are computed when they are read.
#ifndef SQ_ENGINE_TENSOR_VIEW_H
#define SQ_ENGINE_TENSOR_VIEW_H

#include "models/checkpoint.h"

#include <squall/planner.h>

// Some of a stored matrix's rows or columns, in a new order.
typedef struct {
  int64_t size;
  const int32_t *indices; // NULL for the first `size`
} sq_axis;

// Multiplies the rows from `first` on, up to those of a later one.
typedef struct sq_row_factor {
  int64_t first;
  float factor;
  struct sq_row_factor *later;
} sq_row_factor;

typedef struct {
  sq_tensor tensor; // GGUF's name, and the shape that the planner wants. It has data if the file holds it just so
  bool is_vector; // each row is a vector, such as a bias, whose elements follow a matrix's rows through the transforms

  const sq_tensor **parts; // one stored tensor, or one for each matrix. None if it is invented or derived
  size_t part_count;
  const sq_tensor *scales; // if the part holds MXFP4's nibbles alone

  int64_t stored_rows, stored_columns; // of each matrix
  sq_axis rows, columns;
  sq_axis vectors;      // where each row is a vector
  const sq_axis *order; // optional: for the transforms that go by one
  bool transposed, plus_one, minus_exp;
  const sq_row_factor *factors; // optional
} sq_tensor_view;

// The sizes that some transforms depend on.
typedef struct {
  int32_t heads, key_heads, head_size, rope_size;
} sq_head_sizes;

// Given the wanted shape and the parts, checks that the transforms lead from one to the other, and fills in the rest.
// `transforms` ends with SQUALL_AS_STORED or after SQUALL_MAX_TRANSFORMS.
squall_status *sq_view_resolve(sq_tensor_view *view, const squall_transform *transforms, sq_head_sizes sizes,
                               sq_arena *arena);

// Lengthens a resolved matrix to `rows`, if it has fewer, with copies of its first row.
squall_status *sq_view_extend(sq_tensor_view *view, int64_t rows, sq_arena *arena);

// Both take the rows of all matrices as one run, and drop the file's pages that they have done with.
// The first gives the view's type. A view with neither data nor parts is zeros.
void sq_view_read(const sq_tensor_view *view, int64_t first, int64_t count, void *rows);
squall_status *sq_view_read_floats(const sq_tensor_view *view, int64_t first, int64_t count, float *values);

#endif
