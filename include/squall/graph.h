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
  bool mapped;      // `data` is a read-only map of a file, whose pages can be dropped once they are uploaded
  int64_t matrices; // a weight can be a stack of this many equal matrices, such as experts. `rows` counts them all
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

// How a cache keeps keys or values. The quantised types take sizes that are multiples of 32.
typedef enum { SQUALL_CACHE_F16, SQUALL_CACHE_F32, SQUALL_CACHE_Q8_0, SQUALL_CACHE_Q4_0 } squall_cache_type;

// State that holds the keys and values of one attention layer, in pages of SQUALL_PAGE_TOKENS tokens.
enum { SQUALL_PAGE_TOKENS = 16 };
typedef struct {
  size_t struct_size;
  int32_t pages, heads, key_size, value_size;
  bool latent; // it holds keys alone, and a value is the last `value_size` columns of its key, in the key's type
  squall_cache_type key_type, value_type; // a planner leaves these zero, and so gets those of its context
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

// Each head of x times its own matrix of a stack. Columns of a head past those of the matrix are not read.
SQUALL_API squall_value *squall_matmul_heads(squall_graph *graph, const char *name, squall_value *x,
                                             squall_value *stack);

typedef struct {
  size_t struct_size;
  int32_t count;      // of the experts that each row chooses, at most 64
  bool sigmoid;       // an expert's score is the sigmoid of its logit, and not the softmax
  squall_value *bias; // [1, experts]: added to the scores to choose by, but not to the weights
  // Choose only within the best `kept_groups` of `groups`, which go by the sum of their `group_best` (1 or 2) best.
  int32_t groups, kept_groups, group_best;
  bool normalize;       // the weights add up to 1
  float scale;          // and are then multiplied by this; default 1
  squall_value *scales; // [1, experts]: and by that of their expert
  // Phi-MoE's weights in place of the scores: a choice's share of the softmax over the experts that are still left, and
  // whose logit falls short of its own by at most this part of the larger magnitude. Default: none.
  float margin;
} squall_route_options;
#define SQUALL_ROUTE(...) SQUALL_STRUCT(squall_route_options, __VA_ARGS__)

// From a logit for each of up to 1,024 experts, [rows, 2 * count]: the weights of the chosen experts, best first, and
// then their numbers, as floats. Of equal experts the first comes first.
SQUALL_API squall_value *squall_route(squall_graph *graph, const char *name, squall_value *logits,
                                      const squall_route_options *options);

typedef struct {
  size_t struct_size;
  squall_value *routes;          // as squall_route gives them. A number that is no expert's counts as the nearest
  squall_value *weight, *second; // stacks of one shape, with a matrix for each expert; the second is optional
  squall_value *bias;            // optional, one row: for each expert the biases of its weight, then of its second
} squall_experts_options;
#define SQUALL_EXPERTS(...) SQUALL_STRUCT(squall_experts_options, __VA_ARGS__)

// The products with each row's chosen experts, side by side; and after them, those with the second stack.
// x has the columns of one matrix, or that many for each choice. Only the chosen matrices are read.
SQUALL_API squall_value *squall_matmul_experts(squall_graph *graph, const char *name, squall_value *x,
                                               const squall_experts_options *options);

// Weighted sums of the equal parts of a row: part i of the result = sum over j of weights[i * parts + j] * part j of x.
// Weights of one row serve every row.
SQUALL_API squall_value *squall_mix(squall_graph *graph, const char *name, squall_value *x, squall_value *weights,
                                    int64_t parts);

// Up to four values side by side. With an `order` of one row, column c of the result is column order[c] of that, or NaN
// if there is no such column.
SQUALL_API squall_value *squall_join(squall_graph *graph, const char *name, squall_value *const *values, size_t count,
                                     squall_value *order);

// A `b` of one row serves every row, and one of one column serves every column.
SQUALL_API squall_value *squall_add(squall_graph *graph, const char *name, squall_value *a, squall_value *b);
SQUALL_API squall_value *squall_multiply(squall_graph *graph, const char *name, squall_value *a, squall_value *b);

SQUALL_API squall_value *squall_scale(squall_graph *graph, const char *name, squall_value *x, float factor);
// Keeps x between -limit and limit: by cutting it off, or as limit * tanh(x / limit).
SQUALL_API squall_value *squall_clamp(squall_graph *graph, const char *name, squall_value *x, float limit);
SQUALL_API squall_value *squall_soft_cap(squall_graph *graph, const char *name, squall_value *x, float limit);

typedef struct {
  size_t struct_size;
  float mean, deviation, rms; // how much of each
} squall_statistic_options;
#define SQUALL_STATISTIC(...) SQUALL_STRUCT(squall_statistic_options, __VA_ARGS__)

// [rows, 1]: a weighted sum of a row's mean, its standard deviation (over n, not n - 1) and its root mean square.
SQUALL_API squall_value *squall_statistic(squall_graph *graph, const char *name, squall_value *x,
                                          const squall_statistic_options *options);

typedef enum {
  SQUALL_SILU,
  SQUALL_RELU_SQUARED,
  SQUALL_RELU,
  SQUALL_GELU,      // with the error function
  SQUALL_GELU_TANH, // its usual approximation
  SQUALL_SIGMOID,
  SQUALL_TANH,
  SQUALL_CLAMPED_SILU, // gpt-oss's: x * sigmoid(1.702 x) of x up to 7. A GLU keeps `up` within 7 of 0, and adds 1 to it
  SQUALL_SOFTPLUS,     // log(1 + e^x)
  SQUALL_EXP,
  SQUALL_RSQRT, // 1 / sqrt(|x|)
} squall_activation;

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

  // Which tokens one sees. By default, its sequence up to itself.
  // I32 [rows, 1]: the length of each token's sequence, to see later tokens too. Or [rows, 2]: the first index that a
  // token sees, and then that length.
  squall_value *lengths;
  int32_t window; // only those less than this far away; or if it is
  bool chunked;   // only those in the same chunk of `window` tokens

  // score = soft cap(scale * query . key) + bias - slope * distance
  float scale;           // default 1 / sqrt(key size)
  float soft_cap;        // as squall_soft_cap has it; default none
  squall_value *bias;    // [rows, tokens], by the index of the key. -infinity hides a token, as does having no column
  bool bias_by_head;     // it is [rows, heads * tokens]
  bool bias_by_distance; // its middle column is for the token itself. Tokens beyond the first or last take that one
  squall_value *slopes;  // [1, heads], for ALiBi
  squall_value *sinks;   // [1, heads]: a score that takes its share of the softmax, and has no value
} squall_attention_options;
#define SQUALL_ATTENTION(...) SQUALL_STRUCT(squall_attention_options, __VA_ARGS__)

// The task "name_store" puts the keys and values in the cache, and then each token attends. Without either it reads
// what an earlier task stored, and a latent cache takes no values. Consecutive query heads share a key head.
// A token that sees nothing gets zeros. A place or page that does not exist gives unspecified numbers, and touches no
// other memory.
SQUALL_API squall_value *squall_attention(squall_graph *graph, const char *name, squall_value *queries,
                                          squall_value *keys, squall_value *values,
                                          const squall_attention_options *options);

// Recurrent tasks carry `state` from token to token and from run to run. It is F32 state with a row for each sequence,
// which they update, and take as zeros where a sequence starts at index 0. `places` is as for attention. A sequence's
// tokens must be adjacent rows, in order, and a sequence that has no row of state counts as the nearest.

typedef struct {
  size_t struct_size;
  squall_value *state, *places; // the state is [sequences, (taps - 1) * columns]: the last inputs, oldest first
  squall_value *weight;         // [1, taps * columns]: for the oldest token first, and last for the token itself
  squall_value *bias;           // optional, one row
} squall_convolve_options;
#define SQUALL_CONVOLVE(...) SQUALL_STRUCT(squall_convolve_options, __VA_ARGS__)

// Causal convolution of each column with its own two or more taps.
SQUALL_API squall_value *squall_convolve(squall_graph *graph, const char *name, squall_value *x,
                                         const squall_convolve_options *options);

typedef struct {
  size_t struct_size;
  squall_value *state, *places; // the state is [sequences, columns * size], in an order that all devices share
  squall_value *steps;          // [rows, heads]. A head is consecutive columns of x
  squall_value *step_bias;      // optional, [1, heads]
  squall_value *rates;          // [1, heads]; or where each column is a head, it can be [1, size * columns], by n
  squall_value *b, *c;          // [rows, groups * size]. Consecutive heads share a group
  squall_value *skip;           // optional, [1, heads]
} squall_scan_options;
#define SQUALL_SCAN(...) SQUALL_STRUCT(squall_scan_options, __VA_ARGS__)

// Mamba's selective scan. For each column, with step = softplus(steps + step_bias), and n below the state's size:
//   state[n] = exp(step * rate) * state[n] + step * x * b[n];  result = sum over n of state[n] * c[n], + skip * x
SQUALL_API squall_value *squall_scan(squall_graph *graph, const char *name, squall_value *x,
                                     const squall_scan_options *options);

// In these two a head's state is a matrix S, [key size, value size], with keys of up to 256. The state is
// [sequences, key size * columns of the values], in an order that all devices share.

typedef struct {
  size_t struct_size;
  squall_value *state, *places;
  squall_value *decays;            // as wide as the keys
  squall_value *probes, *erasures; // optional, both or neither, and as wide as the keys: RWKV 7's
  bool reads_first;                // a query reads S before its token changes it, as in RWKV 6. Not with probes
  // Optional, one row as wide as the keys. After its usual columns the result then has value * sum(query * bonus *
  // key).
  squall_value *bonus;
} squall_linear_attention_options;
#define SQUALL_LINEAR_ATTENTION(...) SQUALL_STRUCT(squall_linear_attention_options, __VA_ARGS__)

// Gated linear attention: S = diag(decay) S + key value' - erasure probe' S;  result = query' S
SQUALL_API squall_value *squall_linear_attention(squall_graph *graph, const char *name, squall_value *queries,
                                                 squall_value *keys, squall_value *values,
                                                 const squall_linear_attention_options *options);

typedef struct {
  size_t struct_size;
  squall_value *state, *places;
  squall_value *steps, *strengths; // [rows, heads]
  squall_value *rates, *step_bias; // [1, heads]; the bias is optional
  // Several heads may share a query and a key. They are consecutive, or if `tiled`, as far apart as there are keys.
  bool tiled;
} squall_delta_rule_options;
#define SQUALL_DELTA_RULE(...) SQUALL_STRUCT(squall_delta_rule_options, __VA_ARGS__)

// The gated delta rule. Queries and keys are first divided by sqrt(their sum of squares + 1e-6). Then:
//   S *= exp(rate * softplus(step + step_bias));  S += sigmoid(strength) key (value' - key' S);
//   result = query' S / sqrt(key size)
SQUALL_API squall_value *squall_delta_rule(squall_graph *graph, const char *name, squall_value *queries,
                                           squall_value *keys, squall_value *values,
                                           const squall_delta_rule_options *options);

// I32 [rows, 1]: the first column that holds a row's largest value, or -1 if the row holds a NaN or an infinity.
SQUALL_API squall_value *squall_argmax(squall_graph *graph, const char *name, squall_value *x);

// [rows, 2 * count]: a row's `count` largest values, largest first, and then their columns, as floats. Of equal values
// the first comes first, and NaNs are passed over. `count` is at most 256 and x's columns, which are below 2^24.
SQUALL_API squall_value *squall_top_k(squall_graph *graph, const char *name, squall_value *x, int64_t count);

#endif
