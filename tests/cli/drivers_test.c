// The advice for GPUs that OpenCL does not offer, on machines made of scratch files.
#include "cli/drivers.h"
#include "tests/cli/models.h"

#include <stdlib.h>
#include <unistd.h>

static sq_arena arena;
static sq_machine machine;
static const char *forbidden; // part of the path of a device file that the user may not open

static int may_open(const char *path, int mode) {
  (void)mode;
  return forbidden && strstr(path, forbidden) ? -1 : 0;
}

static void set_up(void) {
  unsetenv("OCL_ICD_VENDORS");
  unsetenv("RUSTICL_ENABLE");
  machine = (sq_machine){scratch_path("."), may_open, .has_loader = true};
}

static void tear_down(void) { sq_arena_free(&arena); }

TestSuite(drivers, .init = set_up, .fini = tear_down);

static void bind_driver(const char *address, const char *driver) {
  const char *link = scratch_path("sys/bus/pci/devices/%s/driver", address);
  unlink(link);
  cr_assert(symlink(SQ_FORMAT(&arena, "../../drivers/%s", driver), link) == 0);
}

static void add_pci_device(const char *address, const char *class_code, const char *vendor, const char *driver) {
  const char *files[][2] = {{"class", class_code}, {"vendor", vendor}, {"device", "0x2520"}, {"drm/renderD128", ""}};
  for (size_t i = 0; i < SQ_COUNT(files); i++)
    text_file(SQ_FORMAT(&arena, "sys/bus/pci/devices/%s/%s", address, files[i][0]), files[i][1]);
  if (driver) bind_driver(address, driver);
}

static const char *advice_with(squall_device_info *offered, size_t count) {
  return sq_join(&arena, sq_driver_advice(&arena, &machine, (sq_device_infos){offered, count}), "\n");
}

static const char *advice(void) {
  return advice_with(&(squall_device_info){.name = "Intel(R) Core(TM) i7", .platform = "Intel(R) OpenCL"}, 1);
}

Test(drivers, only_gpus_get_advice) {
  cr_assert_str_empty(advice());
  add_pci_device("0000:00:00.0", "0x060000\n", "0x8086\n", NULL); // a host bridge
  add_pci_device("0000:00:01.0", "0x030000\n", "0x1234\n", NULL); // an emulated display
  cr_assert_str_empty(advice());
  add_pci_device("0000:00:02.0", "0x038000\n", "0x8086\n", "i915");
  assert_holds(advice(), "the Intel GPU [8086:2520] at 0000:00:02.0: on Debian, install intel-opencl-icd");
}

Test(drivers, each_card_is_matched_by_its_address_or_else_its_maker) {
  add_pci_device("0000:01:00.0", "0x030200\n", "0x10de\n", "nvidia");
  add_pci_device("0000:02:00.0", "0x030200\n", "0x10de\n", "nvidia");
  squall_device_info offered[] = {
      {.name = "Tesla T4", .platform = "NVIDIA CUDA", .kind = SQUALL_DEVICE_GPU},
      {.name = "Tesla T4", .platform = "NVIDIA CUDA", .kind = SQUALL_DEVICE_GPU, .pci_address = "0000:01:00.0"}};
  cr_assert_str_empty(advice_with(offered, 2));
  assert_holds(advice_with(offered + 1, 1), "0000:02:00.0");
  assert_lacks(advice_with(offered + 1, 1), "0000:01:00.0");
  offered[0].problem = "its driver has no compiler";
  assert_holds(advice_with(offered, 2), "0000:02:00.0");
}

Test(drivers, pci_ids_gives_the_name) {
  add_pci_device("0000:01:00.0", "0x030000\n", "0x10de\n", NULL);
  text_file("usr/share/misc/pci.ids", "#\n10de  NVIDIA\n\t2504  GA106\n\n10df  Another\n\t2520  Wrong\n");
  assert_holds(advice(), "NVIDIA GPU [10de:2520]");
  text_file("usr/share/hwdata/pci.ids", "#\n1002  AMD\n\t2520  Wrong\n10de  NVIDIA\n\t2504  GA106\n# A remark\n"
                                        "\t\t2520 0001  A board\n\t2520  GA106M [GeForce RTX 3060 Mobile]\n");
  assert_holds(advice(), "the NVIDIA GA106M [GeForce RTX 3060 Mobile] at 0000:01:00.0");
}

Test(drivers, an_nvidia_card_is_led_from_no_driver_to_a_whole_one) {
  const char *address = "0000:01:00.0";
  add_pci_device(address, "0x030000\n", "0x10de\n", NULL);
  assert_holds(advice(), "no kernel driver has taken it; on Debian, install nvidia-driver");
  bind_driver(address, "vfio-pci");
  assert_holds(advice(), "virtual machines");
  bind_driver(address, "nouveau");
  assert_holds(advice(), "nouveau drives it");
  bind_driver(address, "nvidia");
  text_file("etc/OpenCL/vendors/nvidia.icd.old", "libnvidia-opencl.so.1\n");
  assert_holds(advice(), "install nvidia-opencl-icd");
  text_file("etc/OpenCL/vendors/nvidia.icd", "libnvidia-opencl.so.1\n");
  assert_holds(advice(), "/dev/nvidiactl is missing");
  text_file("dev/nvidiactl", "");
  assert_holds(advice(), "its driver is installed");
  machine.has_loader = false;
  assert_holds(advice(), "install ocl-icd-libopencl1");
}

Test(drivers, an_amd_card_needs_a_package_a_setting_or_a_group) {
  add_pci_device("0000:03:00.0", "0x030000\n", "0x1002\n", "amdgpu");
  text_file("dev/dri/renderD128", "");
  text_file("dev/kfd", "");
  forbidden = "renderD";
  assert_holds(advice(), "install rocm-opencl-icd, or mesa-opencl-icd");
  assert_holds(advice(), "also, you may not open /dev/dri/renderD128; run `sudo usermod -aG ");

  forbidden = "kfd"; // which only ROCm opens
  text_file("etc/OpenCL/vendors/rusticl.icd", "libRusticlOpenCL.so.1\n");
  setenv("RUSTICL_ENABLE", "iris", true);
  assert_holds(advice(), "set RUSTICL_ENABLE=radeonsi");
  assert_lacks(advice(), "kfd");
  setenv("RUSTICL_ENABLE", "iris,radeonsi", true);
  assert_lacks(advice(), "RUSTICL_ENABLE");
  text_file("etc/OpenCL/vendors/amdocl64.icd", "libamdocl64.so\n");
  assert_holds(advice(), "0000:03:00.0: you may not open /dev/kfd");
}
