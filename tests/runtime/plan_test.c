// The graph API on both executors: users' kernels, state, transfers, and running in the background.
#include "base/types.h"
#include "tests/support/trial.h"

#include <stdatomic.h>
#include <unistd.h>

enum { COUNT = 1000 };

static const char source[] =
    "kernel void accumulate(global float *sums, const global float *x, float scale, int rows,\n"
    "                       local float *spare, long offset) {\n"
    "  const size_t i = get_global_id(0);\n"
    "  spare[get_local_id(0)] = x[i];\n"
    "  sums[i] += scale * spare[get_local_id(0)] + rows + (offset >> 32) + EXTRA;\n"
    "}\n";

static void accumulate(const squall_twin_call *call) {
  const squall_twin_argument *a = call->arguments;
  float *sums = a[0].buffer;
  const float *x = a[1].buffer;
  for (size_t i = call->first; i < call->end; i++)
    sums[i] += a[2].real * x[i] + (float)(a[3].integer + (a[5].integer >> 32) + 100);
}

typedef struct {
  squall_graph *g;
  squall_extent *rows;
  squall_value *x, *sums;
} example;

// Each run adds 2x + rows + 103 to the first `rows` sums.
static example make_example(squall_twin_fn *twin) {
  example e;
  assert_ok(squall_graph_create(&e.g));
  e.rows = squall_graph_extent(e.g, "rows", COUNT);
  e.x = squall_buffer(e.g, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .extent = e.rows, .columns = 1));
  e.sums = squall_buffer(e.g, "sums", SQUALL_BUFFER(.role = SQUALL_STATE, .columns = COUNT));
  squall_kernel(e.g, "accumulate",
                SQUALL_KERNEL(.source = source, .build_options = "-DEXTRA=100", .global_size = {1}, .local_size = {1},
                              .extent = e.rows, .twin = twin, .twin_splits = true,
                              SQUALL_ARGUMENTS(SQUALL_READ_WRITE(e.sums), SQUALL_READ(e.x), SQUALL_FLOAT(2),
                                               SQUALL_ROWS, SQUALL_LOCAL(4), SQUALL_LONG(3LL << 32))));
  return e;
}

static float sum_at(squall_plan *plan, const example *e, size_t index) {
  float sum;
  assert_ok(squall_plan_read(plan, e->sums, index * sizeof sum, &sum, sizeof sum));
  return sum;
}

#define ON_BOTH(name)                                                                                                  \
  VARIANT(name, cpu, name, false, .id = "cpu", .threads = 3)                                                           \
  VARIANT(name, reference, name, false, .id = "reference")                                                             \
  VARIANT(name, opencl, name, false, .id = "opencl")                                                                   \
  VARIANT(name, opencl_overlapping, name, false, .id = "opencl", .overlap = true)

static void state_and_bindings(squall_device *device) {
  example e = make_example(accumulate);
  squall_plan *plan;
  assert_ok(squall_plan_create(e.g, device, NULL, &plan));
  float first[COUNT], second[COUNT];
  for (int i = 0; i < COUNT; i++) first[i] = (float)i, second[i] = -1;

  assert_ok(squall_plan_bind(plan, e.x, first));
  assert_ok(squall_plan_start(plan));
  assert_ok(squall_plan_start(plan));
  for (size_t i = 0; i < COUNT; i++) cr_assert_eq(sum_at(plan, &e, i), 2 * (2 * first[i] + COUNT + 103));

  assert_ok(squall_plan_bind(plan, e.x, second));
  assert_ok(squall_plan_write(plan, e.sums, 6 * sizeof(float), (float[]){10, 20}, 2 * sizeof(float)));
  assert_ok(squall_plan_set_rows(plan, e.rows, 7));
  assert_ok(squall_plan_run(plan));
  cr_assert_eq(sum_at(plan, &e, 6), 10 - 2 + 7 + 103);
  cr_assert_eq(sum_at(plan, &e, 7), 20);

  assert_fails(squall_plan_read(plan, e.sums, 4, first, sizeof first), SQUALL_INVALID_ARGUMENT, "sums");
  assert_fails(squall_plan_read(plan, e.x, 0, first, 4), SQUALL_INVALID_ARGUMENT, "x: the host can only");
  assert_fails(squall_plan_set_rows(plan, e.rows, COUNT + 1), SQUALL_INVALID_ARGUMENT, "extent rows");
  squall_plan_free(plan);
  squall_graph_free(e.g);
}
ON_BOTH(state_and_bindings)

static void shared_state(squall_device *device) {
  example a = make_example(accumulate), b = make_example(accumulate);
  squall_plan *lender, *borrower;
  assert_ok(squall_plan_create(a.g, device, NULL, &lender));
  assert_ok(squall_plan_run(lender));
  assert_ok(squall_plan_create(b.g, device, SQUALL_PLAN_OPTIONS(.share_state = lender), &borrower));
  assert_ok(squall_plan_start(borrower));
  cr_assert_eq(sum_at(lender, &a, 5), 2 * (COUNT + 103));
  squall_plan_free(lender);
  squall_graph_free(a.g);
  assert_ok(squall_plan_run(borrower));
  cr_assert_eq(sum_at(borrower, &b, 5), 3 * (COUNT + 103));

  squall_graph *other;
  assert_ok(squall_graph_create(&other));
  squall_buffer(other, "sums", SQUALL_BUFFER(.role = SQUALL_STATE, .columns = COUNT + 1));
  assert_fails(squall_plan_create(other, device, SQUALL_PLAN_OPTIONS(.share_state = borrower), &lender),
               SQUALL_INVALID_ARGUMENT, "sums: the state has another");
  squall_graph_free(other);
  squall_plan_free(borrower);
  squall_graph_free(b.g);
}
ON_BOTH(shared_state)

static void unpack_twin(const squall_twin_call *call) {
  const squall_twin_argument *a = call->arguments;
  const size_t count = call->global_size[0];
  for (size_t row = 0; row < call->global_size[1]; row++)
    squall_unpack((squall_type)a[2].integer, a[1].buffer, row * 5 + 3, count, (float *)a[0].buffer + row * count);
}

// Independent tasks, then one that needs two of them: with overlap, a missing barrier would show.
static void unpacking(squall_device *device) {
  enum { COLUMNS = 600 };
  static const squall_type types[] = {SQUALL_F32,  SQUALL_F16,   SQUALL_BF16,   SQUALL_Q8_0,  SQUALL_Q4_0, SQUALL_Q6_K,
                                      SQUALL_Q4_K, SQUALL_MXFP4, SQUALL_IQ2_XS, SQUALL_IQ1_M, SQUALL_TQ1_0};
  trial t = trial_begin();
  squall_value *like = trial_floats(&t, "like", 1, 1, NULL), *results[SQ_COUNT(types)];
  for (size_t i = 0; i < SQ_COUNT(types); i++) {
    squall_graph_enter(t.g, sq_type(types[i])->name);
    squall_value *weight = trial_matrix(&t, "weight", types[i], 2, 512),
                 *out = squall_scratch(t.g, "out", like, SQUALL_F32, COLUMNS);
    results[i] = squall_output(
        t.g,
        squall_kernel(
            t.g, "unpack",
            SQUALL_KERNEL(.source =
                              "#include <squall/unpack.cl>\n"
                              "kernel void unpack(global float *out, const global uchar *weight, int type) {\n"
                              "  const size_t i = get_global_id(0), row = get_global_id(1);\n"
                              "  out[row * get_global_size(0) + i] = squall_unpack(type, weight, row * 5 + 3 + i);\n"
                              "}",
                          .global_size = {COLUMNS, 1}, .local_size = {8, 1}, .extent = t.rows, .twin = unpack_twin,
                          SQUALL_ARGUMENTS(SQUALL_WRITE(out), SQUALL_READ(weight), SQUALL_INT(types[i])))));
    squall_graph_leave(t.g);
  }
  squall_output(t.g, squall_add(t.g, "sum", results[0], results[5]));
  trial_end(&t, device, 1e-14);
}
ON_BOTH(unpacking)

static atomic_bool released;

static void wait_for_release(const squall_twin_call *call) {
  for (int i = 0; i < 20000 && !released; i++) usleep(1000);
  if (call->first == 0) *(float *)call->arguments[0].buffer = released;
}

Test(plan, the_cpu_executor_runs_in_the_background) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  example e = make_example(wait_for_release);
  squall_plan *plan;
  assert_ok(squall_plan_create(e.g, device, NULL, &plan));
  assert_ok(squall_plan_start(plan));
  released = true;
  assert_ok(squall_plan_wait(plan));
  cr_assert_eq(sum_at(plan, &e, 0), 1);
  squall_plan_free(plan);
  squall_graph_free(e.g);
  squall_device_free(device);
}

Test(plan, a_kernel_without_a_twin_says_so_and_the_fastest_device_is_one_that_can_run_it) {
  example e = make_example(NULL);
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  squall_plan *plan;
  assert_fails(squall_plan_create(e.g, device, SQUALL_PLAN_OPTIONS(.memory_limit = 7000), &plan), SQUALL_OUT_OF_MEMORY,
               "MiB");
  assert_ok(squall_plan_create(e.g, device, SQUALL_PLAN_OPTIONS(.memory_limit = 8000), &plan));
  assert_fails(squall_plan_run(plan), SQUALL_UNSUPPORTED, "task accumulate: its kernel has no C twin");
  squall_plan_free(plan);
  squall_device_free(device);

  assert_ok(squall_device_open_fastest(e.g, NULL, NULL, &device));
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  cr_assert(strstr(info.id, "opencl:"));
  squall_device_free(device);
  squall_graph_free(e.g);
}

static void refuses(squall_device *device, const char *text, squall_argument second, size_t group, squall_code code,
                    const char *words) {
  squall_graph *g;
  assert_ok(squall_graph_create(&g));
  squall_value *out = squall_buffer(g, "out", SQUALL_BUFFER(.role = SQUALL_OUTPUT, .columns = 1));
  squall_kernel(g, "k",
                SQUALL_KERNEL(.source = text, .source_name = "mine.cl", .global_size = {group}, .local_size = {group},
                              SQUALL_ARGUMENTS(SQUALL_WRITE(out), second)));
  squall_plan *plan;
  assert_ok(squall_plan_create(g, device, NULL, &plan));
  assert_fails(squall_plan_compile(plan), code, words);
  squall_plan_free(plan);
  squall_graph_free(g);
}

Test(plan, a_kernel_that_does_not_fit_its_task_is_refused_with_the_cause) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl"));
  const squall_argument number = SQUALL_INT(1), pointer_sized = SQUALL_LONG(8), huge = SQUALL_LOCAL(1 << 30);
  const char *takes_float = "kernel void k(global float *out, float x) {}";
  refuses(device, "#include <squall/unpack.cl>\n\nkernel void k(global float *out, int n) { oops; }", number, 1,
          SQUALL_DEVICE_ERROR, "mine.cl:3:");
  refuses(device, "kernel void other(global float *out, int n) {}", number, 1, SQUALL_NOT_FOUND, "no kernel named k");
  refuses(device, "kernel void k(global float *out) {}", number, 1, SQUALL_INVALID_ARGUMENT, "takes 1 arguments");
  refuses(device, takes_float, number, 1, SQUALL_INVALID_ARGUMENT,
          "task k: argument 1: it is an int, and the kernel takes float");
  refuses(device, takes_float, number, 1 << 20, SQUALL_UNSUPPORTED, "work-items");
  refuses(device, "kernel void k(global float *out, global float *x) {}", pointer_sized, 1, SQUALL_INVALID_ARGUMENT,
          "it is a long");
  refuses(device, "kernel void k(global float *out, local float *x) {}", huge, 1, SQUALL_UNSUPPORTED, "local memory");
  squall_device_free(device);
}

static void fill_ones(const squall_twin_call *call) {
  for (size_t i = call->first; i < call->end; i++) ((float *)call->arguments[0].buffer)[i] = 1;
}

Test(plan, a_kernel_without_the_extent_has_all_the_rows_of_scratch) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  squall_graph *g;
  assert_ok(squall_graph_create(&g));
  squall_extent *rows = squall_graph_extent(g, "rows", 4096);
  squall_value *ones = squall_buffer(g, "ones", SQUALL_BUFFER(.extent = rows, .columns = 4096));
  squall_kernel(g, "fill",
                SQUALL_KERNEL(.twin = fill_ones, .global_size = {1 << 24}, SQUALL_ARGUMENTS(SQUALL_WRITE(ones))));
  squall_value *twos = squall_output(g, squall_add(g, "twos", ones, ones));
  squall_plan *plan;
  float last;
  assert_ok(squall_plan_create(g, device, NULL, &plan));
  assert_ok(squall_plan_set_rows(plan, rows, 1));
  assert_ok(squall_plan_run(plan));
  assert_ok(squall_plan_read(plan, twos, 4095 * sizeof last, &last, sizeof last));
  cr_assert_eq(last, 2);
  squall_plan_free(plan);
  squall_graph_free(g);
  squall_device_free(device);
}
