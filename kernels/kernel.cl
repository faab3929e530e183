// What every kernel starts from: its arguments, its place in a group, and its entry point.
//
// A kernel is a function of (arguments, shared floats, x, y), where x and y number its group. In the GPU shape a group
// is GROUP work-items with vectors of 4. In the CPU shape it is one work-item with the processor's vectors, and the
// same source is compiled as C for the CPU executor. The host defines:
//   GPU_SHAPE                   0 or 1
//   the dialect's macros        see dialect.cl
//   LANES, GROUP                floats in a vector, and members of a group
//   BLOCK_ROWS, BLOCK_TOKENS    what a group takes, for the kernels of the GPU shape that say so
//   LAYOUTS                     a bit for each weight layout that the kernel can meet
//   BAKE(a)                     assignments of the scalars that are known when the program is built
#pragma once
#include "kernels/arguments.h"
#include "kernels/layouts.h"

// Intel's older GPU compilers lose a function's UNROLL hints unless its callees come first, and static ones come last.
#if defined(INTEL) && !defined(EMULATE)
#define INLINE __attribute__((always_inline))
#else
#define INLINE static inline __attribute__((always_inline))
#endif

#if GPU_SHAPE
#define MEMBER ((int)get_local_id(0))
#define shared_space local
#else
#define KERNEL_ATTRIBUTES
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

// To fill one kernel's arguments with a part of another's, `a`.
#define SAME_BUFFER(type, name) .name = a->name,
#define SAME_SCALAR(type, name, baked) .name = a->name,

#ifdef __OPENCL_VERSION__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_4 _Pragma("unroll 4")

#define BUFFER_PARAMETERS(type, name) global uchar *name, ulong name##_offset,
#define SCALAR_PARAMETER(type, name, baked) type name,
#define BUFFER_VALUE(type, name) (global type *)(name + name##_offset),
#define SCALAR_VALUE(type, name, baked) name,

// A long launch is cut into several by offsets in y, which get_group_id would not show.
// clang-format off
#define KERNEL(name, table, TABLE, shared_floats) \
  kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) KERNEL_ATTRIBUTES void squall_##name( \
      SQ_##TABLE##_BUFFERS(BUFFER_PARAMETERS) SQ_##TABLE##_SCALARS(SCALAR_PARAMETER) int rows) { \
    shared_space float shared[shared_floats] __attribute__((aligned(64))); \
    table##_arguments a = {SQ_##TABLE##_BUFFERS(BUFFER_VALUE) SQ_##TABLE##_SCALARS(SCALAR_VALUE) rows}; \
    BAKE(a) \
    name(&a, shared, (int)get_group_id(0), (int)get_global_id(1)); \
  }
// clang-format on
#endif

#include "kernels/vectors.cl"

#include "kernels/dialect.cl"

#include "kernels/group.cl"
