// A wrapper for each OpenCL call that makes, frees, moves, runs or waits. Each can be made to fail.
#include "tests/layer/calls.h"

#define ADD(counter, amount) __atomic_add_fetch(&layer.counts.counter, (int64_t)(amount), __ATOMIC_RELAXED)
#define CREATED(kind, amount) (ADD(kind, amount), ADD(created, amount))
#define RELEASED(kind, amount) (ADD(released_##kind, amount), ADD(released, amount))

// A call that returns an error code. `counting` runs if it succeeds.
#define CALL(name, parameters, arguments, counting)                                                                    \
  static cl_int wrap_##name parameters {                                                                               \
    cl_int error = injected_error(#name);                                                                              \
    if (!error) error = driver.name arguments;                                                                         \
    if (!error) (void)(counting);                                                                                      \
    return error;                                                                                                      \
  }

// A call that returns an object, and has a last parameter for its error code.
#define MAKE(type, name, parameters, arguments, counting)                                                              \
  static type wrap_##name(SPREAD parameters, cl_int *error_out) {                                                      \
    cl_int error = injected_error(#name);                                                                              \
    type object = error ? NULL : driver.name(SPREAD arguments, &error);                                                \
    if (object) (void)(counting);                                                                                      \
    if (error_out) *error_out = error;                                                                                 \
    return object;                                                                                                     \
  }

// A command has a queue before its own parameters, and a wait list and an event after them.
#define ENQUEUE(name, parameters, arguments, counting)                                                                 \
  CALL(name, (cl_command_queue queue, SPREAD parameters, EVENT_PARAMETERS),                                            \
       (queue, SPREAD arguments, EVENT_ARGUMENTS), (CREATED(events, event != NULL), counting))

#define RETAIN_AND_RELEASE(name, type, kind)                                                                           \
  CALL(clRetain##name, (type object), (object), RELEASED(kind, -1))                                                    \
  CALL(clRelease##name, (type object), (object), RELEASED(kind, 1))

typedef void context_callback(const char *, const void *, size_t, void *);
typedef void program_callback(cl_program, void *);

static size_t volume(const size_t *region) { return region[0] * region[1] * region[2]; }

static size_t image_bytes(cl_mem image, const size_t *region) {
  size_t pixel_bytes = 0;
  driver.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel_bytes, &pixel_bytes, NULL);
  return pixel_bytes * volume(region);
}

// The work since the last flush or wait, which a driver may submit as one piece.
static int64_t unflushed_launches, unflushed_items;

static void count_flush(void) {
  __atomic_store_n(&unflushed_launches, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&unflushed_items, 0, __ATOMIC_RELAXED);
}

static void count_wait(void) {
  ADD(waits, 1);
  count_flush();
}

static void count_launch(cl_uint rank, const size_t *global) {
  int64_t size = 1;
  for (cl_uint i = 0; i < rank; i++) size *= (int64_t)global[i];
  const int64_t launches = __atomic_add_fetch(&unflushed_launches, 1, __ATOMIC_RELAXED);
  const int64_t items = __atomic_add_fetch(&unflushed_items, size, __ATOMIC_RELAXED);
  if (launches > layer.counts.most_unflushed_launches) layer.counts.most_unflushed_launches = launches;
  if (items > layer.counts.most_unflushed_items) layer.counts.most_unflushed_items = items;
  ADD(launches, 1);
}

static void count_transfer(cl_map_flags direction, size_t bytes, cl_bool blocks) {
  if (direction & CL_MAP_READ) ADD(bytes_from_device, bytes);
  if (direction & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION)) ADD(bytes_to_device, bytes);
  if (blocks) count_wait();
}

static void count_contents(cl_mem memory, const void *host) {
  size_t bytes = 0;
  if (host) driver.clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  ADD(bytes_to_device, bytes);
}

// clang-format off
MAKE(cl_context, clCreateContext,
     (const cl_context_properties *options, cl_uint count, const cl_device_id *devices, context_callback *notify,
      void *user),
     (options, count, devices, notify, user), CREATED(contexts, 1))
MAKE(cl_context, clCreateContextFromType,
     (const cl_context_properties *options, cl_device_type type, context_callback *notify, void *user),
     (options, type, notify, user), CREATED(contexts, 1))
MAKE(cl_command_queue, clCreateCommandQueue,
     (cl_context context, cl_device_id device, cl_command_queue_properties options),
     (context, device, options), CREATED(queues, 1))
MAKE(cl_command_queue, clCreateCommandQueueWithProperties,
     (cl_context context, cl_device_id device, const cl_queue_properties *options),
     (context, device, options), CREATED(queues, 1))
MAKE(cl_event, clCreateUserEvent, (cl_context context), (context), CREATED(events, 1))
CALL(clCreateSubDevices,
     (cl_device_id device, const cl_device_partition_property *how, cl_uint room, cl_device_id *parts, cl_uint *count),
     (device, how, room, parts, count), 0)

MAKE(cl_mem, clCreateBuffer, (cl_context context, cl_mem_flags flags, size_t size, void *host),
     (context, flags, size, host), (CREATED(buffers, 1), count_contents(object, host)))
MAKE(cl_mem, clCreateSubBuffer, (cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region),
     (parent, flags, type, region), CREATED(sub_buffers, 1))
MAKE(cl_mem, clCreateImage,
     (cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *shape, void *host),
     (context, flags, format, shape, host), (CREATED(images, 1), count_contents(object, host)))

MAKE(cl_program, clCreateProgramWithSource,
     (cl_context context, cl_uint count, const char **sources, const size_t *sizes),
     (context, count, sources, sizes), (CREATED(programs, 1), ADD(programs_from_source, 1)))
MAKE(cl_program, clCreateProgramWithBinary,
     (cl_context context, cl_uint count, const cl_device_id *devices, const size_t *sizes,
      const unsigned char **binaries, cl_int *outcomes),
     (context, count, devices, sizes, binaries, outcomes), (CREATED(programs, 1), ADD(programs_from_binary, 1)))
CALL(clBuildProgram,
     (cl_program program, cl_uint count, const cl_device_id *devices, const char *options, program_callback *notify,
      void *user),
     (program, count, devices, options, notify, user), 0)
CALL(clGetProgramInfo, (cl_program program, cl_program_info query, size_t room, void *result, size_t *size),
     (program, query, room, result, size), 0)
MAKE(cl_kernel, clCreateKernel, (cl_program program, const char *name), (program, name), CREATED(kernels, 1))
MAKE(cl_kernel, clCloneKernel, (cl_kernel kernel), (kernel), CREATED(kernels, 1))
CALL(clGetKernelWorkGroupInfo,
     (cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info query, size_t room, void *result, size_t *size),
     (kernel, device, query, room, result, size), 0)
CALL(clSetKernelArg, (cl_kernel kernel, cl_uint index, size_t size, const void *value),
     (kernel, index, size, value), ADD(arguments_set, 1))

ENQUEUE(clEnqueueNDRangeKernel,
        (cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global, const size_t *local),
        (kernel, rank, offset, global, local), count_launch(rank, global))
ENQUEUE(clEnqueueTask, (cl_kernel kernel), (kernel), count_launch(0, NULL))
ENQUEUE(clEnqueueReadBuffer, (cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *host),
        (buffer, blocks, offset, size, host), count_transfer(CL_MAP_READ, size, blocks))
ENQUEUE(clEnqueueWriteBuffer, (cl_mem buffer, cl_bool blocks, size_t offset, size_t size, const void *host),
        (buffer, blocks, offset, size, host), count_transfer(CL_MAP_WRITE, size, blocks))

#define RECT_PARAMETERS                                                                                                \
  cl_mem buffer, cl_bool blocks, const size_t *origin, const size_t *host_origin, const size_t *region, size_t row,    \
      size_t slice, size_t host_row, size_t host_slice
#define RECT_ARGUMENTS buffer, blocks, origin, host_origin, region, row, slice, host_row, host_slice, host
ENQUEUE(clEnqueueReadBufferRect, (RECT_PARAMETERS, void *host), (RECT_ARGUMENTS),
        count_transfer(CL_MAP_READ, volume(region), blocks))
ENQUEUE(clEnqueueWriteBufferRect, (RECT_PARAMETERS, const void *host), (RECT_ARGUMENTS),
        count_transfer(CL_MAP_WRITE, volume(region), blocks))

#define IMAGE_PARAMETERS                                                                                               \
  cl_mem image, cl_bool blocks, const size_t *origin, const size_t *region, size_t row, size_t slice
#define IMAGE_ARGUMENTS image, blocks, origin, region, row, slice, host
ENQUEUE(clEnqueueReadImage, (IMAGE_PARAMETERS, void *host), (IMAGE_ARGUMENTS),
        count_transfer(CL_MAP_READ, image_bytes(image, region), blocks))
ENQUEUE(clEnqueueWriteImage, (IMAGE_PARAMETERS, const void *host), (IMAGE_ARGUMENTS),
        count_transfer(CL_MAP_WRITE, image_bytes(image, region), blocks))

MAKE(void *, clEnqueueMapBuffer,
     (cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset, size_t size,
      EVENT_PARAMETERS),
     (queue, buffer, blocks, flags, offset, size, EVENT_ARGUMENTS),
     (CREATED(events, event != NULL), count_transfer(flags, size, blocks)))
MAKE(void *, clEnqueueMapImage,
     (cl_command_queue queue, cl_mem image, cl_bool blocks, cl_map_flags flags, const size_t *origin,
      const size_t *region, size_t *row, size_t *slice, EVENT_PARAMETERS),
     (queue, image, blocks, flags, origin, region, row, slice, EVENT_ARGUMENTS),
     (CREATED(events, event != NULL), count_transfer(flags, image_bytes(image, region), blocks)))
ENQUEUE(clEnqueueUnmapMemObject, (cl_mem memory, void *host), (memory, host), 0)
ENQUEUE(clEnqueueCopyBuffer, (cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size),
        (from, to, from_offset, to_offset, size), 0)
ENQUEUE(clEnqueueFillBuffer, (cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset, size_t size),
        (buffer, pattern, pattern_size, offset, size), 0)
CALL(clEnqueueMarkerWithWaitList, (cl_command_queue queue, EVENT_PARAMETERS), (queue, EVENT_ARGUMENTS),
     CREATED(events, event != NULL))
CALL(clEnqueueBarrierWithWaitList, (cl_command_queue queue, EVENT_PARAMETERS), (queue, EVENT_ARGUMENTS),
     CREATED(events, event != NULL))

CALL(clGetEventProfilingInfo, (cl_event event, cl_profiling_info query, size_t room, void *result, size_t *size),
     (event, query, room, result, size), 0)
CALL(clFlush, (cl_command_queue queue), (queue), count_flush())
CALL(clFinish, (cl_command_queue queue), (queue), count_wait())
CALL(clWaitForEvents, (cl_uint count, const cl_event *events), (count, events), count_wait())

RETAIN_AND_RELEASE(Context, cl_context, contexts)
RETAIN_AND_RELEASE(CommandQueue, cl_command_queue, queues)
RETAIN_AND_RELEASE(Program, cl_program, programs)
RETAIN_AND_RELEASE(Kernel, cl_kernel, kernels)
RETAIN_AND_RELEASE(Event, cl_event, events)
// clang-format on

static cl_int wrap_clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count_out) {
  cl_uint count = 0;
  cl_int error = injected_error("clCreateKernelsInProgram");
  if (!error) error = driver.clCreateKernelsInProgram(program, room, kernels, &count);
  if (!error && kernels) CREATED(kernels, count);
  if (!error && count_out) *count_out = count;
  return error;
}

// A release may destroy the object, so its kind is asked first.
static cl_int release_or_retain(const char *name, cl_int (*call)(cl_mem), cl_mem memory, int releases) {
  cl_mem_object_type type = 0;
  cl_mem parent = NULL;
  driver.clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL);
  driver.clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL);
  cl_int error = injected_error(name);
  if (!error) error = call(memory);
  if (error) return error;
  if (type != CL_MEM_OBJECT_BUFFER)
    RELEASED(images, releases);
  else if (parent)
    RELEASED(sub_buffers, releases);
  else
    RELEASED(buffers, releases);
  return CL_SUCCESS;
}

static cl_int wrap_clRetainMemObject(cl_mem memory) {
  return release_or_retain("clRetainMemObject", driver.clRetainMemObject, memory, -1);
}

static cl_int wrap_clReleaseMemObject(cl_mem memory) {
  return release_or_retain("clReleaseMemObject", driver.clReleaseMemObject, memory, 1);
}

// The compiler reports a wrapper that is missing here as unused.
void install_counting(cl_icd_dispatch *table) {
#define USE(name) table->name = wrap_##name
  USE(clCreateContext), USE(clCreateContextFromType), USE(clRetainContext), USE(clReleaseContext);
  USE(clCreateCommandQueue), USE(clCreateCommandQueueWithProperties), USE(clCreateSubDevices);
  USE(clRetainCommandQueue), USE(clReleaseCommandQueue), USE(clFlush), USE(clFinish);
  USE(clCreateUserEvent), USE(clWaitForEvents), USE(clRetainEvent), USE(clReleaseEvent);
  USE(clGetEventProfilingInfo);
  USE(clCreateBuffer), USE(clCreateSubBuffer), USE(clCreateImage), USE(clRetainMemObject), USE(clReleaseMemObject);
  USE(clCreateProgramWithSource), USE(clCreateProgramWithBinary), USE(clBuildProgram), USE(clGetProgramInfo);
  USE(clRetainProgram), USE(clReleaseProgram), USE(clRetainKernel), USE(clReleaseKernel);
  USE(clCreateKernel), USE(clCloneKernel), USE(clCreateKernelsInProgram), USE(clGetKernelWorkGroupInfo);
  USE(clSetKernelArg), USE(clEnqueueNDRangeKernel), USE(clEnqueueTask);
  USE(clEnqueueReadBuffer), USE(clEnqueueReadBufferRect), USE(clEnqueueReadImage);
  USE(clEnqueueWriteBuffer), USE(clEnqueueWriteBufferRect), USE(clEnqueueWriteImage);
  USE(clEnqueueMapBuffer), USE(clEnqueueMapImage), USE(clEnqueueUnmapMemObject);
  USE(clEnqueueCopyBuffer), USE(clEnqueueFillBuffer);
  USE(clEnqueueMarkerWithWaitList), USE(clEnqueueBarrierWithWaitList);
#undef USE
}
