// The limits of real devices: a small largest buffer, offsets past 32 bits, and a watchdog.
#include "base/types.h"
#include "runtime/opencl/cl_device.h"
#include "tests/support/layer.h"
#include "tests/support/tiny.h"
#include "tests/support/trial.h"

#include <sys/mman.h>

// The embedding, the output, a layer's matrices, the cache and the scratch of a whole batch are all too large.
Test(limits, a_model_is_split_to_fit_the_largest_buffer) {
  enum { COUNT = 250 };
  const char *path = tiny_file("llama", "f32", NULL);
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  float logits[2][2][TINY_VOCABULARY];
  for (int split = 0; split < 2; split++) {
    if (split) device->target.largest_buffer = 40000;
    tiny t = tiny_load(path, device, NULL);
    tiny_run(&t, 0, COUNT, logits[split][0]);
    tiny_run(&t, COUNT, 1, logits[split][1]);
    tiny_free(&t);
  }
  const double error = nmse(logits[0][0], logits[1][0], (size_t)2 * TINY_VOCABULARY);
  cr_assert(error > 0 && error < 1e-6, "NMSE %g", error);
  squall_device_free(device);
}

// The last rows of a matrix of over 4 GiB. The others are pages of zeros.
static void far_rows(squall_device *device) {
  enum { COLUMNS = 4096, ROWS = (1 << 18) + 64 };
  const size_t bytes = (size_t)ROWS * COLUMNS * sizeof(float);
  float *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), product;
  cr_assert_neq(data, MAP_FAILED);
  data[(size_t)(ROWS - 1) * COLUMNS + 7] = 3;

  squall_graph *g;
  assert_ok(squall_graph_create(&g));
  squall_value *weight =
      squall_buffer(g, "weight", SQUALL_BUFFER(.role = SQUALL_WEIGHT, .rows = ROWS, .columns = COLUMNS, .data = data));
  squall_value *index = squall_buffer(
      g, "index", SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .columns = 1, .data = &(int32_t){ROWS - 1}));
  squall_value *out = squall_output(g, squall_matmul(g, "product", squall_gather(g, "row", weight, index), weight));
  squall_plan *plan;
  assert_ok(squall_plan_create(g, device, NULL, &plan));
  assert_ok(squall_plan_run(plan));
  assert_ok(squall_plan_read(plan, out, (ROWS - 1) * sizeof product, &product, sizeof product));
  cr_assert_eq(product, 9);
  squall_plan_free(plan);
  squall_graph_free(g);
  munmap(data, bytes);
}
VARIANT(far_rows, cpu, far_rows, true, .id = "cpu")
VARIANT(far_rows, opencl_gpu_shape, far_rows, true, .id = "opencl", .kernels = "portable")

Test(limits, a_gpu_gets_its_work_in_bounded_lots) {
  enum { COLUMNS = 100 };
  layer_imitate("neo-xe");
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", .kernels = "cpu/portable"));
  double *lot = &((sq_cl_device *)device)->submission_operations;
  cr_assert_leq(*lot, 1e11);
  *lot = 10.5 * COLUMNS; // ten rows of an addition

  trial t = trial_begin();
  squall_value *x = trial_floats(&t, "x", COLUMNS, 1, NULL);
  squall_output(t.g, squall_add(t.g, "second", squall_add(t.g, "first", x, x), x));
  trial_end(&t, device, 0);
  cr_assert_eq(layer_take_counts().most_unflushed_items, 10);
  squall_device_free(device);
}
