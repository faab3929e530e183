// The kernels for AVX-512 with VNNI. The build gives this file alone those instructions.
#define DIALECT_AVX512
#define LANES 16
#define TABLE sq_native_avx512
#include "runtime/cpu/native_kernels.h"
