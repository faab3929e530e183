// Uses the library from C++, with options as docs/install.md describes them.
#include <squall/squall.h>

#include <cstdio>

int main() {
  const float numbers[] = {1, 2, 3};
  auto input = squall_defaults<squall_buffer_options>();
  input.role = SQUALL_INPUT;
  input.columns = 3;
  input.data = numbers;

  squall_graph *g;
  if (squall_graph_create(&g)) return 1;
  squall_value *x = squall_buffer(g, "x", &input), *y = squall_output(g, squall_add(g, "y", x, x));

  auto cpu = squall_defaults<squall_device_options>();
  cpu.id = "cpu";
  squall_device *device;
  squall_plan *plan;
  float sums[3];
  if (squall_device_open(&cpu, &device) || squall_plan_create(g, device, nullptr, &plan) || squall_plan_run(plan) ||
      squall_plan_read(plan, y, 0, sums, sizeof sums))
    return 1;
  std::printf("%g %g %g\n", sums[0], sums[1], sums[2]);

  squall_plan_free(plan);
  squall_device_free(device);
  squall_graph_free(g);
}
