// A kernel of one's own, with a twin for the CPU. y += a * x runs three times, and y stays on the device meanwhile.
//   kernel [DEVICE]
#include "check.h"

#include <squall/squall.h>

enum { COUNT = 4 };

static const char source[] = "kernel void saxpy(float a, const global float *x, global float *y) {\n"
                             "  y[get_global_id(0)] += a * x[get_global_id(0)];\n"
                             "}\n";

static void saxpy(const squall_twin_call *call) {
  const float a = call->arguments[0].real, *x = call->arguments[1].buffer;
  float *y = call->arguments[2].buffer;
  for (size_t i = call->first; i < call->end; i++) y[i] += a * x[i];
}

int main(int argc, char **argv) {
  static const float numbers[COUNT] = {1, 2, 3, 4};

  squall_graph *g;
  check(squall_graph_create(&g));
  squall_value *x = squall_buffer(g, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .columns = COUNT, .data = numbers));
  squall_value *y = squall_buffer(g, "y", SQUALL_BUFFER(.role = SQUALL_STATE, .columns = COUNT));
  squall_kernel(g, "saxpy",
                SQUALL_KERNEL(.source = source, .twin = saxpy, .twin_splits = true, .global_size = {COUNT},
                              SQUALL_ARGUMENTS(SQUALL_FLOAT(0.5), SQUALL_READ(x), SQUALL_READ_WRITE(y))));

  squall_device *device;
  squall_plan *plan;
  check(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = argc > 1 ? argv[1] : "auto"), &device));
  check(squall_plan_create(g, device, NULL, &plan));

  float result[COUNT];
  for (int i = 0; i < 3; i++) check(squall_plan_start(plan));
  check(squall_plan_read(plan, y, 0, result, sizeof result));
  printf("%g %g %g %g\n", result[0], result[1], result[2], result[3]);

  squall_plan_free(plan);
  squall_device_free(device);
  squall_graph_free(g);
  return 0;
}
