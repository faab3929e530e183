// Plans: a graph compiled for a device, with its weights and state resident there.
#ifndef SQUALL_PLAN_H
#define SQUALL_PLAN_H

#include <squall/device.h>
#include <squall/graph.h>
#include <squall/placement.h>

// The graph and the device must outlive the plan, and the graph must not change meanwhile.
typedef struct squall_plan squall_plan;

typedef struct {
  size_t struct_size;
  uint64_t memory_limit; // the most bytes to take on the device; by default what it has
  // A plan on the same device. State with the same name in both graphs is one buffer, which keeps what it holds and
  // lasts until both plans are freed.
  squall_plan *share_state;
  // With this, or with a list of devices, the graph may span devices. The limit is then for each. Not with share_state.
  const squall_placement *placement;
} squall_plan_options;
#define SQUALL_PLAN_OPTIONS(...) SQUALL_STRUCT(squall_plan_options, __VA_ARGS__)

// Checks the graph, and uploads its weights.
SQUALL_API squall_status *squall_plan_create(const squall_graph *graph, squall_device *device,
                                             const squall_plan_options *options, squall_plan **plan);
SQUALL_API void squall_plan_free(squall_plan *plan);
// Describes each device that has some of a placed plan. False past the last index.
SQUALL_API bool squall_plan_part(const squall_plan *plan, size_t index, squall_part_info *info);

// Times the graph on each device that works and can run it, and opens the fastest. `options->id` is ignored.
SQUALL_API squall_status *squall_device_open_fastest(const squall_graph *graph, const squall_device_options *options,
                                                     const squall_plan_options *plan_options, squall_device **device);

// Sets the rows of an extent for the runs that follow: from 0 to its capacity, which is the default.
SQUALL_API squall_status *squall_plan_set_rows(squall_plan *plan, const squall_extent *extent, int64_t rows);

// Compiles the launches for the current rows now, and not when they first run. One row has launches of its own, as
// have 4 and 8 on a GPU, and all larger counts share theirs.
// A run of compiled launches creates nothing.
SQUALL_API squall_status *squall_plan_compile(squall_plan *plan);

// Copies bytes into an input or state buffer, from `offset` bytes into it. An input keeps them until it is written
// again. A cache is written and read in whole pages, and on every device looks the same to the host: token after
// token, each with its heads' keys and values in turn, in the blocks of their types as GGUF has them.
SQUALL_API squall_status *squall_plan_write(squall_plan *plan, const squall_value *buffer, size_t offset,
                                            const void *data, size_t bytes);
// Makes each run copy the input's current rows from `data`, which must not change while a run is under way.
// Binding again replaces it, and NULL ends it.
SQUALL_API squall_status *squall_plan_bind(squall_plan *plan, const squall_value *input, const void *data);
// Copies bytes out of an output or state buffer, once the runs that were started have ended.
SQUALL_API squall_status *squall_plan_read(squall_plan *plan, const squall_value *buffer, size_t offset, void *data,
                                           size_t bytes);

// Starts a run and returns. Runs take place in order, and a failure may show only in the next wait or read.
SQUALL_API squall_status *squall_plan_start(squall_plan *plan);
SQUALL_API squall_status *squall_plan_wait(squall_plan *plan);
// Starts a run and waits for it.
SQUALL_API squall_status *squall_plan_run(squall_plan *plan);

#endif
