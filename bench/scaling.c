// How the time to build and compile a graph grows with its tasks. It should grow in proportion.
#include "base/numbers.h"
#include "bench/support.h"

#include <malloc.h>
#include <stdio.h>

enum { FEW = 1000, MANY = 10000, ROUNDS = 9 };

typedef squall_value *task_fn(squall_graph *graph, int index, squall_value *x);

static squall_value *add_activation(squall_graph *graph, int index, squall_value *x) {
  char name[32];
  snprintf(name, sizeof name, "task%d", index);
  return squall_activate(graph, name, x, SQUALL_SILU);
}

typedef struct {
  double elapsed, cpu; // seconds. Other programs disturb the second less
} duration;

static duration now(void) { return (duration){sq_seconds(), (double)clock() / CLOCKS_PER_SEC}; }

// In a chain each task reads the one before it. In a wide graph all read the input, and each has an output.
static duration time_building(squall_device *device, task_fn *add_task, bool wide, int tasks) {
  // Otherwise a small graph reuses the pages of the last, and only a large one pays for new ones.
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  const duration start = now();
  squall_graph *graph;
  must(squall_graph_create(&graph));
  squall_value *input = squall_buffer(graph, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .columns = GROUP_SIZE));
  squall_value *last = input;
  for (int i = 0; i < tasks; i++) {
    last = add_task(graph, i, wide ? input : last);
    if (wide || i + 1 == tasks) squall_output(graph, last);
  }
  squall_plan *plan;
  must(squall_plan_create(graph, device, NULL, &plan));
  must(squall_plan_compile(plan));
  const duration end = now();
  squall_plan_free(plan);
  squall_graph_free(graph);
  return (duration){end.elapsed - start.elapsed, end.cpu - start.cpu};
}

static void compare_sizes(squall_device *device, const char *kind, task_fn *add_task, bool wide) {
  time_building(device, add_task, wide, FEW); // the driver compiles here, and the device keeps the programs
  double elapsed[2][ROUNDS], cpu[2][ROUNDS];
  for (int round = 0; round < ROUNDS; round++)
    for (int many = 0; many < 2; many++) {
      const duration taken = time_building(device, add_task, wide, many ? MANY : FEW);
      elapsed[many][round] = taken.elapsed;
      cpu[many][round] = taken.cpu;
    }
  const double small = median(elapsed[0], ROUNDS), large = median(elapsed[1], ROUNDS);
  printf("| %-5s | %-8s | %8.2f ms | %9.2f ms | %5.1f | %11.1f |\n", wide ? "wide" : "chain", kind, small * 1e3,
         large * 1e3, large / small, median(cpu[1], ROUNDS) / median(cpu[0], ROUNDS));
}

int main(int count, char **arguments) {
  squall_device *device = open_device(count, arguments);
  printf("| shape | tasks    | %5d tasks | %6d tasks | ratio | in CPU time |\n", FEW, MANY);
  puts("| ----- | -------- | ----------: | -----------: | ----: | ----------: |");
  for (int wide = 0; wide < 2; wide++) {
    compare_sizes(device, "built-in", add_activation, wide);
    compare_sizes(device, "kernels", add_increment, wide);
  }
  squall_device_free(device);
  return 0;
}
