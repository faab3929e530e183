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
  squall_value *x = squall_buffer(g, "x", &input), *y = squall_scratch(g, "y", x, SQUALL_F32, 3);

  const squall_argument arguments[] = {SQUALL_FLOAT(2), SQUALL_READ(x), SQUALL_WRITE(y)};
  auto scale = squall_defaults<squall_kernel_options>();
  scale.arguments = arguments;
  scale.argument_count = 3;
  scale.global_size[0] = 3;
  scale.twin = [](const squall_twin_call *call) {
    const squall_twin_argument *given = call->arguments;
    for (size_t i = call->first; i < call->end; i++)
      static_cast<float *>(given[2].buffer)[i] = given[0].real * static_cast<float *>(given[1].buffer)[i];
  };
  squall_output(g, squall_kernel(g, "scale", &scale));

  auto cpu = squall_defaults<squall_device_options>();
  cpu.id = "cpu";
  squall_device *device;
  squall_plan *plan;
  float scaled[3];
  if (squall_device_open(&cpu, &device) || squall_plan_create(g, device, nullptr, &plan) || squall_plan_run(plan) ||
      squall_plan_read(plan, y, 0, scaled, sizeof scaled))
    return 1;
  std::printf("%g %g %g\n", scaled[0], scaled[1], scaled[2]);

  squall_plan_free(plan);
  squall_device_free(device);
  squall_graph_free(g);
}
