// An open OpenCL device, as the parts of its executor share it.
#ifndef SQ_RUNTIME_OPENCL_CL_DEVICE_H
#define SQ_RUNTIME_OPENCL_CL_DEVICE_H

#include "runtime/opencl/clblast.h"
#include "runtime/opencl/opencl.h"
#include "runtime/opencl/source.h"

typedef struct {
  squall_device device;
  sq_cl_api api;
  cl_device_id id;
  bool is_sub_device;
  cl_context context;
  cl_command_queue queue;
  uint64_t largest_buffer;
  sq_memory *nothing; // stands for absent operands, since some drivers refuse NULL

  const sq_dialect *dialect;
  const char *identity; // all that a binary depends on, besides its source
  sq_names programs_by_key;
  cl_program *programs;
  size_t program_count;
  sq_warner warner;
  bool warned_of_cache;

  sq_clblast clblast;
} sq_cl_device;

typedef struct {
  cl_mem handle;
  void *pages; // on a CPU, the host memory behind it
  size_t bytes;
} sq_cl_memory;

static inline cl_mem sq_cl_handle(const sq_memory *memory) { return ((const sq_cl_memory *)memory)->handle; }

extern const sq_executor sq_cl_executor;

// The program with this source: from memory, from the disk cache, or from the compiler. The device owns it.
// With `remember_failure`, a source that the compiler has refused before fails without being compiled again.
squall_status *sq_cl_program(sq_cl_device *cl, const sq_text *source, bool remember_failure, cl_program *program);

#endif
