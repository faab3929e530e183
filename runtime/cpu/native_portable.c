// The kernels for any processor, on the vectors that every build of this architecture has.
#define DIALECT_PORTABLE
#define LANES 4
#define TABLE sq_native_portable
#include "runtime/cpu/native_kernels.h"
