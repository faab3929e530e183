// Launches: what an executor does for the steps of a graph.
#ifndef SQ_RUNTIME_LAUNCH_H
#define SQ_RUNTIME_LAUNCH_H

#include "base/numbers.h"
#include "runtime/host.h"
#include "runtime/kernels.h"
#include "taskgraph/cost.h"

#include <squall/device.h>

// What lowering needs to know of an executor.
typedef struct {
  bool reference;    // it runs each task's scalar reference, on buffers in rows
  bool gpu_shape;    // of its kernels
  bool library_gemm; // it takes SQ_LAUNCH_GEMM
  bool no_fuse;
  squall_switch specialize;
  const sq_dialect *dialect;
  int lanes; // floats in its kernels' vectors
  int threads;
} sq_target;

typedef enum {
  SQ_LAUNCH_KERNEL,
  SQ_LAUNCH_REFERENCE, // operands: the task's inputs, then its output
  SQ_LAUNCH_GEMM,      // out = x * weights', in floats; operands: x, weights, out
  SQ_LAUNCH_USER,      // an operand for each argument of the kernel
} sq_launch_kind;

typedef struct {
  sq_launch_kind kind;
  const sq_step *step;
  sq_operand *operands;
  size_t operand_count;
  sq_cost cost;
  bool follows; // it must wait for all earlier launches; otherwise only for those before the last that had to

  // It works through the current rows of `extent`, or without one, through `rows`.
  const squall_extent *extent;
  int64_t rows;

  sq_kernel_id kernel;
  const sq_scalar *scalars;
  unsigned layouts;       // a bit for each layout of its weights
  int across, group_rows; // its grid is `across` groups for every `group_rows` rows

  struct {
    size_t outputs, columns, x_stride, out_stride;
  } gemm;

  void *bound; // the executor's own
} sq_launch;

typedef struct {
  sq_launch *launches;
  size_t count;
  size_t buffer_count; // the graph's buffers, and then scratch that lowering added
  bool specialize;     // bake sizes into its kernels
} sq_launch_list;

// Fuses a graph and lowers it to launches that can take capacities[e] rows of extent e. All memory is the arena's.
squall_status *sq_lower(const squall_graph *graph, const sq_target *target, const int64_t *capacities, sq_arena *arena,
                        sq_launch_list *list);

// Takes the operands and scalars of a kernel's launch from the struct of that kernel's table, which it borrows.
void sq_launch_point_at(sq_launch *launch, void *arguments);
// The first operand in a buffer that the launch uses.
const sq_operand *sq_launch_operand(const sq_launch *launch, const sq_buffer *buffer);
// Work sizes, as OpenCL counts them. Returns their dimensions: 0 for a launch that has none.
unsigned sq_launch_grid(const sq_launch *launch, const sq_target *target, int rows, size_t global[3], size_t local[3]);

// Whether kernels read this input of a task in panels.
bool sq_reads_panels(const sq_task *task, size_t input);

static inline int64_t sq_capacity(const sq_buffer *buffer, const int64_t *capacities) {
  return buffer->extent ? capacities[buffer->extent->index] : buffer->rows;
}

#endif
