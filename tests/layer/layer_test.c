// The layer counts a small program exactly, and misbehaves as it is told.
#include "tests/support/layer.h"

#include "tests/support/check.h"

#include <CL/cl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define assert_cl(call) cr_assert_eq(call, CL_SUCCESS)

static cl_device_id first_device(void) {
  cl_platform_id platforms[8];
  cl_uint count = 0;
  cl_device_id device = NULL;
  clGetPlatformIDs(SQ_COUNT(platforms), platforms, &count);
  for (cl_uint i = 0; i < count && i < SQ_COUNT(platforms) && !device; i++)
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  return device;
}

static cl_context make_context(cl_device_id *device) {
  *device = first_device();
  if (!*device) cr_skip_test("there is no OpenCL device");
  cl_context context = clCreateContext(NULL, 1, device, NULL, NULL, NULL);
  cr_assert(context);
  return context;
}

// Goes through a binary, as a program cache does.
static cl_kernel make_kernel(cl_context context, cl_device_id device) {
  const char *source = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  assert_cl(clBuildProgram(program, 1, &device, "", NULL, NULL));
  size_t size;
  assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
  const unsigned char *binary = malloc(size);
  assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
  assert_cl(clReleaseProgram(program));
  program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
  free((void *)binary);
  assert_cl(clBuildProgram(program, 1, &device, "", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "twice", NULL);
  assert_cl(clReleaseProgram(program));
  return kernel;
}

static void assert_counts(layer_counts found, layer_counts wanted) {
#define X(name) cr_expect_eq(found.name, wanted.name, #name " is %ld, not %ld", (long)found.name, (long)wanted.name);
  LAYER_COUNTS(X)
#undef X
}

Test(layer, counts_a_small_program) {
  layer_enable();
  cl_device_id device;
  cl_context context = make_context(&device);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_kernel kernel = make_kernel(context, device);
  int numbers[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
  cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 16}, NULL);
  assert_cl(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  assert_counts(layer_take_counts(), (layer_counts){.contexts = 1,
                                                    .queues = 1,
                                                    .buffers = 1,
                                                    .sub_buffers = 1,
                                                    .programs = 2,
                                                    .kernels = 1,
                                                    .created = 7,
                                                    .released_programs = 2,
                                                    .released = 2,
                                                    .programs_from_source = 1,
                                                    .programs_from_binary = 1,
                                                    .peak_bytes = sizeof numbers,
                                                    .arguments_set = 1,
                                                    .bytes_to_device = 32});

  cl_event event;
  const int ten = 10;
  assert_cl(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof ten, &ten, 0, NULL, NULL));
  assert_cl(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){8}, NULL, 0, NULL, NULL));
  assert_cl(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){8}, NULL, 0, NULL, &event));
  assert_cl(clWaitForEvents(1, &event));
  assert_cl(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, numbers, 0, NULL, NULL));
  int *mapped = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 16, 0, NULL, NULL, NULL);
  cr_assert(numbers[0] == 40 && numbers[1] == 8 && mapped[3] == 16);
  assert_cl(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
  assert_cl(clFinish(queue));
  assert_counts(layer_take_counts(), (layer_counts){.events = 1,
                                                    .created = 1,
                                                    .launches = 2,
                                                    .bytes_to_device = 4,
                                                    .bytes_from_device = 24,
                                                    .waits = 4,
                                                    .most_unflushed_launches = 2,
                                                    .most_unflushed_items = 16});

  assert_cl(clRetainMemObject(buffer) | clReleaseMemObject(buffer) | clRetainKernel(kernel) | clReleaseKernel(kernel));
  assert_cl(clReleaseEvent(event) | clReleaseKernel(kernel) | clReleaseMemObject(part));
  assert_cl(clReleaseMemObject(buffer));
  assert_cl(clReleaseCommandQueue(queue) | clReleaseContext(context));
  assert_counts(layer_take_counts(), (layer_counts){.released_contexts = 1,
                                                    .released_queues = 1,
                                                    .released_buffers = 1,
                                                    .released_sub_buffers = 1,
                                                    .released_kernels = 1,
                                                    .released_events = 1,
                                                    .released = 6});
}

Test(layer, counts_images) {
  layer_enable();
  cl_device_id device;
  cl_context context = make_context(&device);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  layer_take_counts();
  cl_mem image = clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_FLOAT},
                               &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 4, 4}, NULL, NULL);
  if (!image) cr_skip_test("the device has no images");
  const float pixels[2 * 3 * 4] = {0};
  assert_cl(
      clEnqueueWriteImage(queue, image, CL_TRUE, (size_t[3]){0}, (size_t[3]){2, 3, 1}, 0, 0, pixels, 0, NULL, NULL));
  assert_cl(clReleaseMemObject(image));
  assert_counts(layer_take_counts(), (layer_counts){.images = 1,
                                                    .created = 1,
                                                    .released_images = 1,
                                                    .released = 1,
                                                    .bytes_to_device = sizeof pixels,
                                                    .waits = 1});
  assert_cl(clReleaseCommandQueue(queue) | clReleaseContext(context));
}

// Makes four buffers. Bit i of the result says that number i failed with CL_OUT_OF_RESOURCES.
static int failed_buffers(cl_context context) {
  int failed = 0;
  for (int i = 0; i < 4; i++) {
    cl_int error;
    cl_mem buffer = clCreateBuffer(context, 0, 64, NULL, &error);
    if (buffer) clReleaseMemObject(buffer);
    failed |= (!buffer && error == CL_OUT_OF_RESOURCES) << i;
  }
  return failed;
}

Test(layer, fails_the_chosen_calls) {
  layer_state *layer = layer_enable();
  cl_device_id device;
  cl_context context = make_context(&device);
  layer->fault = (layer_fault){"clCreateBuffer", .call = 2, .error = CL_OUT_OF_RESOURCES};
  cr_assert_eq(failed_buffers(context), 0x2);
  layer->fault = (layer_fault){"clCreateBuffer", .call = 3, .persists = true, .error = CL_OUT_OF_RESOURCES};
  cr_assert_eq(failed_buffers(context), 0xc);
  layer->fault = (layer_fault){"clCreateBuffer", .error = CL_OUT_OF_RESOURCES};
  cr_assert_eq(failed_buffers(context), 0xf);
  cr_assert(layer->counts.faults == 7 && layer->counts.buffers == 5);
  assert_cl(clReleaseContext(context));
}

Test(layer, puts_a_useless_platform_first) {
  layer_state *layer = layer_enable();
  cl_device_id device = first_device();
  if (!device) cr_skip_test("there is no OpenCL device");
  cl_uint real_count, count;
  assert_cl(clGetPlatformIDs(0, NULL, &real_count));

  layer->first_platform = LAYER_EMPTY_PLATFORM;
  cl_platform_id platform;
  char name[64];
  assert_cl(clGetPlatformIDs(1, &platform, &count));
  cr_assert_eq(count, real_count + 1);
  assert_cl(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
  cr_assert_str_eq(name, "Empty test platform");
  cr_assert_eq(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count), CL_DEVICE_NOT_FOUND);

  layer->first_platform = LAYER_BROKEN_PLATFORM;
  cr_assert_eq(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL), CL_OUT_OF_HOST_MEMORY);
  cr_assert_eq(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count), CL_OUT_OF_HOST_MEMORY);
  cr_assert_eq(first_device(), device);
}

static bool is_only_a_gpu(cl_device_id device) {
  cl_device_type type = 0;
  cl_platform_id platform = NULL;
  cl_uint count;
  clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
  return type == CL_DEVICE_TYPE_GPU && clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 0, NULL, &count) == CL_SUCCESS &&
         clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 0, NULL, &count) == CL_DEVICE_NOT_FOUND;
}

enum { CHILD_AGREES, CHILD_DISAGREES, CHILD_HAS_NO_DEVICE };

// The test below runs this program again, as a process that knows of the layer only through its environment.
__attribute__((constructor)) static void act_as_child(void) {
  if (!getenv("SQUALL_LAYER_TEST_CHILD")) return;
  cl_device_id device = first_device();
  if (!device) exit(CHILD_HAS_NO_DEVICE);
  cl_platform_id platform;
  cl_uint count;
  clGetPlatformIDs(1, &platform, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  const bool agrees = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count) == CL_OUT_OF_HOST_MEMORY &&
                      is_only_a_gpu(device) && failed_buffers(context) == 0xe;
  clReleaseContext(context);
  exit(agrees ? CHILD_AGREES : CHILD_DISAGREES);
}

Test(layer, serves_another_process_through_the_environment) {
  const char *path = scratch_path("counts.json");
  const pid_t child = fork();
  if (child == 0) {
    setenv("OPENCL_LAYERS", LAYER_PATH, 1);
    setenv("SQUALL_LAYER_COUNTS", path, 1);
    setenv("SQUALL_LAYER_FAIL", "clCreateBuffer:2+:-5", 1);
    setenv("SQUALL_LAYER_PLATFORM", "broken", 1);
    setenv("SQUALL_LAYER_GPU", "1", 1);
    setenv("SQUALL_LAYER_TEST_CHILD", "1", 1);
    execl("/proc/self/exe", "child", NULL);
    _exit(CHILD_DISAGREES);
  }
  int outcome;
  cr_assert(waitpid(child, &outcome, 0) == child && WIFEXITED(outcome));
  if (WEXITSTATUS(outcome) == CHILD_HAS_NO_DEVICE) cr_skip_test("there is no OpenCL device");
  cr_assert_eq(WEXITSTATUS(outcome), CHILD_AGREES);
  assert_counts(layer_read_counts(path), (layer_counts){.contexts = 1,
                                                        .buffers = 1,
                                                        .created = 2,
                                                        .released_contexts = 1,
                                                        .released_buffers = 1,
                                                        .released = 2,
                                                        .peak_bytes = 64,
                                                        .faults = 3});
}
