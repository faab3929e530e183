// Using an open device: transfers and launches that a profile and an observer can see, and work in the background.
#ifndef SQ_RUNTIME_DEVICE_H
#define SQ_RUNTIME_DEVICE_H

#include "runtime/executor.h"

enum { SQ_MAX_DEVICES = 16 }; // in a list

// The CPU executor that goes with a device, and lasts as long.
squall_status *sq_device_host(squall_device *device, squall_device **host);

// These are the executor's own, under a name for the profile.
squall_status *sq_device_write(squall_device *device, const char *name, sq_memory *memory, size_t offset,
                               const void *data, size_t bytes, bool wait);
squall_status *sq_device_read(squall_device *device, const char *name, sq_memory *memory, size_t offset, void *data,
                              size_t bytes);
squall_status *sq_profile_launch(squall_device *device, const sq_launch *launch, int rows, sq_cost cost);
// Records a compile that began at `start`, if a profile is being taken.
squall_status *sq_profile_compile(squall_device *device, double start);

// Passes the results of a step to the observer. `launch` is the step's last, and rows[e] are the rows of extent e.
squall_status *sq_observe(squall_device *device, const sq_launch *launch, const int64_t *rows);

// An executor that works only while it is called gets a thread for this. Nothing else may use the device meanwhile.
squall_status *sq_device_in_background(squall_device *device, void *(*work)(void *), void *argument);
// Waits for that thread, if there is one.
void sq_device_settle(squall_device *device);

#endif
