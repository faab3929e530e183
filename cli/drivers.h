// Advice for a machine that has a GPU but no OpenCL driver for it.
#ifndef SQ_CLI_DRIVERS_H
#define SQ_CLI_DRIVERS_H

#include "cli/memory.h"

#include <squall/device.h>

#define SQ_SYSFS "/sys"

typedef struct {
  squall_device_info *items;
  size_t count;
} sq_device_infos;

// The list's entries. Their strings live as long as the list.
sq_device_infos sq_describe_devices(sq_arena *arena, const squall_device_list *list);

// One line that names the Debian package for each maker that has a display controller under the root `sysfs`,
// and no GPU among `devices`. NULL if there is no such maker.
const char *sq_driver_advice(sq_arena *arena, const char *sysfs, sq_device_infos devices);

// Prints that line for this machine. It probes OpenCL only if there is a GPU to give advice on.
void sq_note_missing_drivers(sq_arena *arena);

#endif
