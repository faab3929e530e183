// A model's files, mapped and checked: metadata and tensors under the names that the files give them.
#ifndef SQ_MODELS_CHECKPOINT_H
#define SQ_MODELS_CHECKPOINT_H

#include "base/file.h"
#include "base/types.h"
#include "models/metadata.h"

enum { SQ_MAX_RANK = 4 };

typedef struct {
  const char *name;
  squall_type type; // one that sq_type knows, though perhaps without a codec
  int rank;
  int64_t shape[SQ_MAX_RANK]; // outermost first: a matrix is [rows, columns]
  const void *data;           // inside a mapping, at any alignment
  size_t bytes;
} sq_tensor;

static inline int64_t sq_tensor_columns(const sq_tensor *tensor) {
  return tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
}

// Of all its matrices together.
static inline int64_t sq_tensor_rows(const sq_tensor *tensor) {
  int64_t rows = 1;
  for (int axis = 0; axis < tensor->rank - 1; axis++) rows *= tensor->shape[axis];
  return rows;
}

typedef enum { SQ_FORMAT_GGUF, SQ_FORMAT_HUGGING_FACE } sq_format;

typedef struct {
  sq_format format;
  const char *path; // the first GGUF file, or the folder
  // GGUF's keys; or config.json's, with nested names joined by dots and nulls left out.
  sq_metadata metadata;
  sq_tensor *tensors; // in file order
  size_t tensor_count;
  uint64_t value_count; // of all GGUF keys so far

  const sq_tensor **by_name; // sorted
  sq_mapping *mappings;
  size_t mapping_count;
  sq_arena arena;
} sq_checkpoint;

// Opens a GGUF file, the first file of a split set, or a Hugging Face folder.
// A file or a folder that holds only a vocabulary opens, with no tensors.
squall_status *sq_checkpoint_open(const char *path, sq_checkpoint **checkpoint);
void sq_checkpoint_free(sq_checkpoint *checkpoint);
// Drops the pages of its files. A fault maps those around it too, so uploading leaves some behind.
void sq_checkpoint_release(const sq_checkpoint *checkpoint);

// Fails, saying what is missing, if the checkpoint holds only a vocabulary.
squall_status *sq_checkpoint_require_weights(const sq_checkpoint *checkpoint);

// NULL if there is no such tensor.
const sq_tensor *sq_checkpoint_tensor(const sq_checkpoint *checkpoint, const char *name);

#endif
