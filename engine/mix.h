// Mixes of types, such as Q4_K_M: which type each of a model's tensors gets.
#ifndef SQ_ENGINE_MIX_H
#define SQ_ENGINE_MIX_H

#include "engine/tensor_view.h"
#include "models/metadata_builder.h"

typedef struct {
  const char *name;
  squall_type type;  // of most matrices
  int64_t file_type; // GGUF's number for the mix; negative for a single type, which makes no exceptions
  bool medium;       // the matrices that matter most get Q6_K
} sq_mix;

// By name, in either case. With `or_single`, any type that can be decoded will do too.
squall_status *sq_mix_find(const char *name, bool or_single, sq_mix *mix);

// Gives each view's tensor with its new type, and notes the mix in the model's GGUF metadata.
squall_status *sq_mix_apply(const sq_mix *mix, sq_tensor_view *const *views, size_t count,
                            sq_metadata_builder *metadata, sq_tensor **tensors);

#endif
