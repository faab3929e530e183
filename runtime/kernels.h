// The kernels as the host knows them: their names, and typed tables of their arguments.
#ifndef SQ_RUNTIME_KERNELS_H
#define SQ_RUNTIME_KERNELS_H

#include "kernels/arguments.h"
#include "kernels/layouts.h"
#include "taskgraph/graph.h"

#define SQ_KERNEL_ID(name, table, shaped) SQ_KERNEL_##name,
typedef enum { SQ_KERNELS(SQ_KERNEL_ID) SQ_KERNEL_COUNT } sq_kernel_id;

// Memory on a device. Each executor has its own idea of what it is.
typedef struct sq_memory sq_memory;

// Where a launch finds a buffer. A zeroed operand is absent.
typedef struct {
  const sq_buffer *buffer;
  bool panels; // a weight in the layout of kernels/layouts.h, and not in rows
  bool written;
  int piece;         // of such a weight, or of a cache
  size_t offset;     // bytes
  sq_memory *memory; // set when the plan places the buffer
} sq_operand;

typedef union {
  int integer;
  float real;
} sq_scalar;

// sq_norm_arguments and its kin: a kernel's operands and then its scalars, by name.
#define SQ_OPERAND_FIELD(type, name) sq_operand name;
#define SQ_SCALAR_FIELD(type, name, baked) type name;
#define SQ_ARGUMENTS(name, NAME)                                                                                       \
  typedef struct {                                                                                                     \
    SQ_##NAME##_BUFFERS(SQ_OPERAND_FIELD) SQ_##NAME##_SCALARS(SQ_SCALAR_FIELD)                                         \
  } sq_##name##_arguments;
SQ_ARGUMENT_TABLES(SQ_ARGUMENTS)

typedef struct {
  const char *name;
  bool is_real;
  enum { SQ_BAKED_FORM, SQ_BAKED_SIZE, SQ_BAKED_FREE } baked;
} sq_scalar_info;

typedef struct {
  const char *name;
  bool shaped; // its file is name_cpu.cl or name_gpu.cl, and not name.cl
  size_t operand_count, scalar_count;
  const char *const *operand_types; // "const float"
  const sq_scalar_info *scalars;
} sq_kernel_info;

extern const sq_kernel_info sq_kernels[SQ_KERNEL_COUNT];

#endif
