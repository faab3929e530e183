// Listing and choosing devices, on machines with and without OpenCL.
#include "cli/drivers.h"
#include "tests/cli/models.h"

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

static void add_pci_device(const char *slot, const char *class_code, const char *vendor) {
  char name[128];
  snprintf(name, sizeof name, "sys/bus/pci/devices/%s/class", slot);
  text_file(name, class_code);
  snprintf(name, sizeof name, "sys/bus/pci/devices/%s/vendor", slot);
  text_file(name, vendor);
}

Test(devices, a_gpu_without_a_driver_gets_its_package_named) {
  sq_arena arena = {0};
  const char *sysfs = scratch_path("sys");
  squall_device_info offered[] = {
      {.name = "Intel(R) Core(TM) i7", .platform = "Intel(R) OpenCL", .kind = SQUALL_DEVICE_CPU},
      {.name = "Tesla T4", .platform = "NVIDIA CUDA", .kind = SQUALL_DEVICE_GPU},
      {.name = "gfx1030", .platform = "AMD Accelerated Parallel Processing", .kind = SQUALL_DEVICE_GPU},
  };
  const sq_device_infos only_cpu = {offered, 1}, all = {offered, 3};
  cr_assert_null(sq_driver_advice(&arena, sysfs, only_cpu));
  add_pci_device("0000:00:00.0", "0x060000\n", "0x8086\n"); // a host bridge
  add_pci_device("0000:00:01.0", "0x030000\n", "0x1234\n"); // an emulated display
  cr_assert_null(sq_driver_advice(&arena, sysfs, only_cpu));

  add_pci_device("0000:01:00.0", "0x030200\n", "0x10de\n");
  assert_holds(sq_driver_advice(&arena, sysfs, only_cpu), "NVIDIA GPU; on Debian, install nvidia-opencl-icd");
  add_pci_device("0000:02:00.0", "0x030000\n", "0x1002\n");
  assert_holds(sq_driver_advice(&arena, sysfs, only_cpu), "mesa-opencl-icd");
  cr_assert_null(sq_driver_advice(&arena, sysfs, all));
  add_pci_device("0000:00:02.0", "0x038000\n", "0x8086\n");
  assert_holds(sq_driver_advice(&arena, sysfs, all), "machine's Intel GPU; on Debian, install intel-opencl-icd");
  sq_arena_free(&arena);
}
