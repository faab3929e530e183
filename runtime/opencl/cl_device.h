// An open OpenCL device, as the parts of its executor share it.
#ifndef SQ_RUNTIME_OPENCL_CL_DEVICE_H
#define SQ_RUNTIME_OPENCL_CL_DEVICE_H

#include "runtime/opencl/clblast.h"
#include "runtime/opencl/disk_cache.h"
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
  bool warned_of_cache, warned_of_tuning;

  sq_clblast clblast;

  // Each list ends with NULL.
  const sq_dialect **suited[2];    // by whether the shape is the GPU's: those that should work, best first
  const sq_dialect **dialects;     // the one that passed the probe, and then those that a kernel may fall back to
  bool named_shape, named_dialect; // by the options
  const char *helper;              // the program that compiles vendors' code; NULL to do it here
  sq_names checked_steps;          // by key
} sq_cl_device;

typedef struct {
  cl_mem handle;
  void *pages; // on a CPU, the host memory behind it
  size_t bytes;
} sq_cl_memory;

static inline cl_mem sq_cl_handle(const sq_memory *memory) { return ((const sq_cl_memory *)memory)->handle; }

extern const sq_executor sq_cl_executor;

// NULL for the CPU executor.
static inline sq_cl_device *sq_as_opencl(squall_device *device) {
  return device->executor == &sq_cl_executor ? (sq_cl_device *)device : NULL;
}

// Whether the options chose the kernels, so that tunings do not apply.
static inline bool sq_cl_is_forced(const sq_cl_device *cl) {
  return cl->named_dialect || cl->device.target.library_gemm;
}

// NULL if memory runs out.
const char *sq_cl_identity(const sq_cl_entry *entry, sq_arena *arena);
// Loads CLBlast, if it is installed and this device can use it.
bool sq_cl_has_clblast(sq_cl_device *cl);

// The key of `contents` on this device and driver. `context` is whatever else the entry depends on.
sq_key sq_cl_key(const sq_cl_device *cl, const char *context, const sq_text *contents);
// Adds to the disk cache, and warns once if it cannot.
void sq_cl_store(sq_cl_device *cl, const char *folder, const sq_key *key, const void *data, size_t size);

typedef struct {
  const sq_text *source;
  const char *options;
  bool remember_failure; // a source that the compiler has refused before fails without being compiled again
  bool skip_disk;
  bool risky;    // it may crash the compiler, so the helper tries it first
  bool *refused; // if not NULL, is set when the failure is the compiler's verdict on this source
} sq_cl_build;

bool sq_is_portable(const sq_dialect *dialect);
// How one of our own programs is built.
sq_cl_build sq_cl_build_of(const sq_cl_device *cl, const sq_text *source, const sq_dialect *dialect,
                           bool remember_failure);
// The length of a message's first line, less any colon that leads to a compiler's log.
int sq_gist_length(const char *message);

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
