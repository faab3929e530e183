// Expands the tables of kernels/arguments.h for the host.
#include "runtime/kernels.h"

#define SCALAR_INFO(type, name, baked) {#name, _Generic((type)0, float : true, int : false), SQ_BAKED_##baked},
#define TYPE_NAME(type, name) #type,
#define TABLE(name, NAME)                                                                                              \
  static const char *const name##_types[] = {SQ_##NAME##_BUFFERS(TYPE_NAME)};                                          \
  static const sq_scalar_info name##_scalars[] = {SQ_##NAME##_SCALARS(SCALAR_INFO)};
SQ_ARGUMENT_TABLES(TABLE)

#define KERNEL_INFO(name, table, shaped)                                                                               \
  {#name, shaped, SQ_COUNT(table##_types), SQ_COUNT(table##_scalars), table##_types, table##_scalars},
const sq_kernel_info sq_kernels[SQ_KERNEL_COUNT] = {SQ_KERNELS(KERNEL_INFO)};
