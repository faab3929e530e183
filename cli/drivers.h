// Advice for a machine that has a GPU which OpenCL does not offer.
#ifndef SQ_CLI_DRIVERS_H
#define SQ_CLI_DRIVERS_H

#include "cli/memory.h"

#include <squall/device.h>

typedef struct {
  squall_device_info *items;
  size_t count;
} sq_device_infos;

// The list's entries. Their strings live as long as the list.
sq_device_infos sq_describe_devices(sq_arena *arena, const squall_device_list *list);

// Where advice looks.
typedef struct {
  const char *root; // before /sys, /dev, /etc and /usr; empty for this machine
  int (*access)(const char *path, int mode);
  bool has_loader; // libOpenCL.so.1
} sq_machine;

// A line for each GPU on the PCI bus that is not among the usable `devices`, with what to do about it.
sq_words sq_driver_advice(sq_arena *arena, const sq_machine *machine, sq_device_infos devices);

// Prints those lines for this machine.
void sq_note_driver_advice(sq_arena *arena, sq_device_infos devices);
// The same for a caller without a list. It asks OpenCL only if there is a GPU to give advice on, and compiles nothing.
void sq_note_missing_drivers(sq_arena *arena);

#endif
