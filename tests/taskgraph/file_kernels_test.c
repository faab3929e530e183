// Users' kernels in graph files: their headers, and faults that only a driver can find.
#include "tests/taskgraph/file_support.h"

#include <squall/inspect.h>

// One task, k, which should fill y with 2. `fields` are its further ones.
static const char *kernel_graph(const char *source, const char *fields) {
  char text[1024];
  scratch_file("k.cl", source, strlen(source));
  snprintf(
      text, sizeof text,
      "'buffers': [{'name': 'y', 'role': 'output', 'columns': 16}, {'name': 'z', 'role': 'scratch', 'columns': 16}],"
      "'tasks': [{'name': 'k', 'kind': 'kernel', 'source': 'k.cl', 'global': [16], %s}],"
      "'expect': [{'buffer': 'y', 'formula': '2'}]",
      fields);
  return graph_json(text);
}

static squall_status *check_kernel(const char *source, const char *fields) {
  squall_graph_file *file;
  squall_expectations found;
  squall_status *status = squall_graph_file_read(kernel_graph(source, fields), NULL, &file);
  if (!status) status = check_on("opencl", file, &found);
  squall_graph_file_free(file);
  return status;
}

static void assert_says(squall_status *status, const char *words) {
  cr_assert(status && strstr(squall_status_message(status), words), "%s", squall_status_message(status));
  squall_status_free(status);
}

#define FILL "kernel void k(global float *y) { y[get_global_id(0)] = VALUE; }\n"
#define WRITES_Y "'arguments': [{'write': 'y'}]"

Test(file_kernels, a_header_lies_beside_its_source_and_an_edit_of_it_counts) {
  static const char two[] = "#define VALUE 2\n", three[] = "#define VALUE 3\n";
  scratch_file("value.h", two, strlen(two));
  assert_ok(check_kernel("#  include \"value.h\"\n" FILL, WRITES_Y));
  scratch_file("value.h", three, strlen(three));
  assert_says(check_kernel("#  include \"value.h\"\n" FILL, WRITES_Y), "y[0, 0] is 3");
}

Test(file_kernels, faults_name_their_cause) {
  assert_says(check_kernel(FILL, WRITES_Y ", 'options': '-no-such-option'"), "-no-such-option");
  assert_says(check_kernel(FILL, "'arguments': [{'read': 'y'}, {'write': 'y'}]"), "no earlier task writes");
  static const char fixed[] = "#define VALUE 2\n__attribute__((reqd_work_group_size(8, 1, 1))) " FILL;
  assert_says(check_kernel(fixed, WRITES_Y), "requires the local size [8, 1, 1]");
  assert_says(check_kernel(fixed, WRITES_Y ", 'local': [4]"), "requires the local size [8, 1, 1]");
  assert_ok(check_kernel(fixed, WRITES_Y ", 'local': [8]"));
}

static bool count_result(void *count, const squall_task_result *result) {
  *(int *)count += strcmp(result->name, "k:z") == 0;
  return true;
}

Test(file_kernels, a_buffer_that_is_passed_twice_is_observed_once) {
  squall_graph_file *file =
      read_graph(kernel_graph("kernel void k(global float *y, global float *a, global float *b) {}",
                              "'arguments': [{'write': 'y'}, {'write': 'z'}, {'write': 'z'}]"),
                 NULL);
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl"));
  int count = 0;
  squall_device_observe(device, count_result, &count);
  squall_plan *plan;
  assert_ok(squall_plan_create(squall_graph_file_graph(file), device, NULL, &plan));
  assert_ok(squall_plan_run(plan));
  cr_assert_eq(count, 1);
  squall_plan_free(plan);
  squall_device_free(device);
  squall_graph_file_free(file);
}
