// The kernels for AVX2 with AVX-VNNI. The build gives this file alone those instructions.
#define DIALECT_AVX_VNNI
#define LANES 8
#define TABLE sq_native_avx_vnni
#include "runtime/cpu/native_kernels.h"
