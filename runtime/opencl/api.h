// OpenCL's functions, found at run time so that Squall starts on a machine that has none.
#ifndef SQ_RUNTIME_OPENCL_API_H
#define SQ_RUNTIME_OPENCL_API_H

#include "base/status.h"

#include <CL/cl.h>

// clang-format off
#define SQ_CL_FUNCTIONS(X) \
  X(GetPlatformIDs) X(GetPlatformInfo) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateSubDevices) X(ReleaseDevice) \
  X(CreateContext) X(GetContextInfo) X(ReleaseContext) X(CreateCommandQueue) X(ReleaseCommandQueue) \
  X(CreateBuffer) X(ReleaseMemObject) X(EnqueueFillBuffer) X(EnqueueWriteBuffer) X(EnqueueReadBuffer) \
  X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram) X(GetProgramInfo) X(GetProgramBuildInfo) \
  X(ReleaseProgram) X(CreateKernel) X(SetKernelArg) X(ReleaseKernel) X(EnqueueNDRangeKernel) X(Flush) X(Finish) \
  X(GetKernelInfo) X(GetKernelArgInfo) X(GetKernelWorkGroupInfo) X(EnqueueBarrierWithWaitList) \
  X(GetEventProfilingInfo) X(ReleaseEvent) X(SetMemObjectDestructorCallback)
// clang-format on

#define SQ_CL_POINTER(name) __typeof__(cl##name) *name; // NOLINT(bugprone-macro-parentheses)
typedef struct {
  SQ_CL_FUNCTIONS(SQ_CL_POINTER)
} sq_cl_api;

// False if there is no ICD loader. It is never unloaded, since drivers leave threads behind.
bool sq_cl_api_load(sq_cl_api *api);

// Success for CL_SUCCESS; otherwise a failure that names the function and the error.
squall_status *sq_cl_status(const char *function, cl_int error);
#define SQ_CL(api, function, ...) sq_cl_status("cl" #function, (api)->function(__VA_ARGS__))

// Looks up a function in an open library. `pointer` is the address of a function pointer.
bool sq_find_function(void *library, const char *name, void *pointer);

#endif
