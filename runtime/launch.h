// Launches: what an executor does for the steps of a graph.
#ifndef SQ_RUNTIME_LAUNCH_H
#define SQ_RUNTIME_LAUNCH_H

#include "base/numbers.h"
#include "runtime/variant.h"
#include "taskgraph/cost.h"

#include <squall/device.h>

// What lowering needs to know of an executor.
typedef struct {
  bool reference;    // it runs each task's scalar reference, on buffers in rows
  bool gpu_shape;    // of its kernels
  bool library_gemm; // it takes SQ_LAUNCH_GEMM
  bool no_fuse, plain_attention;
  squall_switch specialize;
  sq_variant variants[SQ_KERNEL_COUNT];
  int threads; // or a GPU's compute units
  uint64_t largest_buffer;
} sq_target;

// The bytes that a plan of a graph takes, with every extent at its capacity.
typedef struct {
  double weights, caches, other;
} sq_memory_needs;

typedef enum {
  SQ_LAUNCH_KERNEL,
  SQ_LAUNCH_REFERENCE, // operands: the task's inputs, then its output
  SQ_LAUNCH_GEMM,      // out = x * weights', in floats; operands: x, weights, out
  SQ_LAUNCH_USER,      // an operand for each argument of the kernel
  SQ_LAUNCH_TRANSFER,  // one operand. The replay does it, and no executor sees it
} sq_launch_kind;

typedef struct {
  sq_launch_kind kind;
  const sq_step *step;
  sq_operand *operands;
  size_t operand_count;
  sq_cost cost;
  double cache_share; // of its attention's work in the cache, which `cost` leaves out
  enum { SQ_ALWAYS, SQ_WHEN_SHALLOW, SQ_WHEN_DEEP } when; // by how many tokens are cached
  bool follows; // it must wait for all earlier launches; otherwise only for those before the last that had to

  // It works through the current rows of `extent`, or without one, through `rows`.
  const squall_extent *extent;
  int64_t rows;

  sq_kernel_id kernel;
  sq_variant variant;
  const sq_scalar *scalars;
  unsigned layouts;       // a bit for each layout of its weights
  int across, group_rows; // its grid is `across` groups for every `group_rows` rows
  int choices, experts;   // if not 0, it works through each row's choices, sorted by expert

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
// The groups of a kernel's grid in y.
int64_t sq_launch_height(const sq_launch *launch, int rows);
// Work sizes, as OpenCL counts them. Returns their dimensions: 0 for a launch that has none.
unsigned sq_launch_grid(const sq_launch *launch, int rows, size_t global[3], size_t local[3]);

// Whether it is part of a run with these places of its attention task, which may be NULL.
bool sq_launch_applies(const sq_launch *launch, const int32_t *places, int64_t rows);
// Its bytes and operations in such a run.
sq_cost sq_launch_cost(const sq_launch *launch, const int32_t *places, int64_t rows);

// Every extent at its capacity. NULL if memory runs out.
int64_t *sq_full_capacities(const squall_graph *graph, sq_arena *arena);
// The capacity of the launches that take this many rows of an extent. There are few, so that few programs are needed.
int64_t sq_bucket(const sq_target *target, const squall_extent *extent, int64_t rows);

// A weight in panels and a cache are split by rows where they are larger than the largest buffer.
int64_t sq_piece_rows(const sq_target *target, const sq_buffer *buffer);
int64_t sq_piece_count(const sq_target *target, const sq_buffer *buffer);
// With padding.
size_t sq_piece_bytes(const sq_target *target, const sq_buffer *buffer, int64_t piece);

// Whether kernels read this input of a task in panels.
bool sq_reads_panels(const sq_task *task, size_t input);

static inline int64_t sq_capacity(const sq_buffer *buffer, const int64_t *capacities) {
  return buffer->extent ? capacities[buffer->extent->index] : buffer->rows;
}

#endif
