// Tasks of one's own: an OpenCL kernel, and perhaps a twin in C for the CPU executor and the reference.
#ifndef SQUALL_KERNEL_H
#define SQUALL_KERNEL_H

#include <squall/graph.h>

typedef enum {
  // A whole buffer, as a global pointer to its rows. A weight is in its file's own blocks: see squall_unpack.
  SQUALL_ARGUMENT_READ,
  SQUALL_ARGUMENT_WRITE,
  SQUALL_ARGUMENT_READ_WRITE,
  SQUALL_ARGUMENT_LOCAL, // a local pointer to `integer` bytes
  SQUALL_ARGUMENT_INT,   // 32 bits, signed or not
  SQUALL_ARGUMENT_LONG,  // 64 bits, signed or not
  SQUALL_ARGUMENT_FLOAT,
  SQUALL_ARGUMENT_ROWS, // an int: the current rows of the kernel's extent
} squall_argument_kind;

// Arguments come in arrays, so this struct has no size tag and will never grow.
typedef struct {
  squall_argument_kind kind;
  squall_value *buffer;
  int64_t integer;
  double real;
} squall_argument;

// clang-format off
#define SQUALL_READ(value) {SQUALL_ARGUMENT_READ, value, 0, 0}
#define SQUALL_WRITE(value) {SQUALL_ARGUMENT_WRITE, value, 0, 0}
#define SQUALL_READ_WRITE(value) {SQUALL_ARGUMENT_READ_WRITE, value, 0, 0}
#define SQUALL_LOCAL(bytes) {SQUALL_ARGUMENT_LOCAL, NULL, bytes, 0}
#define SQUALL_INT(number) {SQUALL_ARGUMENT_INT, NULL, number, 0}
#define SQUALL_LONG(number) {SQUALL_ARGUMENT_LONG, NULL, number, 0}
#define SQUALL_FLOAT(number) {SQUALL_ARGUMENT_FLOAT, NULL, 0, number}
#define SQUALL_ROWS {SQUALL_ARGUMENT_ROWS, NULL, 0, 0}
// Sets both fields of squall_kernel_options.
#define SQUALL_ARGUMENTS(...) \
  .arguments = (const squall_argument[]){__VA_ARGS__}, \
  .argument_count = sizeof((const squall_argument[]){__VA_ARGS__}) / sizeof(squall_argument)
// clang-format on

// What a twin gets for one argument. It is NULL for local memory.
typedef union {
  void *buffer;
  int64_t integer;
  float real;
} squall_twin_argument;

typedef struct {
  size_t struct_size;
  const squall_twin_argument *arguments;
  size_t global_size[3];
  size_t first, end; // the work-items of dimension 0 that this call stands for: all of them, unless the twin splits
  void *user;
} squall_twin_call;

typedef void squall_twin_fn(const squall_twin_call *call);

// Strings and arguments are copied.
typedef struct {
  size_t struct_size;
  const char *source;        // OpenCL C. Without it the task runs only where twins do
  const char *source_name;   // for the compiler's messages, whose line numbers are the source's own
  const char *entry;         // the kernel function; by default the task's name, without its prefix
  const char *build_options; // "-DTILE=16"

  const squall_argument *arguments;
  size_t argument_count;

  // Trailing zeros are unused dimensions. Without a local size the driver chooses one.
  size_t global_size[3], local_size[3];
  squall_extent *extent; // the last dimension in use is multiplied by its current rows

  squall_twin_fn *twin;
  void *user;
  bool twin_splits; // threads may call the twin together, each for a range of dimension 0

  // For the profiler, and for each row if there is an extent. By default, the sizes of the buffers and no operations.
  double bytes, operations;
} squall_kernel_options;
#define SQUALL_KERNEL(...) SQUALL_STRUCT(squall_kernel_options, __VA_ARGS__)

// Adds the task, and returns the first buffer that it writes.
SQUALL_API squall_value *squall_kernel(squall_graph *graph, const char *name, const squall_kernel_options *options);

// A scratch buffer with the rows of `like`, for a kernel to write.
SQUALL_API squall_value *squall_scratch(squall_graph *graph, const char *name, const squall_value *like,
                                        squall_type type, int64_t columns);
// The extent of a value's rows; NULL if they are fixed.
SQUALL_API squall_extent *squall_value_extent(const squall_value *value);
SQUALL_API squall_type squall_value_type(const squall_value *value);

// Decodes `count` values of a weight, from the `first` in row-major order. The type must be one that a graph accepts.
// A kernel that has the line `#include <squall/unpack.cl>` gets its counterpart for one value:
//   float squall_unpack(int type, const global void *weight, size_t index);
SQUALL_API void squall_unpack(squall_type type, const void *weight, size_t first, size_t count, float *values);

#endif
