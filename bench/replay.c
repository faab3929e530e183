// What replaying a plan costs, beside a loop written directly in OpenCL that makes the same launches.
// The kernels do next to nothing, so that any overhead shows.
#include "base/numbers.h"
#include "base/status.h"
#include "bench/support.h"

#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

enum { TASKS = 100, VALUES = GROUP_SIZE, WARM_UPS = 20, ROUNDS = 1000, MOST_DEVICES = 16 };

typedef struct {
  cl_context context;
  cl_command_queue queue;
  cl_program program;
  cl_mem input, scratch[2];
  cl_kernel kernels[TASKS]; // one for each launch, so that the loop sets no arguments
} direct_loop;

static void must_cl(cl_int error) {
  if (error) must(sq_fail(SQUALL_DEVICE_ERROR, "an OpenCL call failed with %d", error));
}

static bool is_same_device(cl_platform_id platform, cl_device_id device, const squall_device_info *info) {
  char name[256] = "", platform_name[256] = "";
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
  clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL);
  return strstr(name, info->name) && strstr(platform_name, info->platform);
}

static cl_device_id find_device(const squall_device *device) {
  squall_device_info info = {.struct_size = sizeof info};
  squall_device_describe(device, &info);
  cl_platform_id platforms[MOST_DEVICES + 1] = {0};
  must_cl(clGetPlatformIDs(MOST_DEVICES, platforms, NULL));
  for (const cl_platform_id *platform = platforms; *platform; platform++) {
    cl_device_id devices[MOST_DEVICES + 1] = {0};
    clGetDeviceIDs(*platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, NULL);
    for (const cl_device_id *candidate = devices; *candidate; candidate++)
      if (is_same_device(*platform, *candidate, &info)) return *candidate;
  }
  must(sq_fail(SQUALL_NOT_FOUND, "%s is not an OpenCL device", info.id));
  return NULL;
}

static cl_mem make_zeros(cl_context context) {
  float zeros[VALUES] = {0};
  cl_int error;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &error);
  must_cl(error);
  return buffer;
}

static void make_loop(cl_device_id device, direct_loop *loop) {
  cl_int error;
  loop->context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
  must_cl(error);
  loop->queue = clCreateCommandQueue(loop->context, device, 0, &error);
  must_cl(error);
  loop->program = clCreateProgramWithSource(loop->context, 1, &(const char *){increment_source}, NULL, &error);
  must_cl(error);
  must_cl(clBuildProgram(loop->program, 1, &device, "", NULL, NULL));
  loop->input = make_zeros(loop->context);
  for (int i = 0; i < 2; i++) loop->scratch[i] = make_zeros(loop->context);
  for (int i = 0; i < TASKS; i++) {
    loop->kernels[i] = clCreateKernel(loop->program, "increment", &error);
    must_cl(error);
    must_cl(clSetKernelArg(loop->kernels[i], 0, sizeof(cl_mem), i ? &loop->scratch[(i - 1) % 2] : &loop->input));
    must_cl(clSetKernelArg(loop->kernels[i], 1, sizeof(cl_mem), &loop->scratch[i % 2]));
  }
}

static void run_loop(const direct_loop *loop) {
  const size_t global = VALUES, local = GROUP_SIZE;
  for (int i = 0; i < TASKS; i++)
    must_cl(clEnqueueNDRangeKernel(loop->queue, loop->kernels[i], 1, NULL, &global, &local, 0, NULL, NULL));
  must_cl(clFinish(loop->queue));
}

static void free_loop(const direct_loop *loop) {
  for (int i = 0; i < TASKS; i++) clReleaseKernel(loop->kernels[i]);
  for (int i = 0; i < 2; i++) clReleaseMemObject(loop->scratch[i]);
  clReleaseMemObject(loop->input);
  clReleaseProgram(loop->program);
  clReleaseCommandQueue(loop->queue);
  clReleaseContext(loop->context);
}

static void check_results(const direct_loop *loop, squall_plan *plan, const squall_value *output) {
  float direct[VALUES], replayed[VALUES];
  must_cl(clEnqueueReadBuffer(loop->queue, loop->scratch[(TASKS - 1) % 2], CL_TRUE, 0, sizeof direct, direct, 0, NULL,
                              NULL));
  must(squall_plan_read(plan, output, 0, replayed, sizeof replayed));
  for (int i = 0; i < VALUES; i++)
    if (direct[i] != TASKS || replayed[i] != TASKS)
      must(sq_fail(SQUALL_DEVICE_ERROR, "value %d is %g in the loop and %g in the plan, not %d", i, direct[i],
                   replayed[i], TASKS));
}

// The two take turns, and turns at going first, so that a change in the machine's load meets both.
static void compare(const direct_loop *loop, squall_plan *plan) {
  double seconds[2][ROUNDS];
  for (int round = -WARM_UPS; round < ROUNDS; round++)
    for (int turn = 0; turn < 2; turn++) {
      const bool replays = (round + turn) % 2;
      const double start = sq_seconds();
      if (replays)
        must(squall_plan_run(plan));
      else
        run_loop(loop);
      if (round >= 0) seconds[replays][round] = sq_seconds() - start;
    }
  const double direct = median(seconds[false], ROUNDS), replayed = median(seconds[true], ROUNDS);
  printf("%d tasks, medians of %d runs\n", TASKS, ROUNDS);
  printf("OpenCL loop  %8.1f µs\nplan         %8.1f µs\nratio        %8.2f\n", direct * 1e6, replayed * 1e6,
         replayed / direct);
}

int main(int count, char **arguments) {
  squall_device *device = open_device(count, arguments);
  direct_loop loop;
  make_loop(find_device(device), &loop);

  squall_graph *graph;
  must(squall_graph_create(&graph));
  squall_value *x = squall_buffer(graph, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .columns = VALUES));
  for (int i = 0; i < TASKS; i++) x = add_increment(graph, i, x);
  squall_output(graph, x);
  squall_plan *plan;
  must(squall_plan_create(graph, device, NULL, &plan));

  must(squall_plan_run(plan));
  run_loop(&loop);
  check_results(&loop, plan, x);
  compare(&loop, plan);

  free_loop(&loop);
  squall_plan_free(plan);
  squall_graph_free(graph);
  squall_device_free(device);
  return 0;
}
