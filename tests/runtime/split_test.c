// A user's graph across devices, in every way that its tasks can be placed.
#include "tests/support/devices.h"

#include <stdlib.h>

enum { COLUMNS = 8, ROWS = 3, TASKS = 4, RUNS = 3 };

static const char source[] = "kernel void gain(global float *total, global const float *x) {\n"
                             "  total[get_global_id(0)] += x[get_global_id(0)];\n"
                             "}\n";

// State is read before it is written, so each run takes it from wherever the last one left it.
static void run_placed(squall_device *device, const squall_placement *placement, float results[2][ROWS * COLUMNS]) {
  squall_graph *g;
  assert_ok(squall_graph_create(&g));
  squall_extent *rows = squall_graph_extent(g, "rows", ROWS);
  squall_value *x = squall_buffer(g, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .extent = rows, .columns = COLUMNS));
  squall_value *total = squall_buffer(g, "total", SQUALL_BUFFER(.role = SQUALL_STATE, .columns = COLUMNS));
  squall_value *sum = squall_add(g, "t0", x, total), *half = squall_scale(g, "t1", sum, 0.5F);
  const squall_argument arguments[] = {{.kind = SQUALL_ARGUMENT_READ_WRITE, .buffer = total},
                                       {.kind = SQUALL_ARGUMENT_READ, .buffer = half}};
  squall_kernel(g, "t2",
                SQUALL_KERNEL(.source = source, .entry = "gain", .arguments = arguments, .argument_count = 2,
                              .global_size = {COLUMNS}));
  squall_value *result = squall_output(g, squall_multiply(g, "t3", sum, total));

  float values[ROWS * COLUMNS];
  for (int i = 0; i < ROWS * COLUMNS; i++) values[i] = (float)i;
  squall_plan *plan;
  assert_ok(squall_plan_create(g, device, SQUALL_PLAN_OPTIONS(.placement = placement), &plan));
  assert_ok(squall_plan_bind(plan, x, values));
  assert_ok(squall_plan_write(plan, total, 0, values + 5, sizeof *values * COLUMNS));
  for (int run = 1; run <= RUNS; run++) {
    assert_ok(squall_plan_set_rows(plan, rows, run));
    assert_ok(squall_plan_start(plan));
  }
  assert_ok(squall_plan_read(plan, result, 0, results[0], sizeof values));
  assert_ok(squall_plan_read(plan, total, 0, results[1], sizeof *values * COLUMNS));
  squall_plan_free(plan);
  squall_graph_free(g);
}

Test(split, every_placement_of_a_graph_with_a_users_kernel_gives_the_same) {
  static const char *const names[TASKS] = {"t0", "t1", "t2", "t3"};
  setenv("POCL_DEVICES", "pthread basic", 1);
  share_kernel_cache();
  squall_device *device;
  assert_ok(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "opencl:0,opencl:1"), &device));
  float expected[2][ROWS * COLUMNS] = {0}, actual[2][ROWS * COLUMNS] = {0};
  run_placed(device, NULL, expected);
  cr_assert_eq(expected[1][0], 5 * 1.5F * 1.5F * 1.5F);
  for (int choice = 0; choice < 1 << TASKS; choice++) {
    squall_pin pins[TASKS];
    for (int t = 0; t < TASKS; t++) pins[t] = (squall_pin){names[t], choice >> t & 1};
    run_placed(device, SQUALL_PLACEMENT(.pins = pins, .pin_count = TASKS), actual);
    cr_assert_arr_eq(actual, expected, sizeof actual, "placement %d", choice);
  }
  squall_device_free(device);
}
