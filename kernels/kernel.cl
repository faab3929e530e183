// What every kernel starts from: its arguments, its place in a group, and its entry point.
//
// A kernel is a function of (arguments, shared floats, x, y), where x and y number its group. In the GPU shape a group
// is SQ_GPU_GROUP work-items with vectors of 4. In the CPU shape it is one work-item with the processor's vectors, and
// the same source is compiled as C for the CPU executor. The host defines:
//   GPU_SHAPE     0 or 1
//   DIALECT_...   one of those in dialect.cl
//   LANES         floats in a vector
//   LAYOUTS       a bit for each weight layout that the kernel can meet
//   BAKE(a)       assignments of the scalars that are known when the program is built
#pragma once
#include "kernels/arguments.h"
#include "kernels/layouts.h"

#define INLINE static inline __attribute__((always_inline))

#if GPU_SHAPE
#define GROUP SQ_GPU_GROUP
#define MEMBER ((int)get_local_id(0))
#define shared_space local
#else
#define GROUP 1
#define MEMBER 0
#define shared_space
#endif

#define BUFFER_FIELD(type, name) global type *name;
#define SCALAR_FIELD(type, name, baked) type name;
#define ARGUMENTS(name, NAME)                                                                                          \
  typedef struct {                                                                                                     \
    SQ_##NAME##_BUFFERS(BUFFER_FIELD) SQ_##NAME##_SCALARS(SCALAR_FIELD) int rows;                                      \
  } name##_arguments;
SQ_ARGUMENT_TABLES(ARGUMENTS)

#ifdef __OPENCL_VERSION__
#define UNROLL _Pragma("unroll")

#define BUFFER_PARAMETERS(type, name) global uchar *name, ulong name##_offset,
#define SCALAR_PARAMETER(type, name, baked) type name,
#define BUFFER_VALUE(type, name) (global type *)(name + name##_offset),
#define SCALAR_VALUE(type, name, baked) name,

// clang-format off
#define KERNEL(name, table, TABLE, shared_floats) \
  kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void squall_##name( \
      SQ_##TABLE##_BUFFERS(BUFFER_PARAMETERS) SQ_##TABLE##_SCALARS(SCALAR_PARAMETER) int rows) { \
    shared_space float shared[shared_floats] __attribute__((aligned(64))); \
    table##_arguments a = {SQ_##TABLE##_BUFFERS(BUFFER_VALUE) SQ_##TABLE##_SCALARS(SCALAR_VALUE) rows}; \
    BAKE(a) \
    name(&a, shared, (int)get_group_id(0), (int)get_group_id(1)); \
  }
// clang-format on
#endif

#include "kernels/vectors.cl"

// The sum, or the largest, of a value from each member. All must call it, with REDUCE_FLOATS shared floats to spare.
enum { REDUCE_FLOATS = GROUP + 16 };

INLINE float combine(float a, float b, bool largest) { return largest ? (a > b ? a : b) : a + b; }

INLINE float group_reduce(float value, shared_space float *shared, bool largest) {
#if GPU_SHAPE
  shared[MEMBER] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (MEMBER < 16) {
    for (int i = MEMBER + 16; i < GROUP; i += 16) value = combine(value, shared[i], largest);
    shared[GROUP + MEMBER] = value;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  value = shared[GROUP];
  for (int i = 1; i < 16; i++) value = combine(value, shared[GROUP + i], largest);
#endif
  return value;
}

INLINE float group_sum(float value, shared_space float *shared) { return group_reduce(value, shared, false); }
INLINE float group_max(float value, shared_space float *shared) { return group_reduce(value, shared, true); }

// Steps `column` through [0, count) a vector at a time, with the group's members side by side.
#define FOR_COLUMNS(column, count) for (int column = MEMBER * LANES; column < (count); column += GROUP * LANES)
