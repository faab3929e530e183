// Failures, devices, medians and a tiny task.
#include "bench/support.h"

#include <stdio.h>
#include <stdlib.h>

void must(squall_status *status) {
  if (!status) return;
  fprintf(stderr, "error: %s\n", squall_status_message(status));
  exit(1);
}

squall_device *open_device(int count, char **arguments) {
  if (count > 2 || (count == 2 && arguments[1][0] == '-')) {
    fprintf(stderr, "Usage: %s [DEVICE]\n", arguments[0]);
    exit(2);
  }
  squall_device *device;
  must(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = count == 2 ? arguments[1] : "opencl"), &device));
  squall_device_info info = {.struct_size = sizeof info};
  squall_device_describe(device, &info);
  printf("%s: %s, %s %s\n\n", info.id, info.name, info.platform, info.driver);
  return device;
}

static int ascending(const void *a, const void *b) {
  const double difference = *(const double *)a - *(const double *)b;
  return (difference > 0) - (difference < 0);
}

double median(double *samples, size_t count) {
  qsort(samples, count, sizeof *samples, ascending);
  return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

const char increment_source[] = "kernel void increment(const global float *x, global float *result) {\n"
                                "  result[get_global_id(0)] = x[get_global_id(0)] + 1;\n"
                                "}\n";

static void increment_twin(const squall_twin_call *call) {
  const float *x = call->arguments[0].buffer;
  float *result = call->arguments[1].buffer;
  for (size_t i = call->first; i < call->end; i++) result[i] = x[i] + 1;
}

squall_value *add_increment(squall_graph *graph, int index, squall_value *x) {
  char task[32], buffer[32];
  snprintf(task, sizeof task, "task%d", index);
  snprintf(buffer, sizeof buffer, "result%d", index);
  squall_value *result = squall_scratch(graph, buffer, x, SQUALL_F32, squall_columns(x));
  return squall_kernel(graph, task,
                       SQUALL_KERNEL(.source = increment_source, .entry = "increment", .twin = increment_twin,
                                     SQUALL_ARGUMENTS(SQUALL_READ(x), SQUALL_WRITE(result)),
                                     .global_size = {(size_t)squall_columns(x)}, .local_size = {GROUP_SIZE}));
}
