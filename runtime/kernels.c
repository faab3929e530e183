// Expands the tables of kernels/arguments.h for the host.
#include "runtime/kernels.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SCALAR_INFO(type, name, baked) {#name, _Generic((type)0, float : true, int : false), SQ_BAKED_##baked},
#define ONE_MORE(type, name) +1
#define TABLE(name, NAME)                                                                                              \
  enum { name##_operands = 0 SQ_##NAME##_BUFFERS(ONE_MORE) };                                                          \
  static const sq_scalar_info name##_scalars[] = {SQ_##NAME##_SCALARS(SCALAR_INFO)};
SQ_ARGUMENT_TABLES(TABLE)
// NOLINTEND(bugprone-macro-parentheses)

#define KERNEL_INFO(name, table, shaped) {#name, shaped, table##_operands, SQ_COUNT(table##_scalars), table##_scalars},
const sq_kernel_info sq_kernels[SQ_KERNEL_COUNT] = {SQ_KERNELS(KERNEL_INFO)};
