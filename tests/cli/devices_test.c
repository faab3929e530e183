// Listing and choosing devices, on machines with and without OpenCL.
#include "tests/cli/models.h"
#include "tests/support/layer.h"

#include <stdlib.h>

static void hide_opencl(void) {
  text_file("vendors/README", "");
  setenv("OCL_ICD_VENDORS", scratch_path("vendors"), true);
}

static const char *field(const json_t *row, const char *name) { return json_string_value(json_object_get(row, name)); }

Test(devices, opencl_is_listed_before_the_cpu) {
  const json_t *rows = json_of(SQUALL("devices", "--json"));
  cr_assert_str_eq(field(json_array_get(rows, 0), "id"), "opencl:0");
  cr_assert_str_eq(field(json_array_get(rows, json_array_size(rows) - 1), "id"), "cpu");
  assert_holds(output_of(SQUALL("devices")), field(json_array_get(rows, 0), "name"));
}

Test(devices, the_program_links_neither_opencl_nor_clblast) {
  const char *libraries = output_of(run_program((program_options){0}, (const char *[]){"ldd", SQUALL_PROGRAM, NULL}));
  assert_holds(libraries, "libcurl");
  cr_assert(!strcasestr(libraries, "opencl") && !strcasestr(libraries, "clblast"), "%s", libraries);
}

Test(devices, without_opencl_auto_takes_the_cpu_and_a_named_device_fails) {
  hide_opencl();
  cr_assert_eq(json_array_size(json_of(SQUALL("devices", "--json"))), 1);
  assert_exits(SQUALL("run", tiny_model(), "-p", "Hi", "-n", "2"), 0, "device cpu");
  assert_exits(SQUALL("run", tiny_model(), "-p", "Hi", "--device", "opencl"), 1, "OpenCL");
}

Test(devices, a_device_that_is_not_there_fails_before_the_model_is_opened) {
  assert_exits(SQUALL("run", "absent.gguf", "-p", "Hi", "--device", "opencl:99"), 1, "opencl:99");
}

Test(devices, a_laptop_lists_its_cards_and_takes_part_of_a_name) {
  layer_imitate("neo-xe, nvidia");
  const json_t *rows = json_of(SQUALL("devices", "--json"));
  cr_assert_eq(json_array_size(rows), 3);
  cr_assert_str_eq(field(json_array_get(rows, 0), "pci_address"), "0000:01:00.0");
  cr_assert(json_is_true(json_object_get(json_array_get(rows, 1), "integrated")));
  cr_assert(json_is_null(json_object_get(json_array_get(rows, 2), "pci_address")));
  assert_holds(output_of(SQUALL("devices")), "igpu  Intel(R) Iris(R) Xe");
  assert_exits(SQUALL("run", "absent.gguf", "-p", "Hi", "--device", "iris"), 1, "device opencl:1 (Intel(R) Iris(R)");
  assert_exits(SQUALL("run", "absent.gguf", "-p", "Hi", "--device", "radeon"), 2, "opencl:0 (NVIDIA GeForce");
}
