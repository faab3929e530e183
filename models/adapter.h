// An adapter's files as data: low-rank changes to a model's matrices, or a vector to add after each layer.
#ifndef SQ_MODELS_ADAPTER_H
#define SQ_MODELS_ADAPTER_H

#include "models/checkpoint.h"

#include <squall/adapter.h>

// change[m, i, j] = sum over k of left[m, i, k] * right[m, j, k]. The file's own factor, alpha / rank, is in `left`.
typedef struct {
  const char *source; // the tensor to name in messages
  int64_t rank;
  const float *left, *right;
  bool shares_right; // all matrices have the first's
  bool precise;      // the file has it in 32 bits
} sq_low_rank;

typedef struct {
  const char *name;
  int32_t layer;
  int64_t size;
  const float *values;
} sq_direction;

struct squall_adapter {
  squall_adapter_info info;
  const char *architecture; // NULL if the file does not say
  // The changes, under the names and in the shapes of the tensors that they change. They have no data.
  sq_checkpoint changes;
  sq_low_rank *pairs; // one for each of those
  sq_direction *directions;
  size_t direction_count;
};

// For the readers of each format. One of a pair's two tensors, [matrices, size, rank] unless the rank comes first.
typedef struct {
  const sq_tensor *tensor;
  bool rank_first;
} sq_factor;

static inline int64_t sq_factor_rank(sq_factor factor) {
  const sq_tensor *tensor = factor.tensor;
  return factor.rank_first && tensor->rank > 1 ? tensor->shape[tensor->rank - 2] : sq_tensor_columns(tensor);
}

// Adds scale * left * right as the change to the tensor `name`.
squall_status *sq_adapter_add_pair(squall_adapter *adapter, const char *name, sq_factor left, sq_factor right,
                                   double scale);
squall_status *sq_adapter_set_invocation(squall_adapter *adapter, const int64_t *tokens, size_t count);
// The tensor whose name is `tensor`'s with `other` in place of `suffix`. NULL if it lacks that suffix.
squall_status *sq_adapter_find_partner(sq_checkpoint *file, const sq_tensor *tensor, const char *suffix,
                                       const char *other, const sq_tensor **partner);

squall_status *sq_peft_read(squall_adapter *adapter);

#endif
