// Imitated cards enforce the limits that they report, and the faulty compiler does what it is told.
#include "tests/support/check.h"
#include "tests/support/layer.h"

#include <CL/cl.h>
#include <signal.h>

enum { ITEMS = 512, MIB = 1 << 20 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static layer_state *open_card(const char *description) {
  layer_state *layer = layer_imitate(description);
  cl_platform_id platform;
  if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) cr_skip_test("there is no OpenCL device");
  cr_assert_eq(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL), CL_SUCCESS);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cr_assert(queue);
  return layer;
}

static void close_card(void) {
  if (!queue) return;
  clFinish(queue);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}

TestSuite(cards, .fini = close_card);

// A kernel that uses 4 KiB of local memory to write 7 + 7. NULL if it does not build.
static cl_kernel make_kernel(const char *options) {
  const char *source = "kernel void sum(global int *x) { local int all[1024]; all[get_local_id(0)] = 7;"
                       "barrier(CLK_LOCAL_MEM_FENCE); x[get_global_id(0)] = all[0] + 7; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  const bool built = clBuildProgram(program, 1, &device, options, NULL, NULL) == CL_SUCCESS;
  cl_kernel kernel = built ? clCreateKernel(program, "sum", NULL) : NULL;
  clReleaseProgram(program);
  return kernel;
}

static cl_int launch(cl_kernel kernel, cl_mem buffer, size_t group) {
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, &group, 0, NULL, NULL);
}

// The kernel's first result, or the error.
static int run(size_t group) {
  cl_kernel kernel = make_kernel("");
  if (!kernel) return CL_BUILD_PROGRAM_FAILURE;
  cl_mem buffer = clCreateBuffer(context, 0, ITEMS * sizeof(int), NULL, NULL);
  int result = launch(kernel, buffer, group);
  if (!result) clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
  clReleaseMemObject(buffer);
  clReleaseKernel(kernel);
  return result;
}

Test(cards, refuse_large_groups_and_newer_languages) {
  const layer_state *layer = open_card("rocm");
  cr_assert_eq(run(256), 14);
  cr_assert_eq(run(512), CL_INVALID_WORK_GROUP_SIZE);
  cr_assert_null(make_kernel("-cl-std=CL3.0"));
  cr_assert_eq(layer->counts.refusals, 2);
}

Test(cards, give_kernels_a_limit_of_their_own) {
  open_card("nvidia kernel_group=128");
  cl_kernel kernel = make_kernel("");
  size_t limit = 0;
  clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
  clReleaseKernel(kernel);
  cr_assert_eq(limit, 128);
  cr_assert_eq(run(256), CL_INVALID_WORK_GROUP_SIZE);
}

Test(cards, refuse_kernels_that_need_more_local_memory) {
  open_card("apple local_memory=2K");
  cr_assert_eq(run(256), CL_OUT_OF_RESOURCES);
}

Test(cards, refuse_large_buffers_and_misaligned_parts) {
  open_card("nvidia largest_buffer=1M");
  cl_int error;
  cr_assert(!clCreateBuffer(context, 0, MIB + 1, NULL, &error) && error == CL_INVALID_BUFFER_SIZE);
  cl_mem buffer = clCreateBuffer(context, 0, MIB, NULL, NULL);
  cr_assert_null(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){256, 4}, &error));
  cr_assert_eq(error, CL_MISALIGNED_SUB_BUFFER_OFFSET);
  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){512, 4}, NULL);
  cr_assert_eq(clReleaseMemObject(buffer) | clReleaseMemObject(part), CL_SUCCESS);
}

Test(cards, run_out_of_memory_at_first_use) {
  const layer_state *layer = open_card("neo memory=2M");
  cl_mem buffers[3];
  for (int i = 0; i < 3; i++) cr_assert((buffers[i] = clCreateBuffer(context, 0, MIB, NULL, NULL)));
  for (int i = 0; i < 3; i++)
    cr_assert_eq(clEnqueueWriteBuffer(queue, buffers[i], CL_TRUE, 0, sizeof i, &i, 0, NULL, NULL),
                 i < 2 ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE);
  cl_kernel kernel = make_kernel("");
  cr_assert_eq(launch(kernel, buffers[2], 256), CL_MEM_OBJECT_ALLOCATION_FAILURE);
  clReleaseMemObject(buffers[0]);
  cr_assert_eq(launch(kernel, buffers[2], 256), CL_SUCCESS);
  cr_assert_eq(layer->counts.peak_bytes, 3 * MIB);
  cr_assert_eq(clReleaseKernel(kernel) | clReleaseMemObject(buffers[1]) | clReleaseMemObject(buffers[2]), CL_SUCCESS);
}

Test(cards, count_the_work_between_flushes) {
  const layer_state *layer = open_card("nvidia");
  cl_kernel kernel = make_kernel("");
  cl_mem buffer = clCreateBuffer(context, 0, MIB, NULL, NULL);
  for (int i = 0; i < 5; i++) cr_assert_eq(launch(kernel, buffer, 256) | (i == 2 ? clFlush(queue) : 0), CL_SUCCESS);
  cr_assert(layer->counts.most_unflushed_launches == 3 && layer->counts.most_unflushed_items == (int64_t)3 * ITEMS);
  cr_assert_eq(clReleaseKernel(kernel) | clReleaseMemObject(buffer), CL_SUCCESS);
}

Test(cards, can_give_zero_timestamps) {
  open_card("rocm zero_timestamps=1");
  cl_event event;
  cl_ulong end = 1;
  cr_assert_eq(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event) | clFinish(queue), CL_SUCCESS);
  cr_assert_eq(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL), CL_SUCCESS);
  cr_assert_eq(end, 0);
  clReleaseEvent(event);
}

Test(cards, a_faulty_compiler_spoils_the_chosen_sources) {
  layer_state *layer = open_card("nvidia");
  layer->compiler = (layer_compiler){"7", "20", .only_in = "product", .fails_on = "product", .aborts_on = "product"};
  cr_assert_eq(run(256), 14);
  layer->compiler.only_in = "sum";
  cr_assert_eq(run(256), 40);
  layer->compiler = (layer_compiler){.fails_on = "sum"};
  cr_assert_eq(run(256), CL_BUILD_PROGRAM_FAILURE);
  cr_assert_eq(layer->counts.spoiled_sources, 2);
}

Test(cards, a_faulty_compiler_aborts, .signal = SIGABRT) {
  open_card("nvidia")->compiler.aborts_on = "sum";
  make_kernel("");
}
