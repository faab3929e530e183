// A graph of built-in tasks, compiled once and run twice: y = relu(x * weight^T + bias)^2.
//   graph [DEVICE]
#include "check.h"

#include <squall/squall.h>

int main(int argc, char **argv) {
  static const float weights[2][3] = {{1, 0, -1}, {2, 1, 0}}, biases[2] = {5, -1};
  static const float inputs[2][3] = {{1, 2, 3}, {0, 3, 9}};

  // A mistake here sticks to the graph, and squall_plan_create reports it.
  squall_graph *g;
  check(squall_graph_create(&g));
  squall_value *x = squall_buffer(g, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .columns = 3));
  squall_value *weight =
      squall_buffer(g, "weight", SQUALL_BUFFER(.role = SQUALL_WEIGHT, .rows = 2, .columns = 3, .data = weights));
  squall_value *bias = squall_buffer(g, "bias", SQUALL_BUFFER(.role = SQUALL_WEIGHT, .columns = 2, .data = biases));
  squall_value *sum = squall_add(g, "sum", squall_matmul(g, "product", x, weight), bias);
  squall_value *y = squall_output(g, squall_activate(g, "y", sum, SQUALL_RELU_SQUARED));

  squall_device *device;
  squall_plan *plan;
  check(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = argc > 1 ? argv[1] : "auto"), &device));
  check(squall_plan_create(g, device, NULL, &plan));

  for (int i = 0; i < 2; i++) {
    float result[2];
    check(squall_plan_write(plan, x, 0, inputs[i], sizeof inputs[i]));
    check(squall_plan_run(plan));
    check(squall_plan_read(plan, y, 0, result, sizeof result));
    printf("%g %g\n", result[0], result[1]);
  }

  squall_plan_free(plan);
  squall_device_free(device);
  squall_graph_free(g);
  return 0;
}
