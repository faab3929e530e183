// Writing GGUF version 3, a piece of a tensor at a time.
#ifndef SQ_MODELS_GGUF_WRITER_H
#define SQ_MODELS_GGUF_WRITER_H

#include "models/checkpoint.h"

// Fills `data` with `count` rows of `tensor`, one of the caller's, from row `first`.
typedef squall_status *sq_gguf_rows_fn(void *user, const sq_tensor *tensor, int64_t first, int64_t count, void *data);

typedef struct {
  sq_gguf_rows_fn *rows;
  void *user;
  int threads; // that call `rows` at once. One asks for tensors and their rows in order
  // Hears of the bytes of tensors, one call at a time, from any of the threads. False stops the writing.
  bool (*progress)(void *user, uint64_t done, uint64_t total);
  void *progress_user;
} sq_gguf_filler;

// Writes the file whole or not at all. Of each tensor it reads the name, type, rank and shape.
// Values get the types that llama.cpp expects: reals are f32, and integers are u32 alone and i32 in arrays, if they
// fit.
squall_status *sq_gguf_write(const char *path, const sq_metadata *metadata, const sq_tensor *tensors, size_t count,
                             const sq_gguf_filler *filler);

#endif
