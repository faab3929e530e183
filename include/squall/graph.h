// Task graphs: buffers, and the named tasks that compute one from others. A graph says what to compute, not where.
//
// Errors stick to the graph. A function that fails returns NULL, later calls do nothing, and squall_graph_check
// reports the first failure, so code that builds a graph needs no checks of its own.
#ifndef SQUALL_GRAPH_H
#define SQUALL_GRAPH_H

#include <squall/base.h>

// One thread at a time may build a graph. Its values and extents live as long as it does.
typedef struct squall_graph squall_graph;
// A matrix [rows, columns]: a buffer, or some of its columns.
typedef struct squall_value squall_value;
// A number of rows that can change from run to run, such as the tokens of a step.
typedef struct squall_extent squall_extent;

SQUALL_API squall_status *squall_graph_create(squall_graph **graph);
SQUALL_API void squall_graph_free(squall_graph *graph);

// A copy of the first failure, if there was one.
SQUALL_API squall_status *squall_graph_check(const squall_graph *graph);
SQUALL_API bool squall_graph_failed(const squall_graph *graph);
// Records a failure of the caller's own, and returns NULL.
SQUALL_API squall_value *squall_graph_fail(squall_graph *graph, squall_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Between these calls, names get the prefix "name.": the task "qkv" of the subgraph "blk.3" is "blk.3.qkv".
SQUALL_API void squall_graph_enter(squall_graph *graph, const char *name);
SQUALL_API void squall_graph_leave(squall_graph *graph);

// A buffer, or a task's result, by its whole name. NULL, and no failure, if there is none.
SQUALL_API squall_value *squall_graph_find(const squall_graph *graph, const char *name);

SQUALL_API squall_extent *squall_graph_extent(squall_graph *graph, const char *name, int64_t capacity);

// A buffer's role decides where it lives and when it moves.
typedef enum {
  SQUALL_SCRATCH, // lives from its first task to its last, and shares memory with other scratch
  SQUALL_INPUT,   // the host writes it before a run
  SQUALL_OUTPUT,  // the host can read it after a run
  SQUALL_WEIGHT,  // is uploaded once, and never changes
  SQUALL_STATE,   // stays on the device from run to run
} squall_role;

typedef struct {
  size_t struct_size;
  squall_role role;
  squall_type type;
  int64_t rows;          // default 1, or
  squall_extent *extent; // rows that vary
  int64_t columns;
  // What a weight holds, or what state or an input holds at first (default zeros). Borrowed until the last plan is
  // made.
  const void *data;
  bool mapped; // `data` is a read-only map of a file, whose pages can be dropped once they are uploaded
} squall_buffer_options;
#define SQUALL_BUFFER(...) SQUALL_STRUCT(squall_buffer_options, __VA_ARGS__)

SQUALL_API squall_value *squall_buffer(squall_graph *graph, const char *name, const squall_buffer_options *options);

typedef struct {
  size_t struct_size;
  const char *name;
  squall_value *value;
  squall_role role;
  squall_type type;
  int64_t rows, columns; // with an extent, the most rows
  uint64_t bytes;
} squall_buffer_info;

// Describes a buffer, or a task's result, in the order that they were added. False past the last index.
SQUALL_API bool squall_graph_buffer(const squall_graph *graph, size_t index, squall_buffer_info *info);

// A weight of one row of floats, which the graph owns. They are zero, and the caller fills them through `*values`.
SQUALL_API squall_value *squall_constant(squall_graph *graph, const char *name, int64_t columns, float **values);

// State that holds the F16 keys and values of one attention layer, in pages of SQUALL_PAGE_TOKENS tokens.
enum { SQUALL_PAGE_TOKENS = 16 };
typedef struct {
  size_t struct_size;
  int32_t pages, heads, key_size, value_size;
} squall_cache_options;
#define SQUALL_CACHE(...) SQUALL_STRUCT(squall_cache_options, __VA_ARGS__)

SQUALL_API squall_value *squall_cache(squall_graph *graph, const char *name, const squall_cache_options *options);

// Makes a task's result an output, and returns it.
SQUALL_API squall_value *squall_output(squall_graph *graph, squall_value *value);

// A view of `count` columns from `first`. Nothing is copied.
SQUALL_API squall_value *squall_slice(squall_graph *graph, squall_value *value, int64_t first, int64_t count);
// 0 for NULL.
SQUALL_API int64_t squall_columns(const squall_value *value);

// Tasks. Each returns its result, a scratch buffer with the task's name. Values are F32 unless said otherwise.

// result[r] = table[indices[r]]. The table is F32, or a weight of any type. Indices are I32 [rows, 1].
// An index outside the table gives a row of NaN.
SQUALL_API squall_value *squall_gather(squall_graph *graph, const char *name, squall_value *table,
                                       squall_value *indices);

typedef struct {
  size_t struct_size;
  squall_value *weight, *bias; // one row each, as wide as x; the bias is optional
  float epsilon;
  int64_t group; // columns that are normalised together, such as a head's; default all
  bool centered; // subtract the mean first: LayerNorm, not RMS norm
} squall_norm_options;
#define SQUALL_NORM(...) SQUALL_STRUCT(squall_norm_options, __VA_ARGS__)

// result = x / sqrt(mean(x^2) + epsilon) * weight + bias
SQUALL_API squall_value *squall_norm(squall_graph *graph, const char *name, squall_value *x,
                                     const squall_norm_options *options);

// result[r, o] = sum over c of x[r, c] * weight[o, c]. The weight has any type.
// Devices round x to 8 bits, with a scale for each 32 columns, where the weight is quantised.
SQUALL_API squall_value *squall_matmul(squall_graph *graph, const char *name, squall_value *x, squall_value *weight);
// The products with up to three weights, side by side.
SQUALL_API squall_value *squall_matmul_stacked(squall_graph *graph, const char *name, squall_value *x,
                                               squall_value *const *weights, size_t count);

// result = a + b. A `b` of one row is added to every row.
SQUALL_API squall_value *squall_add(squall_graph *graph, const char *name, squall_value *a, squall_value *b);

typedef enum { SQUALL_SILU, SQUALL_RELU_SQUARED } squall_activation;

SQUALL_API squall_value *squall_activate(squall_graph *graph, const char *name, squall_value *x,
                                         squall_activation activation);
// result = activation(gate) * up
SQUALL_API squall_value *squall_glu(squall_graph *graph, const char *name, squall_value *gate, squall_value *up,
                                    squall_activation activation);

typedef enum {
  SQUALL_ROPE_HALVES,   // pair i is columns i and i + pairs, as in GPT-NeoX
  SQUALL_ROPE_ADJACENT, // pair i is columns 2i and 2i + 1
} squall_rope_pairing;

typedef struct {
  size_t struct_size;
  squall_value *positions;   // I32 [rows, 1]
  squall_value *frequencies; // [1, pairs], in radians a position. Columns of a head past 2 * pairs do not turn
  int64_t head_size;
  squall_rope_pairing pairing;
  float magnitude; // scales the columns that turn; default 1
} squall_rope_options;
#define SQUALL_ROPE(...) SQUALL_STRUCT(squall_rope_options, __VA_ARGS__)

// Turns pair i of each head by position * frequencies[i].
SQUALL_API squall_value *squall_rope(squall_graph *graph, const char *name, squall_value *x,
                                     const squall_rope_options *options);

typedef struct {
  size_t struct_size;
  squall_value *cache;
  squall_value *places; // I32 [rows, 2]: each token's sequence, and its index in that sequence
  squall_value *pages;  // I32 [sequences, pages]: each sequence's pages of the cache, in order
  float scale;          // of the scores; default 1 / sqrt(key size)
  int32_t window;       // the most tokens that one sees, itself included; default all
} squall_attention_options;
#define SQUALL_ATTENTION(...) SQUALL_STRUCT(squall_attention_options, __VA_ARGS__)

// Causal attention. The task "name_store" puts the keys and values in the cache, unless both are NULL. Then each token
// attends to its sequence up to itself. Consecutive query heads share a key head.
// A place or page that does not exist gives unspecified numbers, and touches no other memory.
SQUALL_API squall_value *squall_attention(squall_graph *graph, const char *name, squall_value *queries,
                                          squall_value *keys, squall_value *values,
                                          const squall_attention_options *options);

// I32 [rows, 1]: the first column that holds a row's largest value, or -1 if the row holds a NaN or an infinity.
SQUALL_API squall_value *squall_argmax(squall_graph *graph, const char *name, squall_value *x);

// [rows, 2 * count]: a row's `count` largest values, largest first, and then their columns, as floats. Of equal values
// the first comes first, and NaNs are passed over. `count` is at most 256 and x's columns, which are below 2^24.
SQUALL_API squall_value *squall_top_k(squall_graph *graph, const char *name, squall_value *x, int64_t count);

#endif
