// Seeing what a device does: its launches, their times, the results of tasks, and the limits to judge them by.
#ifndef SQUALL_INSPECT_H
#define SQUALL_INSPECT_H

#include <squall/device.h>
#include <squall/graph.h>

// A list of events, in order. It needs neither the graph nor the device.
typedef struct squall_profile squall_profile;

typedef enum {
  SQUALL_EVENT_LAUNCH,
  SQUALL_EVENT_UPLOAD,
  SQUALL_EVENT_DOWNLOAD,
  SQUALL_EVENT_COMPILE, // lowering a graph and building or loading its programs
} squall_event_kind;

typedef struct {
  size_t struct_size;
  squall_event_kind kind;
  const char *name;         // a launch's main task, or a transfer's buffer
  double start, seconds;    // from the start of the profile
  double bytes, operations; // the least that it must move and do. A multiply-add is two operations
  bool timed_on_host;       // the driver's timestamps were zero, so this includes the time to submit and wait

  // Of a launch.
  const char *kernel;       // "matvec", "clblast", "reference", or a user's entry
  const char *const *tasks; // that it does, or helps to do; ends with NULL
  bool integer_operations;  // they are 8-bit, and not float
  size_t global_size[3], local_size[3];
  const char *source; // its OpenCL C, in a profile from squall_graph_launches; otherwise NULL
} squall_event;

// Records all that plans and contexts do on the device until squall_profile_end. Launches no longer overlap, and the
// host waits for each, so time a whole run without it. The devices of a list give their events in turn. Nothing may be
// running at either call.
SQUALL_API squall_status *squall_profile_begin(squall_device *device);
SQUALL_API squall_status *squall_profile_end(squall_device *device, squall_profile **profile);

// The launches that a plan would make with every extent at its capacity, without times. Nothing is loaded or compiled.
SQUALL_API squall_status *squall_graph_launches(const squall_graph *graph, squall_device *device,
                                                squall_profile **profile);

// False past the last index. Strings live as long as the profile.
SQUALL_API bool squall_profile_event(const squall_profile *profile, size_t index, squall_event *event);
SQUALL_API void squall_profile_free(squall_profile *profile);

// The best that a device reaches, a second, in kernels that do nothing else.
typedef struct {
  size_t struct_size;
  double bytes; // read from its memory
  double float_operations, integer_operations;
} squall_limits;

// Takes about a second.
SQUALL_API squall_status *squall_device_measure(squall_device *device, squall_limits *limits);

typedef struct {
  size_t struct_size;
  const char *name; // the task's; or "task:buffer" for each further buffer that a user's kernel writes
  squall_type type;
  int64_t rows, columns;
  const void *data; // lives until the observer returns
} squall_task_result;

// If it returns false, the run fails.
typedef bool squall_observer_fn(void *user, const squall_task_result *result);

// From now on, passes each task's result to `observer` as soon as it is in memory; NULL stops that. Results that fusion
// keeps out of memory are not seen: open the device with no_fuse for those. Caches are never seen, and nor is what
// runs on any but the first device of a list.
SQUALL_API void squall_device_observe(squall_device *device, squall_observer_fn *observer, void *user);

#endif
