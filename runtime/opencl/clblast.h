// CLBlast's float GEMM, found at run time.
#ifndef SQ_RUNTIME_OPENCL_CLBLAST_H
#define SQ_RUNTIME_OPENCL_CLBLAST_H

#include "runtime/launch.h"
#include "runtime/opencl/api.h"

typedef struct {
  int (*sgemm)(int layout, int a_transpose, int b_transpose, size_t m, size_t n, size_t k, float alpha, cl_mem a,
               size_t a_offset, size_t a_stride, cl_mem b, size_t b_offset, size_t b_stride, float beta, cl_mem c,
               size_t c_offset, size_t c_stride, cl_command_queue *queue, cl_event *event);
  int (*clear_cache)(void);
} sq_clblast;

squall_status *sq_clblast_load(sq_clblast *clblast);
// Lets go of the contexts that CLBlast's programs keep alive. A zeroed one does nothing.
void sq_clblast_close(const sq_clblast *clblast);

squall_status *sq_clblast_gemm(const sq_clblast *clblast, cl_command_queue queue, const sq_launch *launch, int rows);

#endif
