// Compares the display controllers on the PCI bus with the GPUs that OpenCL offers.
#include "cli/drivers.h"

#include "base/file.h"
#include "cli/console.h"
#include "cli/hub/folders.h"

#include <stdlib.h>
#include <string.h>

enum { DISPLAY_CLASS = 0x03 }; // the top byte of a PCI class code

typedef struct {
  unsigned long pci_vendor;
  const char *name, *brand; // either marks an OpenCL device as this maker's
  const char *package;
} gpu_maker;

static const gpu_maker makers[] = {
    {0x10de, "NVIDIA", "GeForce", "nvidia-opencl-icd (from non-free)"},
    {0x1002, "AMD", "Radeon", "mesa-opencl-icd"},
    {0x8086, "Intel", "Iris", "intel-opencl-icd"},
};

sq_device_infos sq_describe_devices(sq_arena *arena, const squall_device_list *list) {
  sq_device_infos infos = {0};
  for (squall_device_info info = {.struct_size = sizeof info}; squall_device_list_get(list, infos.count, &info);)
    SQ_APPEND(arena, &infos, info);
  return infos;
}

// 0 if the file cannot be read.
static unsigned long read_hexadecimal(const char *path) {
  sq_text text = {0};
  squall_status_free(sq_file_read(path, &text));
  const unsigned long number = text.data ? strtoul(text.data, NULL, 16) : 0;
  sq_text_free(&text);
  return number;
}

// A bit for each of `makers` that has a display controller.
static unsigned find_controllers(sq_arena *arena, const char *sysfs) {
  const char *bus = SQ_FORMAT(arena, "%s/bus/pci/devices", sysfs);
  const sq_words slots = sq_folder_names(arena, bus);
  unsigned found = 0;
  for (size_t i = 0; i < slots.count; i++) {
    if (read_hexadecimal(SQ_FORMAT(arena, "%s/%s/class", bus, slots.items[i])) >> 16 != DISPLAY_CLASS) continue;
    const unsigned long vendor = read_hexadecimal(SQ_FORMAT(arena, "%s/%s/vendor", bus, slots.items[i]));
    for (size_t j = 0; j < SQ_COUNT(makers); j++) found |= (unsigned)(makers[j].pci_vendor == vendor) << j;
  }
  return found;
}

static bool offers_gpu(sq_device_infos devices, const gpu_maker *maker) {
  for (size_t i = 0; i < devices.count; i++) {
    const squall_device_info *device = &devices.items[i];
    if (device->kind == SQUALL_DEVICE_GPU &&
        (strcasestr(device->name, maker->name) || strcasestr(device->name, maker->brand) ||
         strcasestr(device->platform, maker->name)))
      return true;
  }
  return false;
}

const char *sq_driver_advice(sq_arena *arena, const char *sysfs, sq_device_infos devices) {
  const unsigned controllers = find_controllers(arena, sysfs);
  sq_words names = {0}, packages = {0};
  for (size_t i = 0; i < SQ_COUNT(makers); i++) {
    if (!(controllers >> i & 1) || offers_gpu(devices, &makers[i])) continue;
    SQ_APPEND(arena, &names, makers[i].name);
    SQ_APPEND(arena, &packages, makers[i].package);
  }
  if (!names.count) return NULL;
  return SQ_FORMAT(arena, "OpenCL does not offer this machine's %s GPU; on Debian, install %s",
                   sq_join(arena, names, " or "), sq_join(arena, packages, " or "));
}

void sq_note_missing_drivers(sq_arena *arena) {
  if (!find_controllers(arena, SQ_SYSFS)) return;
  squall_device_list *list = NULL;
  squall_status_free(squall_device_list_create(&list)); // advice is no reason to fail
  const char *advice = list ? sq_driver_advice(arena, SQ_SYSFS, sq_describe_devices(arena, list)) : NULL;
  if (advice) sq_note("%s", advice);
  squall_device_list_free(list);
}
