// Variants: the ways in which one kernel can be built.
#ifndef SQ_RUNTIME_VARIANT_H
#define SQ_RUNTIME_VARIANT_H

#include "runtime/kernels.h"

// A choice of the primitives in kernels/dialect.cl.
typedef struct {
  const char *name;   // "avx2", "nvidia-mma"
  const char *macros; // that select it: "NAME" or "NAME=VALUE", separated by spaces
  int lanes;          // floats in a vector
  int opencl_c;       // the least version of the language that it needs; 0 for 1.2
  int group;          // of the GPU shape: the members of a group that suit this family of GPUs
  int smallest_group; // with matrix instructions, two waves; otherwise 0
} sq_dialect;

// In the CPU shape a group has one member, and the block is unused.
typedef struct {
  const sq_dialect *dialect;
  int group;
  // What a group takes. matvec: rows. matmul: rows and tokens. attention: at most `tokens` queries.
  int rows, tokens;
} sq_variant;

// A kernel's variants in a dialect, the default first, with groups of at most `largest_group`. False past the last.
bool sq_variant_at(sq_kernel_id kernel, const sq_dialect *dialect, size_t largest_group, size_t index,
                   sq_variant *variant);

#endif
