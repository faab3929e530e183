// An OpenCL layer for tests. It counts what a program asks of the driver, and imitates real cards and
// drivers that misbehave.
//
// The ICD loader loads it when OPENCL_LAYERS names it. A test in the same process uses tests/support/layer.h.
// For another process there are these variables:
//   SQUALL_LAYER_COUNTS=FILE                   writes the counts there at exit, as a JSON object
//   SQUALL_LAYER_FAIL=FUNCTION:CALL:ERROR      clCreateBuffer:3:-4 fails the third call; 3+ the third and all after it
//   SQUALL_LAYER_PLATFORM=empty|broken         puts such a platform first
//   SQUALL_LAYER_GPU=1                         reports every device as a GPU
//   SQUALL_LAYER_CARDS=DESCRIPTION             shows these cards in place of the real devices
//   SQUALL_LAYER_REPLACE, _WITH, _ONLY_IN, _FAILS_ON, _ABORTS_ON      the fields of layer_compiler
//
// A description lists cards in the loader's order, each with any changes to its numbers (CARD_SETTINGS in cards.h):
//   "neo-xe, nvidia largest_buffer=1M kernel_group=128"
// The cards are nvidia, rocm, neo, rusticl, apple and adreno; the integrated neo-xe, rocm-apu and rusticl-apu; and
// clover and rusticl-arc. Each refuses what exceeds the limits that it reports. The real device compiles and runs the
// kernels, so a vendor's own instructions fail to build.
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
  X(bytes_to_device)         /* writes, maps for writing, and objects made from host memory */                         \
  X(bytes_from_device)       /* reads, and maps for reading */                                                         \
  X(waits)                   /* clFinish, clWaitForEvents, and blocking transfers */                                   \
  X(faults)                  /* calls that the layer made fail */                                                      \
  X(refusals)                /* calls beyond the limits of an imitated card */                                         \
  X(spoiled_sources)         /* programs that the faulty compiler changed or failed */                                 \
  X(most_unflushed_launches) /* the longest run with no flush or wait */                                               \
  X(most_unflushed_items)    /* the most work-items in such a run */                                                   \
  X(peak_bytes)              /* of all live buffers, taken whenever one is made */

typedef struct {
#define X(name) int64_t name;
  LAYER_COUNTS(X)
#undef X
} layer_counts;

typedef struct {
  const char *function; // "clBuildProgram", or a pattern such as "cl@(Flush|Finish)"; NULL fails nothing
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

// A faulty compiler. It sees only sources, so a test gives Squall an empty XDG_CACHE_HOME: a cached binary would pass
// it by, and a spoiled one would be left for other tests.
typedef struct {
  const char *replace, *with; // every occurrence
  const char *only_in;        // replaces only in sources that hold this; NULL for all
  const char *fails_on;       // sources that hold this fail to build
  const char *aborts_on;      // building a source that holds this calls abort()
} layer_compiler;

// Change the settings only while no OpenCL call is running.
typedef struct {
  layer_counts counts;
  layer_fault fault;
  layer_compiler compiler;
  layer_platform first_platform;
  bool reports_gpu;
} layer_state;

// The layer's exports beyond those that the loader needs.
__attribute__((visibility("default"))) layer_state *squall_test_layer(void);
// False if the description is wrong. An empty one brings back the real devices. No card may be in use.
__attribute__((visibility("default"))) bool squall_test_layer_imitate(const char *description);

#endif
