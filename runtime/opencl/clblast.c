// Calling CLBlast through its C interface.
#include "runtime/opencl/cl_device.h"

#include <dlfcn.h>

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 }; // as in CBLAS

squall_status *sq_clblast_load(sq_clblast *clblast) {
  void *library = dlopen("libclblast.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library && sq_find_function(library, "CLBlastSgemm", &clblast->sgemm) &&
      sq_find_function(library, "CLBlastClearCache", &clblast->clear_cache))
    return NULL;
  return sq_fail(SQUALL_NOT_FOUND, "libclblast.so.1 is missing; install libclblast1");
}

void sq_clblast_close(const sq_clblast *clblast) {
  if (clblast->clear_cache) clblast->clear_cache();
}

squall_status *sq_clblast_gemm(const sq_clblast *clblast, cl_command_queue queue, const sq_launch *launch, int rows) {
#define MATRIX(index) sq_cl_handle(launch->operands[index].memory), launch->operands[index].offset / sizeof(float)
  const size_t columns = launch->gemm.columns;
  return sq_cl_status("CLBlastSgemm",
                      clblast->sgemm(ROW_MAJOR, AS_IT_IS, TRANSPOSED, (size_t)rows, launch->gemm.outputs, columns, 1,
                                     MATRIX(0), launch->gemm.x_stride, MATRIX(1), columns, 0, MATRIX(2),
                                     launch->gemm.out_stride, &queue, NULL));
}
