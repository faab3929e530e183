// The kernels of the CPU shape as native code: a table for each dialect.
#ifndef SQ_RUNTIME_CPU_NATIVE_H
#define SQ_RUNTIME_CPU_NATIVE_H

// `arguments` is a kernel's pointers, then its scalars, then the rows. x and y number the group.
typedef void sq_native_kernel(const void *arguments, int x, int y);

// In the order of sq_kernel_id. A processor's own exist only there.
extern sq_native_kernel *const sq_native_portable[];
extern sq_native_kernel *const sq_native_avx2[];
extern sq_native_kernel *const sq_native_avx512[];
extern sq_native_kernel *const sq_native_avx_vnni[];
extern sq_native_kernel *const sq_native_neon[];

#endif
