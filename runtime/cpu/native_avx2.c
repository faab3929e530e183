// The kernels for AVX2, FMA and F16C. The build gives this file alone those instructions.
#define DIALECT_AVX2
#define LANES 8
#define TABLE sq_native_avx2
#include "runtime/cpu/native_kernels.h"
