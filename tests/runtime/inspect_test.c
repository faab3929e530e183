// Profiles, lists of launches, observers and limits.
#include "base/text.h"
#include "tests/support/layer.h"
#include "tests/support/trial.h"

#include <CL/cl.h>

enum { WIDTH = 64, OUTPUTS = 48 };

// Two launches for one row: norm+product+bias, and best.
static trial small_graph(void) {
  trial t = trial_begin();
  squall_value *x = squall_norm(t.g, "norm", trial_floats(&t, "x", WIDTH, 1, NULL),
                                SQUALL_NORM(.weight = trial_vector(&t, "gain", WIDTH, 1), .epsilon = 1));
  x = squall_matmul(t.g, "product", x, trial_matrix(&t, "weight", SQUALL_Q8_0, OUTPUTS, WIDTH));
  squall_output(t.g, squall_argmax(t.g, "best", squall_add(t.g, "bias", x, trial_vector(&t, "biases", OUTPUTS, 0))));
  return t;
}

static void free_graph(trial *t) {
  squall_graph_free(t->g);
  sq_arena_free(&t->arena);
}

static void profile_one_row(squall_device *device, bool timed_on_host) {
  trial t = small_graph();
  squall_plan *plan;
  assert_ok(squall_plan_create(t.g, device, NULL, &plan));
  assert_ok(squall_plan_set_rows(plan, t.rows, 1));
  assert_ok(squall_profile_begin(device));
  assert_ok(squall_plan_run(plan));
  assert_ok(squall_plan_read(plan, squall_graph_find(t.g, "best"), 0, &(int32_t){0}, sizeof(int32_t)));
  squall_profile *profile;
  assert_ok(squall_profile_end(device, &profile));
  squall_plan_free(plan);
  free_graph(&t);

  const squall_event_kind kinds[] = {SQUALL_EVENT_COMPILE, SQUALL_EVENT_UPLOAD, SQUALL_EVENT_LAUNCH,
                                     SQUALL_EVENT_LAUNCH, SQUALL_EVENT_DOWNLOAD};
  squall_event event = {sizeof event};
  for (size_t i = 0; i < SQ_COUNT(kinds); i++)
    cr_assert(squall_profile_event(profile, i, &event) && event.kind == kinds[i] && event.seconds > 0, "event %zu", i);
  cr_assert(!squall_profile_event(profile, SQ_COUNT(kinds), &event));

  squall_profile_event(profile, 2, &event);
  cr_assert_str_eq(event.name, "product");
  cr_assert_str_eq(event.kernel, "matvec");
  cr_assert(!strcmp(event.tasks[0], "norm") && !strcmp(event.tasks[2], "bias") && !event.tasks[3]);
  cr_assert_eq(event.bytes, OUTPUTS * (WIDTH / 32.0) * 34 + 4 * (2 * WIDTH + 2 * OUTPUTS));
  cr_assert_eq(event.operations, 2 * WIDTH * OUTPUTS + 4 * WIDTH + OUTPUTS);
  cr_assert(event.integer_operations && event.timed_on_host == timed_on_host);
  squall_profile_free(profile);
}

static void profiles(squall_device *device) { profile_one_row(device, false); }
VARIANT(profiles, cpu, profiles, false, .id = "cpu")
VARIANT(profiles, opencl, profiles, false, .id = "opencl")

Test(profiles, without_timestamps_the_host_takes_the_time) {
  layer_enable()->fault = (layer_fault){"clGetEventProfilingInfo", .error = CL_PROFILING_INFO_NOT_AVAILABLE};
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl"));
  profile_one_row(device, true);
  squall_device_free(device);
}

Test(launches, are_listed_with_their_source) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .specialize = SQUALL_ON));
  trial t = small_graph();
  squall_profile *profile;
  assert_ok(squall_graph_launches(t.g, device, &profile));
  const char *const kernels[] = {"prepare", "matmul", "argmax"};
  squall_event event = {sizeof event};
  for (size_t i = 0; i < SQ_COUNT(kernels); i++)
    cr_assert(squall_profile_event(profile, i, &event) && !strcmp(event.kernel, kernels[i]));
  cr_assert(strstr(event.source, "a.columns = 48;") && event.global_size[1] == TRIAL_ROWS);
  squall_profile_free(profile);
  free_graph(&t);
  squall_device_free(device);
}

static bool note(void *user, const squall_task_result *result) {
  sq_text_format(user, "%s[%d,%d] ", result->name, (int)result->rows, (int)result->columns);
  return result->type != SQUALL_I32;
}

static void observes(bool no_fuse, const char *expected) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .no_fuse = no_fuse));
  trial t = small_graph();
  sq_text seen = {0};
  squall_plan *plan;
  assert_ok(squall_plan_create(t.g, device, NULL, &plan));
  assert_ok(squall_plan_set_rows(plan, t.rows, 3));
  squall_device_observe(device, note, &seen);
  assert_fails(squall_plan_run(plan), SQUALL_INVALID_ARGUMENT, "the observer ended the run at best");
  cr_assert_str_eq(seen.data, expected);
  sq_text_free(&seen);
  squall_plan_free(plan);
  free_graph(&t);
  squall_device_free(device);
}

Test(observer, sees_each_result_that_reaches_memory) {
  observes(false, "bias[3,48] best[3,1] ");
  observes(true, "norm[3,64] product[3,48] bias[3,48] best[3,1] ");
}

static void limits(squall_device *device) {
  squall_limits measured = {sizeof measured};
  assert_ok(squall_device_measure(device, &measured));
  cr_assert(measured.bytes > 0 && measured.float_operations > 0 && measured.integer_operations > 0);
}
VARIANT(limits, cpu, limits, false, .id = "cpu")
VARIANT(limits, opencl, limits, false, .id = "opencl")
VARIANT(limits, opencl_gpu_shape, limits, true, .id = "opencl", .kernels = "portable")
