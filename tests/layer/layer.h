// An OpenCL layer for tests. It counts what a program asks of the driver, and imitates drivers that misbehave.
//
// The ICD loader loads it when OPENCL_LAYERS names it. A test in the same process uses tests/support/layer.h.
// For another process there are these variables:
//   SQUALL_LAYER_COUNTS=FILE                   writes the counts there at exit, as a JSON object
//   SQUALL_LAYER_FAIL=FUNCTION:CALL:ERROR      clCreateBuffer:3:-4 fails the third call; 3+ the third and all after it
//   SQUALL_LAYER_PLATFORM=empty|broken         puts such a platform first
//   SQUALL_LAYER_GPU=1                         reports every device as a GPU
#ifndef SQ_TESTS_LAYER_LAYER_H
#define SQ_TESTS_LAYER_LAYER_H

#include <stdbool.h>
#include <stdint.h>

// Only calls that succeed are counted.
#define LAYER_COUNTS(X)                                                                                                \
  X(contexts)                                                                                                          \
  X(queues)                                                                                                            \
  X(buffers)                                                                                                           \
  X(sub_buffers)                                                                                                       \
  X(images)                                                                                                            \
  X(programs)                                                                                                          \
  X(kernels)                                                                                                           \
  X(events)  /* those handed to the caller */                                                                          \
  X(created) /* all of the above */                                                                                    \
  X(released_contexts)                                                                                                 \
  X(released_queues)                                                                                                   \
  X(released_buffers)                                                                                                  \
  X(released_sub_buffers)                                                                                              \
  X(released_images)                                                                                                   \
  X(released_programs)                                                                                                 \
  X(released_kernels)                                                                                                  \
  X(released_events)                                                                                                   \
  X(released) /* releases less retains, so it equals `created` when nothing leaks */                                   \
  X(programs_from_source)                                                                                              \
  X(programs_from_binary)                                                                                              \
  X(arguments_set)                                                                                                     \
  X(launches)                                                                                                          \
  X(bytes_to_device)   /* writes, maps for writing, and objects made from host memory */                               \
  X(bytes_from_device) /* reads, and maps for reading */                                                               \
  X(waits)             /* clFinish, clWaitForEvents, and blocking transfers */                                         \
  X(faults)            /* calls that the layer made fail */

typedef struct {
#define X(name) int64_t name;
  LAYER_COUNTS(X)
#undef X
} layer_counts;

typedef struct {
  const char *function; // such as "clBuildProgram"; NULL fails nothing
  int64_t call;         // which of its calls, from 1; 0 is every call
  bool persists;        // later calls fail too, as on a lost device
  int32_t error;
  int64_t calls_seen; // the layer's own
} layer_fault;

typedef enum {
  LAYER_NO_PLATFORM,
  LAYER_EMPTY_PLATFORM,  // has a name, and no devices
  LAYER_BROKEN_PLATFORM, // fails every query
} layer_platform;

// Change the settings only while no OpenCL call is running.
typedef struct {
  layer_counts counts;
  layer_fault fault;
  layer_platform first_platform;
  bool reports_gpu;
} layer_state;

// The layer's one export beyond those that the loader needs.
__attribute__((visibility("default"))) layer_state *squall_test_layer(void);

#endif
