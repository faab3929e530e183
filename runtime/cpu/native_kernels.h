// Compiles the kernels of the CPU shape as C. Each native_*.c defines a dialect, LANES and TABLE, and includes this.
#include "base/types.h"
#include "runtime/cpu/native.h"

#include <float.h>
#include <string.h>
#include <tgmath.h>

// The little of OpenCL C that those kernels use.
#define global
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;

static inline int as_int(float x) {
  int bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

#define GPU_SHAPE 0
#define GROUP 1
#define LAYOUTS (~0)

#ifdef __clang__
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

#define KERNEL(name, table, TABLE, shared_floats)                                                                      \
  static void name##_entry(const void *arguments, int x, int y) {                                                      \
    table##_arguments a;                                                                                               \
    memcpy(&a, arguments, sizeof a);                                                                                   \
    float shared[shared_floats];                                                                                       \
    name(&a, shared, x, y);                                                                                            \
  }

#include "kernels/argmax.cl"
#include "kernels/attention_cpu.cl"
#include "kernels/convolve.cl"
#include "kernels/elementwise.cl"
#include "kernels/gather.cl"
#include "kernels/join.cl"
#include "kernels/matmul_cpu.cl"
#include "kernels/matrix_scan_cpu.cl"
#include "kernels/matvec_cpu.cl"
#include "kernels/merge.cl"
#include "kernels/mix_parts.cl"
#include "kernels/norm.cl"
#include "kernels/peak.cl"
#include "kernels/plain_attention.cl"
#include "kernels/prepare.cl"
#include "kernels/rope.cl"
#include "kernels/route.cl"
#include "kernels/scan.cl"
#include "kernels/sort.cl"
#include "kernels/statistic.cl"
#include "kernels/top.cl"

#define ENTRY(name, table, shaped) name##_entry,
sq_native_kernel *const TABLE[] = {SQ_KERNELS(ENTRY)};
