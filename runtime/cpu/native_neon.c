// The kernels for NEON with dot products. The build gives this file alone those instructions.
#define DIALECT_NEON
#define LANES 4
#define TABLE sq_native_neon
#include "runtime/cpu/native_kernels.h"
