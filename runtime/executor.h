// The executor interface: all that a plan needs of a device. opencl/ and cpu/ each implement it.
#ifndef SQ_RUNTIME_EXECUTOR_H
#define SQ_RUNTIME_EXECUTOR_H

#include "runtime/launch.h"

#include <squall/inspect.h>

#include <pthread.h>

typedef void sq_write_fn(const void *job, int64_t item, void *memory);

// Writes, launches and reads take place in the order that they are asked for, but for `overlaps`.
typedef struct {
  // The memory is zeroed.
  squall_status *(*allocate)(squall_device *device, size_t bytes, sq_memory **memory);
  void (*release)(squall_device *device, sq_memory *memory);
  // Without `wait`, the data must last until the next read or finish.
  squall_status *(*write)(squall_device *device, sq_memory *memory, size_t offset, const void *data, size_t bytes,
                          bool wait);
  squall_status *(*read)(squall_device *device, sq_memory *memory, size_t offset, void *data, size_t bytes);

  // Does all that can be done before a launch, whose operands have their memory. Unbinding takes any launch.
  squall_status *(*bind)(squall_device *device, sq_launch *launch, bool specialize);
  void (*unbind)(squall_device *device, sq_launch *launch);
  // `operations` says how long it may take, so that an executor can keep each submission short.
  squall_status *(*launch)(squall_device *device, const sq_launch *launch, int rows, double operations);
  // Sends what was asked for to the device, and with `wait`, returns when it is done.
  squall_status *(*flush)(squall_device *device, bool wait);

  void (*close)(squall_device *device);

  // Launches alone, waits, and gives the device's own measure of the time, or 0. NULL for an executor that is not
  // asynchronous: one that has done each thing by the time that it returns.
  squall_status *(*time)(squall_device *device, const sq_launch *launch, int rows, double operations, double *seconds);

  // Has the device's own threads write `count` items straight into its memory. NULL if the host cannot reach that.
  void (*write_in_place)(squall_device *device, sq_memory *memory, sq_write_fn *function, const void *job,
                         int64_t count);
} sq_executor;

// The start of each executor's own struct.
struct squall_device {
  const sq_executor *executor;
  squall_device_info info;
  sq_target target;
  uint64_t free_memory; // when it was opened
  bool overlaps;        // launches that do not follow may run together

  squall_profile *profile; // while one is being taken
  squall_observer_fn *observer;
  void *observer_user;
  squall_device *next; // in a list that opened as one
  squall_device *host; // the CPU executor that takes what does not fit, once it is needed
  squall_device_options host_options;
  pthread_mutex_t turn; // among the threads of a split plan
  pthread_t background;
  bool in_background;

  sq_arena arena; // holds this struct too
};

// The choices of squall_device_options, parsed.
typedef struct {
  enum { SQ_SHAPE_AUTO, SQ_SHAPE_CPU, SQ_SHAPE_GPU } shape;
  const char *dialect; // NULL for the best that works
  bool reference, clblast, overlap;
  int threads; // 0 for the default
  sq_warner warner;
  const char *compile_helper;
  bool compiles_only; // the helper's own device, which has no queue and is not probed
} sq_device_request;

#endif
