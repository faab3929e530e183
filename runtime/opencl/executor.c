// The executor interface on one OpenCL queue. It is in order, or if launches overlap, barriers order it.
#include "runtime/opencl/cl_device.h"

#include "runtime/host.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static squall_status *barrier(const sq_cl_device *cl) {
  return cl->device.overlaps ? SQ_CL(&cl->api, EnqueueBarrierWithWaitList, cl->queue, 0, NULL, NULL) : NULL;
}

static void CL_CALLBACK free_block(cl_mem handle, void *user) {
  (void)handle;
  sq_cl_memory *block = user;
  sq_pages_free(block->pages, block->bytes);
  free(block);
}

static void cl_release(squall_device *device, sq_memory *memory) {
  const sq_cl_device *cl = (sq_cl_device *)device;
  sq_cl_memory *block = (sq_cl_memory *)memory;
  cl_mem handle = block->handle;
  // After a wait that failed, the driver may still be working in our pages, so it says when they can go.
  const bool later =
      handle && block->pages && cl->api.SetMemObjectDestructorCallback(handle, free_block, block) == CL_SUCCESS;
  if (handle) cl->api.ReleaseMemObject(handle);
  if (!later) free_block(NULL, block);
}

static squall_status *create_buffer(const sq_cl_device *cl, sq_cl_memory *block) {
  // A CPU's driver gets our own pages: they are huge, and a cache's take no room until it fills.
  const bool on_host = cl->device.info.kind == SQUALL_DEVICE_CPU;
  if (on_host && !(block->pages = sq_pages_allocate(block->bytes))) return sq_out_of_memory();
  cl_int error;
  block->handle = cl->api.CreateBuffer(cl->context, CL_MEM_READ_WRITE | (on_host ? CL_MEM_USE_HOST_PTR : 0),
                                       block->bytes, block->pages, &error);
  SQ_TRY(sq_cl_status("clCreateBuffer", error));
  if (on_host) return NULL;
  // Drivers allocate at first use, so this also makes them say now if there is no room.
  const cl_uint zero = 0;
  SQ_TRY(
      SQ_CL(&cl->api, EnqueueFillBuffer, cl->queue, block->handle, &zero, sizeof zero, 0, block->bytes, 0, NULL, NULL));
  return SQ_CL(&cl->api, Finish, cl->queue);
}

static squall_status *cl_allocate(squall_device *device, size_t bytes, sq_memory **memory) {
  const sq_cl_device *cl = (sq_cl_device *)device;
  if (bytes > device->target.largest_buffer)
    return sq_fail(SQUALL_OUT_OF_MEMORY, "%zu bytes are more than the largest buffer of %s, which is %" PRIu64, bytes,
                   device->info.id, device->target.largest_buffer);
  sq_cl_memory *block = calloc(1, sizeof *block);
  if (!block) return sq_out_of_memory();
  block->bytes = (size_t)sq_round_up((int64_t)bytes, sizeof(cl_uint));
  squall_status *status = create_buffer(cl, block);
  if (status)
    cl_release(device, (sq_memory *)block);
  else
    *memory = (sq_memory *)block;
  return status;
}

static squall_status *cl_write(squall_device *device, sq_memory *memory, size_t offset, const void *data, size_t bytes,
                               bool wait) {
  const sq_cl_device *cl = (sq_cl_device *)device;
  SQ_TRY(barrier(cl));
  return SQ_CL(&cl->api, EnqueueWriteBuffer, cl->queue, sq_cl_handle(memory), wait, offset, bytes, data, 0, NULL, NULL);
}

static squall_status *cl_read(squall_device *device, sq_memory *memory, size_t offset, void *data, size_t bytes) {
  const sq_cl_device *cl = (sq_cl_device *)device;
  SQ_TRY(barrier(cl));
  return SQ_CL(&cl->api, EnqueueReadBuffer, cl->queue, sq_cl_handle(memory), CL_TRUE, offset, bytes, data, 0, NULL,
               NULL);
}

static squall_status *create_kernel(sq_cl_device *cl, const sq_launch *launch, bool specialize, cl_kernel *kernel) {
  sq_text source = {0};
  sq_source_of_launch(&source, launch, specialize);
  cl_program program;
  squall_status *status =
      sq_cl_program(cl, &(sq_cl_build){&source, sq_build_options(launch->variant.dialect)}, &program);
  sq_text_free(&source);
  SQ_TRY(status);

  char name[64];
  snprintf(name, sizeof name, "squall_%s", sq_kernels[launch->kernel].name);
  cl_int error;
  *kernel = cl->api.CreateKernel(program, name, &error);
  return sq_cl_status("clCreateKernel", error);
}

// A kernel that needs many registers may take smaller groups than its device does.
static squall_status *check_group(const sq_cl_device *cl, cl_kernel kernel, int group) {
  size_t largest;
  SQ_TRY(SQ_CL(&cl->api, GetKernelWorkGroupInfo, kernel, cl->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof largest, &largest,
               NULL));
  return largest >= (size_t)group
             ? NULL
             : sq_fail(SQUALL_UNSUPPORTED, "the kernel takes groups of %zu work-items, and not of %d", largest, group);
}

static squall_status *cl_bind(squall_device *device, sq_launch *launch, bool specialize) {
  sq_cl_device *cl = (sq_cl_device *)device;
  if (launch->kind == SQ_LAUNCH_GEMM) return NULL;
  sq_cl_bound *bound = launch->bound = malloc(sizeof *bound);
  if (!bound) return sq_out_of_memory();
  *bound = (sq_cl_bound){.rows_argument = -1, .rows = 1};
  if (launch->kind == SQ_LAUNCH_USER) return sq_cl_bind_user_kernel(cl, launch, bound);
  SQ_TRY(create_kernel(cl, launch, specialize, &bound->kernel));
  SQ_TRY(check_group(cl, bound->kernel, launch->variant.group));

  cl_uint index = 0;
  for (const sq_operand *operand = launch->operands; operand < launch->operands + launch->operand_count; operand++) {
    cl_mem handle = sq_cl_handle(operand->memory ? operand->memory : cl->nothing);
    const cl_ulong offset = operand->offset;
    SQ_TRY(SQ_CL(&cl->api, SetKernelArg, bound->kernel, index++, sizeof(cl_mem), &handle));
    SQ_TRY(SQ_CL(&cl->api, SetKernelArg, bound->kernel, index++, sizeof offset, &offset));
  }
  for (size_t i = 0; i < sq_kernels[launch->kernel].scalar_count; i++)
    SQ_TRY(SQ_CL(&cl->api, SetKernelArg, bound->kernel, index++, sizeof(sq_scalar), &launch->scalars[i]));
  bound->rows_argument = (int)index;
  return SQ_CL(&cl->api, SetKernelArg, bound->kernel, index, sizeof bound->rows, &bound->rows);
}

static void cl_unbind(squall_device *device, sq_launch *launch) {
  sq_cl_bound *bound = launch->bound;
  if (bound && bound->kernel) ((sq_cl_device *)device)->api.ReleaseKernel(bound->kernel);
  free(bound);
}

// A display's watchdog resets a GPU that stays busy for a second or two. So work is flushed in bounded lots, and a
// launch of ours that is longer than one is cut along its rows. `event` is given only for a launch that is not cut.
static squall_status *enqueue(sq_cl_device *cl, cl_command_queue queue, const sq_launch *launch, int rows,
                              double operations, cl_event *event) {
  if (launch->kind == SQ_LAUNCH_GEMM) return sq_clblast_gemm(&cl->clblast, queue, launch, rows);
  sq_cl_bound *bound = launch->bound;
  if (bound->rows != rows && bound->rows_argument >= 0) {
    SQ_TRY(SQ_CL(&cl->api, SetKernelArg, bound->kernel, (cl_uint)bound->rows_argument, sizeof(cl_int), &rows));
    bound->rows = rows;
  }
  size_t global[3], local[3], offset[3] = {0};
  const cl_uint dimensions = sq_launch_grid(launch, rows, global, local);
  const size_t height = launch->kind == SQ_LAUNCH_KERNEL ? global[1] : 1;
  const size_t step = operations <= cl->submission_operations
                          ? height
                          : (size_t)sq_max((int64_t)((double)height * cl->submission_operations / operations), 1);
  for (; offset[1] < height; offset[1] += step) {
    if (step < height) global[1] = height - offset[1] < step ? height - offset[1] : step;
    const double share = operations * (double)step / (double)height;
    if (cl->unflushed_operations > 0 && cl->unflushed_operations + share > cl->submission_operations) {
      SQ_TRY(SQ_CL(&cl->api, Flush, queue));
      cl->unflushed_operations = 0;
    }
    cl->unflushed_operations += share;
    SQ_TRY(SQ_CL(&cl->api, EnqueueNDRangeKernel, queue, bound->kernel, dimensions, offset[1] ? offset : NULL, global,
                 local[0] ? local : NULL, 0, NULL, step < height ? NULL : event));
  }
  return NULL;
}

static squall_status *cl_launch(squall_device *device, const sq_launch *launch, int rows, double operations) {
  sq_cl_device *cl = (sq_cl_device *)device;
  if (launch->follows) SQ_TRY(barrier(cl));
  return enqueue(cl, cl->queue, launch, rows, operations, NULL);
}

// Timestamps cost time on some drivers, so they have a queue of their own. CLBlast makes several launches, and gives
// none.
static squall_status *cl_time(squall_device *device, const sq_launch *launch, int rows, double operations,
                              double *seconds) {
  sq_cl_device *cl = (sq_cl_device *)device;
  cl_int error = CL_SUCCESS;
  if (!cl->timing_queue)
    cl->timing_queue = cl->api.CreateCommandQueue(cl->context, cl->id, CL_QUEUE_PROFILING_ENABLE, &error);
  SQ_TRY(sq_cl_status("clCreateCommandQueue", error));
  cl_event event = NULL;
  SQ_TRY(enqueue(cl, cl->timing_queue, launch, rows, operations, &event));
  squall_status *status = SQ_CL(&cl->api, Finish, cl->timing_queue);
  cl_ulong start = 0, end = 0;
  if (event) {
    cl->api.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    cl->api.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    cl->api.ReleaseEvent(event);
  }
  *seconds = start && end > start ? (double)(end - start) * 1e-9 : 0;
  return status;
}

static squall_status *cl_flush(squall_device *device, bool wait) {
  sq_cl_device *cl = (sq_cl_device *)device;
  cl->unflushed_operations = 0;
  return wait ? SQ_CL(&cl->api, Finish, cl->queue) : SQ_CL(&cl->api, Flush, cl->queue);
}

// PoCL's threads let go of their events some time after clFinish, and read the device as they do, without a reference
// to it. They do hold the context. If that never falls idle, the sub-device is better leaked.
static bool falls_idle(const sq_cl_device *cl) {
  enum { PAUSE_NANOSECONDS = 100 * 1000, MOST_PAUSES = 10000 };
  for (int pauses = 0; pauses < MOST_PAUSES; pauses++) {
    cl_uint holders;
    if (cl->api.GetContextInfo(cl->context, CL_CONTEXT_REFERENCE_COUNT, sizeof holders, &holders, NULL)) return false;
    if (holders == 1) return true;
    nanosleep(&(struct timespec){0, PAUSE_NANOSECONDS}, NULL);
  }
  return false;
}

static void cl_close(squall_device *device) {
  sq_cl_device *cl = (sq_cl_device *)device;
  if (cl->queue) cl->api.Finish(cl->queue);
  sq_clblast_close(&cl->clblast);
  if (cl->nothing) cl_release(device, cl->nothing);
  for (size_t i = 0; i < cl->program_count; i++) cl->api.ReleaseProgram(cl->programs[i]);
  if (cl->queue) cl->api.ReleaseCommandQueue(cl->queue);
  if (cl->timing_queue) cl->api.ReleaseCommandQueue(cl->timing_queue);
  const bool releases_device = cl->is_sub_device && (!cl->context || falls_idle(cl));
  if (cl->context) cl->api.ReleaseContext(cl->context);
  if (releases_device) cl->api.ReleaseDevice(cl->id);
  sq_arena_free(&device->arena);
}

const sq_executor sq_cl_executor = {cl_allocate, cl_release, cl_write, cl_read,  cl_bind,
                                    cl_unbind,   cl_launch,  cl_flush, cl_close, cl_time};
