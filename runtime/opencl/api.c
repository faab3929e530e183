// Opening the ICD loader, and naming OpenCL's errors.
#include "runtime/opencl/api.h"

#include <dlfcn.h>
#include <string.h>

bool sq_find_function(void *library, const char *name, void *pointer) {
  void *function = dlsym(library, name);
  memcpy(pointer, &function, sizeof function);
  return function;
}

bool sq_cl_api_load(sq_cl_api *api) {
  void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) &&sq_find_function(loader, "cl" #name, &api->name)
  return loader SQ_CL_FUNCTIONS(FIND);
}

#define NAMED(error) [-(error)] = #error
static const char *const error_names[] = {
    NAMED(CL_DEVICE_NOT_FOUND),        NAMED(CL_DEVICE_NOT_AVAILABLE),
    NAMED(CL_COMPILER_NOT_AVAILABLE),  NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    NAMED(CL_OUT_OF_RESOURCES),        NAMED(CL_OUT_OF_HOST_MEMORY),
    NAMED(CL_BUILD_PROGRAM_FAILURE),   NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    NAMED(CL_DEVICE_PARTITION_FAILED), NAMED(CL_INVALID_VALUE),
    NAMED(CL_INVALID_PLATFORM),        NAMED(CL_INVALID_DEVICE),
    NAMED(CL_INVALID_CONTEXT),         NAMED(CL_INVALID_COMMAND_QUEUE),
    NAMED(CL_INVALID_MEM_OBJECT),      NAMED(CL_INVALID_BINARY),
    NAMED(CL_INVALID_BUILD_OPTIONS),   NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
    NAMED(CL_INVALID_KERNEL_NAME),     NAMED(CL_INVALID_ARG_INDEX),
    NAMED(CL_INVALID_ARG_VALUE),       NAMED(CL_INVALID_ARG_SIZE),
    NAMED(CL_INVALID_KERNEL_ARGS),     NAMED(CL_INVALID_WORK_GROUP_SIZE),
    NAMED(CL_INVALID_WORK_ITEM_SIZE),  NAMED(CL_INVALID_OPERATION),
    NAMED(CL_INVALID_BUFFER_SIZE),     NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
};

enum { NVIDIA_FAULT = -9999 };

// OpenCL has no error for a device that was reset or removed. These are what drivers then give for work on a queue.
static bool tells_of_loss(const char *function, cl_int error) {
  const bool on_queue = strstr(function, "clEnqueue") || strstr(function, "clFinish") || strstr(function, "clFlush");
  return on_queue &&
         (error == CL_OUT_OF_RESOURCES || error == CL_DEVICE_NOT_AVAILABLE || error == CL_INVALID_COMMAND_QUEUE ||
          error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST || error == NVIDIA_FAULT);
}

squall_status *sq_cl_status(const char *function, cl_int error) {
  if (error == CL_SUCCESS) return NULL;
  const bool memory = error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY;
  const char *name = error < 0 && error > -(int)SQ_COUNT(error_names) ? error_names[-error] : NULL;
  return sq_fail(memory ? SQUALL_OUT_OF_MEMORY : SQUALL_DEVICE_ERROR, "%s failed with %s (%d)%s", function,
                 name ? name : "an error", error,
                 tells_of_loss(function, error) ? ": the device was lost, or ran out of resources" : "");
}
