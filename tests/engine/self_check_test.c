// The self-check and tuning, under a compiler that is made to be wrong or slow.
#include "base/text.h"
#include "runtime/check/tuning.h"
#include "runtime/host.h"
#include "runtime/opencl/cl_device.h"
#include "tests/support/layer.h"
#include "tests/support/program.h"
#include "tests/support/tiny.h"

#include <CL/cl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

enum { COLUMNS = 40 };

// Makes the elementwise kernel drop its second operand, in sources that hold `where`.
#define DROPS_AN_OPERAND(where) ((layer_compiler){ELEMENTWISE_SUM, ";", where})
#define PORTABLE "#define DIALECT_PORTABLE"

static sq_text warnings;
static void remember(void *user, const char *message) { sq_text_format(user, "%s\n", message); }

static int warning_count(void) {
  int count = 0;
  for (size_t i = 0; i < warnings.size; i++) count += warnings.data[i] == '\n';
  return count;
}

static layer_state *fresh_cache(layer_state *layer) {
  empty_kernel_cache();
  return layer;
}

static squall_device *start(const char *kernels) {
  sq_text_free(&warnings);
  squall_device *device;
  assert_ok(squall_device_open(
      SQUALL_DEVICE_OPTIONS(.id = "opencl", .kernels = kernels, .warn = remember, .warn_user = &warnings), &device));
  return device;
}

static const char *kernels_of(const squall_device *device) {
  squall_device_info info = {sizeof info};
  squall_device_describe(device, &info);
  return info.kernels;
}

static float x[COLUMNS];

static squall_graph *doubling_graph(void) {
  for (int i = 0; i < COLUMNS; i++) x[i] = (float)i;
  squall_graph *g;
  assert_ok(squall_graph_create(&g));
  squall_value *input = squall_buffer(g, "x", SQUALL_BUFFER(.role = SQUALL_INPUT, .columns = COLUMNS, .data = x));
  squall_output(g, squall_add(g, "sum", input, input));
  return g;
}

// Runs x + x, which must be right if it runs at all.
static squall_status *double_a_row(squall_device *device) {
  float sum[COLUMNS];
  squall_graph *g = doubling_graph();
  squall_plan *plan;
  assert_ok(squall_plan_create(g, device, NULL, &plan));
  squall_status *status = squall_plan_run(plan);
  if (!status) status = squall_plan_read(plan, squall_graph_find(g, "sum"), 0, sum, sizeof sum);
  for (int i = 0; !status && i < COLUMNS; i++) cr_assert_eq(sum[i], 2 * x[i]);
  squall_plan_free(plan);
  squall_graph_free(g);
  return status;
}

// What marks the sources of the best dialect for this processor.
static const char *best_dialect(void) {
  if (!sq_host_dialects[SQ_DIALECT_AVX2].runs_here()) cr_skip_test("this processor has only the portable dialect");
  return sq_host_dialects[SQ_DIALECT_AVX512].runs_here() ? "// avx512" : "// avx2";
}

static void release_warnings(void) { sq_text_free(&warnings); }
TestSuite(self_check, .fini = release_warnings);

Test(self_check, a_wrong_kernel_gives_way_and_a_second_start_checks_nothing) {
  fresh_cache(layer_enable())->compiler = DROPS_AN_OPERAND(best_dialect());
  for (int second = 0; second < 2; second++) {
    squall_device *device = start(NULL);
    assert_ok(squall_profile_begin(device));
    layer_take_counts();
    assert_ok(double_a_row(device));
    const layer_counts counts = layer_take_counts();
    cr_assert_eq(counts.launches, second ? 1 : 3);
    cr_assert_eq(counts.programs_from_source, second ? 0 : 2);
    cr_assert_eq(warning_count(), 1);
    assert_holds(warnings.data, "failed the self-check (wrong results");
    assert_holds(kernels_of(device), ", elementwise ");

    squall_profile *profile;
    assert_ok(squall_profile_end(device, &profile));
    int launches = 0;
    squall_event event = {sizeof event};
    for (size_t i = 0; squall_profile_event(profile, i, &event); i++) launches += event.kernel != NULL;
    cr_assert_eq(launches, 1);
    squall_profile_free(profile);
    squall_device_free(device);
  }
}

Test(self_check, a_forced_dialect_that_is_wrong_is_an_error) {
  fresh_cache(layer_enable())->compiler = DROPS_AN_OPERAND(PORTABLE);
  squall_device *device = start("cpu/portable");
  assert_fails(double_a_row(device), SQUALL_DEVICE_ERROR, "elementwise portable failed the self-check on opencl:0");
  squall_device_free(device);
}

Test(self_check, a_kernel_that_does_not_build_gives_way) {
  fresh_cache(layer_enable())->compiler = (layer_compiler){ELEMENTWISE_SUM, "a->no_such_field;", best_dialect()};
  squall_device *device = start(NULL);
  assert_ok(double_a_row(device));
  cr_assert_eq(warning_count(), 1);
  assert_holds(warnings.data, "(the driver cannot compile the kernel); using elementwise ");
  squall_device_free(device);
}

// NVIDIA's driver answers so when its assembler refuses an instruction.
Test(self_check, a_drivers_own_build_error_is_a_verdict) {
  best_dialect();
  layer_state *layer = fresh_cache(layer_enable());
  squall_device *device = start(NULL);
  layer->fault = (layer_fault){"clBuildProgram", .call = 1, .error = -9999};
  assert_ok(double_a_row(device));
  assert_holds(warnings.data, "(the driver cannot compile the kernel); using elementwise ");
  squall_device_free(device);
}

Test(self_check, a_failing_device_is_no_verdict) {
  layer_state *layer = fresh_cache(layer_enable());
  squall_device *device = start(NULL);
  layer->fault = (layer_fault){"clBuildProgram", .error = CL_OUT_OF_HOST_MEMORY};
  assert_fails(double_a_row(device), SQUALL_OUT_OF_MEMORY, "checking the kernels of task sum (elementwise ");
  layer->fault = (layer_fault){"clEnqueueNDRangeKernel", .error = CL_OUT_OF_RESOURCES};
  assert_fails(double_a_row(device), SQUALL_DEVICE_ERROR, "CL_OUT_OF_RESOURCES");
  layer->fault = (layer_fault){0};
  assert_ok(double_a_row(device));
  cr_assert_eq(warning_count(), 0);
  squall_device_free(device);
}

Test(self_check, a_kernels_own_group_limit_is_respected) {
  fresh_cache(layer_imitate("apple kernel_group=64"));
  squall_device *device = start(NULL);
  assert_ok(double_a_row(device));
  cr_assert_eq(warning_count(), 0);

  // The layer limits every kernel, which the probe has found. A real driver limits only some.
  device->target.variants[SQ_KERNEL_elementwise].group = 128;
  assert_ok(double_a_row(device));
  assert_holds(warnings.data, "using elementwise portable/64");
  squall_device_free(device);
}

Test(self_check, a_model_is_right_though_a_kernel_is_wrong) {
  fresh_cache(layer_enable())->compiler = (layer_compiler){"0 : 1 / total", "0 : 1.01F / total", best_dialect()};
  const char *path = tiny_file("qwen2", "f32", NULL);
  float logits[2][TINY_VOCABULARY];
  squall_device *devices[] = {start(NULL), NULL};
  assert_ok(squall_device_open(SQUALL_DEVICE_OPTIONS(.id = "reference"), &devices[1]));
  for (int i = 0; i < 2; i++) {
    tiny t = tiny_load(path, devices[i], SQUALL_CONTEXT_OPTIONS(.batch_size = 1));
    tiny_run(&t, 0, 5, logits[i]);
    tiny_free(&t);
    squall_device_free(devices[i]);
  }
  cr_assert_eq(warning_count(), 1);
  assert_holds(warnings.data, "attention avx");
  cr_assert_lt(nmse(logits[1], logits[0], TINY_VOCABULARY), 1e-7);
}

static void note_report(void *user, const squall_kernel_report *report) {
  sq_text_format(user, "%s %s %s\n", report->kernel, report->variant,
                 report->problem ? report->problem
                 : report->kept  ? "kept"
                                 : "slower");
}

// Leaves the reports in `warnings`.
static void tune_doubling(void) {
  squall_device *device = start(NULL);
  squall_graph *g = doubling_graph();
  assert_ok(squall_device_tune(device, (const squall_graph *[]){g}, 1,
                               SQUALL_TUNE_OPTIONS(.seconds = 1e6, .report = note_report, .report_user = &warnings),
                               NULL));
  squall_graph_free(g);
  squall_device_free(device);
}

// Whether a plan runs the default variant, with every compiled program deleted so that the layer sees its source.
static bool runs_the_spoiled_default(const char *kernels) {
  glob_t entries;
  cr_assert(glob(scratch_path("cache/squall/programs/*"), 0, NULL, &entries) == 0);
  for (size_t i = 0; i < entries.gl_pathc; i++) cr_assert(unlink(entries.gl_pathv[i]) == 0);
  globfree(&entries);
  squall_device *device = start(kernels);
  layer_take_counts();
  assert_ok(double_a_row(device));
  squall_device_free(device);
  return layer_take_counts().spoiled_sources > 0;
}

// The planted loop makes the default thousands of times as slow, so no noise can change the outcome.
Test(self_check, tuning_keeps_a_faster_variant_for_later_plans) {
  const char *best = best_dialect();
  fresh_cache(layer_enable())->compiler = (layer_compiler){
      ELEMENTWISE_SUM, "for (volatile int spin = 0; spin < 10000000; spin++) {} " ELEMENTWISE_SUM, best};
  tune_doubling();
  assert_holds(warnings.data, " kept\n");
  cr_assert(!runs_the_spoiled_default(NULL));
  cr_assert(runs_the_spoiled_default(strstr(best, "512") ? "cpu/avx512" : "cpu/avx2"));

  glob_t entries;
  cr_assert(glob(scratch_path("cache/squall/tunings/*"), 0, NULL, &entries) == 0);
  cr_assert(truncate(entries.gl_pathv[0], 12) == 0);
  globfree(&entries);
  cr_assert(runs_the_spoiled_default(NULL));
  assert_holds(warnings.data, "is damaged; using the defaults");
}

static size_t listed_group(const squall_graph *g, squall_device *device) {
  squall_profile *profile;
  squall_event event = {sizeof event};
  assert_ok(squall_graph_launches(g, device, &profile));
  cr_assert(squall_profile_event(profile, 0, &event));
  squall_profile_free(profile);
  return event.local_size[0];
}

Test(self_check, listed_launches_follow_a_tuning_until_the_driver_changes) {
  fresh_cache(layer_imitate("apple"));
  squall_device *device = start(NULL);
  squall_graph *g = doubling_graph();
  cr_assert_eq(listed_group(g, device), 128);
  sq_tuning tuning = {.variants[SQ_KERNEL_elementwise] = {device->target.variants[SQ_KERNEL_elementwise].dialect, 64}};
  assert_ok(sq_tuning_store(device, g, &tuning));
  cr_assert_eq(listed_group(g, device), 64);
  cr_assert_eq(warning_count(), 0);

  sq_as_opencl(device)->identity = "a newer driver";
  for (int again = 0; again < 2; again++) cr_assert_eq(listed_group(g, device), 128);
  cr_assert_eq(warning_count(), 1);
  assert_holds(warnings.data, "is from another version");
  squall_graph_free(g);
  squall_device_free(device);
}

Test(self_check, tuning_never_keeps_a_wrong_variant) {
  best_dialect();
  fresh_cache(layer_enable())->compiler = DROPS_AN_OPERAND(PORTABLE);
  tune_doubling();
  assert_holds(warnings.data, "elementwise cpu/portable wrong results");
}
