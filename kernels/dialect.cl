// Dialects: all that differs between processors and between vendors of GPUs is in these few primitives.
//
// The dot product of four bytes. Each lane of `weights` holds four bytes of one row, and `activations` holds four
// signed bytes for all rows:
//   dot_levels(run, ...)   adds products of unsigned weights, below 128, to a run, which starts at zero
//   end_run(run)           gives a run's sum. The weights of a run must add up to at most 256 in each pair of bytes
//   dot_signed(sum, ...)   adds products of (signed weight + SIGNED_OFFSET) to a sum
// The GPU shape builds those on dot4, and has more primitives: see dialect_gpu.cl.
#pragma once

#if GPU_SHAPE
#include "kernels/dialect_gpu.cl"
#else
#include "kernels/dialect_cpu.cl"
#endif
