// Every planner against llama.cpp and transformers, on each executor. --verbose prints each NMSE.
#include "runtime/executor.h"
#include "tests/planners/cases.h"

enum { ODD_BATCH = 7 };

static void check_case(const json_t *fields, squall_device *device, bool odd_batches) {
  model_case c = open_case(fields);
  const int32_t batch_sizes[] = {1, ODD_BATCH, (int32_t)c.token_count};
  for (size_t i = 0; i < SQ_COUNT(batch_sizes); i++) {
    if (batch_sizes[i] == ODD_BATCH && !odd_batches) continue;
    const double error = case_error(&c, device, batch_sizes[i]);
    cr_log_info("%s, batch %d: NMSE %.1e", c.name, batch_sizes[i], error);
    cr_expect_leq(error, c.tolerance, "%s, batch %d: NMSE %.1e is above %.0e", c.name, batch_sizes[i], error,
                  c.tolerance);
  }
  close_case(&c);
}

static bool covers(const json_t *fields, const char *variant) {
  size_t index;
  const json_t *name;
  json_array_foreach(json_object_get(fields, "opencl"), index, name) {
    if (strcmp(json_string_value(name), variant) == 0) return true;
  }
  return false;
}

// Compiles are slow, so without --full an OpenCL variant runs only the cases that name it. In the GPU shape an
// odd batch has programs of its own, and only the first generic case takes one.
static void check_cases(squall_device *device, const char *opencl_variant) {
  json_t *cases = load_cases("cases"), *fields;
  size_t index, checked = 0;
  json_array_foreach(cases, index, fields) {
    if (opencl_variant && !testing_fully() && !covers(fields, opencl_variant)) continue;
    const bool first_generic = checked == 0 && device->target.specialize != SQUALL_ON;
    check_case(fields, device, testing_fully() || !device->target.gpu_shape || first_generic);
    checked++;
  }
  cr_assert_gt(checked, 0);
  json_decref(cases);
}

static void check_every_case(squall_device *device) { check_cases(device, NULL); }

// A kernel's variants have tests of their own, so without --full each takes a share of the models.
static void check_share(squall_device *device) {
  enum { SHARES = 6 };
  size_t share = 0, index;
  for (const char *letter = criterion_current_test->name; *letter; letter++) share += (unsigned char)*letter;
  json_t *cases = load_cases("cases"), *fields;
  json_array_foreach(cases, index, fields) {
    if (testing_fully() || json_object_get(fields, "type") || (index + share) % SHARES == 0)
      check_case(fields, device, true);
  }
  json_decref(cases);
}

VARIANT(logits, cpu, check_every_case, false, .id = "cpu", .threads = 1)
VARIANT(logits, reference, check_share, false, .id = "reference")
ON_NATIVE_VARIANTS(logits, check_share)

#define ON_OPENCL(variant, ...)                                                                                        \
  Test(logits, opencl_##variant) {                                                                                     \
    squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "opencl", __VA_ARGS__));                           \
    check_cases(device, #variant);                                                                                     \
    squall_device_free(device);                                                                                        \
  }

ON_OPENCL(cpu_shape, .kernels = "cpu", .specialize = SQUALL_OFF)
ON_OPENCL(gpu_shape, .kernels = "portable", .specialize = SQUALL_OFF)
ON_OPENCL(cpu_specialized, .kernels = "cpu", .specialize = SQUALL_ON)
ON_OPENCL(gpu_specialized, .kernels = "portable", .specialize = SQUALL_ON)
static void check_portable(squall_device *device) { check_cases(device, "cpu_portable"); }
VARIANT(logits, opencl_cpu_portable, check_portable, true, .id = "opencl", .kernels = "cpu/portable",
        .specialize = SQUALL_OFF)

// A fault is a model that differs in one respect from the case whose name it has. The comparison must notice.
Test(logits, planted_faults_show) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu"));
  json_t *faults = load_cases("faults"), *fields;
  size_t index;
  json_array_foreach(faults, index, fields) {
    model_case c = open_case(fields);
    const char *fault = json_string_value(json_object_get(fields, "fault"));
    const double error = case_error(&c, device, ODD_BATCH);
    cr_log_info("%s: NMSE %.1e", fault, error);
    cr_expect_gt(error, 10 * c.tolerance, "%s gives an NMSE of only %.1e", fault, error);
    close_case(&c);
  }
  json_decref(faults);
  squall_device_free(device);
}

Test(logits, every_architecture_has_a_case) {
  json_t *cases = load_cases("cases"), *fields;
  squall_architecture_info info = {sizeof info};
  for (size_t i = 0, index; squall_architecture(NULL, i, &info); i++) {
    bool found = false;
    json_array_foreach(cases, index, fields) {
      found |= sq_span_is(sq_json_span(json_object_get(fields, "synth")), info.architecture);
    }
    cr_expect(found, "no case has a model of the architecture %s", info.architecture);
  }
  json_decref(cases);
}
