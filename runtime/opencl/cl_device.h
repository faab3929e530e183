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
  cl_command_queue queue, timing_queue; // the second is made when it is first needed
  sq_memory *nothing;                   // stands for absent operands, since some drivers refuse NULL

  size_t largest_group;
  double submission_operations,
      unflushed_operations; // the most that go to the driver at once; and since the last flush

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

typedef struct {
  const sq_text *source;
  const char *options;
  bool remember_failure; // a source that the compiler has refused before fails without being compiled again
  bool skip_disk;
} sq_cl_build;

// A program: from memory, from the disk cache, or from the compiler. The device owns it.
squall_status *sq_cl_program(sq_cl_device *cl, const sq_cl_build *build, cl_program *program);

// Each launch has a kernel object of its own, so its arguments are set once. Only the rows can change.
typedef struct {
  cl_kernel kernel;
  int rows_argument; // -1 if it has none
  cl_int rows;
} sq_cl_bound;

squall_status *sq_cl_bind_user_kernel(sq_cl_device *cl, const sq_launch *launch, sq_cl_bound *bound);

#endif
