// What a graph holds. Tasks run in the order that they were added, which is an order of their dependencies.
#ifndef SQ_TASKGRAPH_GRAPH_H
#define SQ_TASKGRAPH_GRAPH_H

#include "base/names.h"
#include "base/types.h"

#include <squall/kernel.h>

enum {
  SQ_MAX_STACK = 3,        // weights in one matmul
  SQ_MAX_HEAD_SIZE = 1024, // of keys, and of values
  SQ_MAX_TOP_K = 256,
  SQ_MAX_JOIN = 4,
  SQ_MAX_MATRICES = 1024, // of a stack, and so experts
  SQ_MAX_CHOICES = 64,    // of experts by one row; and groups of them
  SQ_MAX_INPUTS = 9,      // of a built-in task
  SQ_MAX_DIMENSION = 1 << 30,
};

struct squall_extent {
  const char *name;
  size_t index;
  int64_t capacity;
};

typedef struct sq_buffer sq_buffer;

// Makes a weight's rows as they are uploaded, in its type, so that no whole copy of it is held.
typedef struct {
  squall_status *(*fill)(const void *user, int64_t first, int64_t count, void *rows);
  const void *user;
} sq_row_source;

struct squall_value {
  sq_buffer *buffer;
  int64_t first, columns;
};

struct sq_buffer {
  const char *name;
  size_t index;
  squall_role role;
  squall_type type;
  squall_extent *extent; // NULL if the rows are fixed
  int64_t rows, columns; // with an extent, the most rows
  const void *data;
  bool mapped;
  sq_row_source source;       // in place of `data`
  int64_t matrices;           // 1, unless it is a stack
  int64_t period;             // if not 0, `data` has only this many rows of a matmul's weight, which repeat
  squall_cache_options cache; // zero unless it is a cache, whose layout is its executor's own affair

  bool streamed; // a weight that is not resident, and comes from `panels` before each use
  const uint8_t *panels;
  squall_value whole;
  const squall_graph *graph;
  size_t reads; // by the tasks so far
  bool written;
};

// Each kind's inputs are listed in order. Those marked ? can be NULL.
typedef enum {
  SQ_GATHER,           // table, indices
  SQ_NORM,             // x, weight, bias?
  SQ_MATMUL,           // x, one to SQ_MAX_STACK weights
  SQ_EXPERTS,          // x, stack, second stack?, routes?, bias?; without routes, head i of x chooses matrix i
  SQ_ROUTE,            // logits, bias?, scales?
  SQ_MIX,              // x, weights
  SQ_JOIN,             // SQ_MAX_JOIN values, all but the first?, order?
  SQ_ADD,              // a, b
  SQ_MULTIPLY,         // a, b
  SQ_SCALE,            // x
  SQ_CLAMP,            // x
  SQ_SOFT_CAP,         // x
  SQ_STATISTIC,        // x
  SQ_ACTIVATE,         // x, up?
  SQ_ROPE,             // x, positions, frequencies
  SQ_STORE,            // keys, values?, places, pages; its output is the cache
  SQ_ATTENTION,        // queries, cache, places, pages, lengths?, bias?, slopes?, sinks?
  SQ_CONVOLVE,         // x, state, places, weight, bias?
  SQ_SCAN,             // x, state, places, steps, step bias?, rates, b, c, skip?
  SQ_LINEAR_ATTENTION, // values, state, places, queries, keys, decays, probes?, erasures?, bonus?
  SQ_DELTA_RULE,       // values, state, places, queries, keys, steps, step bias?, rates, strengths
  SQ_ARGMAX,           // x
  SQ_TOP_K,            // x
  SQ_USER_KERNEL,      // the buffer of each argument, NULL for the others; its output is the first that it writes
  SQ_TRANSFER, // a whole buffer, which is its output too: its current rows go to another part of a graph, or come from
               // one
  SQ_TASK_KINDS
} sq_task_kind;

enum { SQ_EXPERTS_ROUTES = 3, SQ_EXPERTS_BIAS };
enum { SQ_STATE = 1, SQ_STATE_PLACES }; // of every recurrent task
enum { SQ_CONVOLVE_WEIGHT = 3, SQ_CONVOLVE_BIAS };
enum { SQ_SCAN_STEPS = 3, SQ_SCAN_STEP_BIAS, SQ_SCAN_RATES, SQ_SCAN_B, SQ_SCAN_C, SQ_SCAN_SKIP };
enum { SQ_MATRIX_QUERIES = 3, SQ_MATRIX_KEYS }; // of linear attention and the delta rule
enum { SQ_LINEAR_DECAYS = 5, SQ_LINEAR_PROBES, SQ_LINEAR_ERASURES, SQ_LINEAR_BONUS };
enum { SQ_DELTA_STEPS = 5, SQ_DELTA_STEP_BIAS, SQ_DELTA_RATES, SQ_DELTA_STRENGTHS };
enum { SQ_ATTENTION_LENGTHS = 4, SQ_ATTENTION_BIAS, SQ_ATTENTION_SLOPES, SQ_ATTENTION_SINKS };

typedef struct {
  const char *name;
  sq_task_kind kind;
  squall_value **inputs, *output;
  size_t input_count;
  union {
    struct {
      int64_t group;
      float epsilon;
      bool centered;
    } norm;
    squall_activation activation;
    struct {
      int64_t head_size;
      squall_rope_pairing pairing;
      float magnitude;
    } rope;
    struct {
      float scale, soft_cap;
      int32_t window;
      bool chunked;
      int64_t bias_tokens; // the bias's columns for one head
      bool by_distance;
    } attention;
    struct {
      bool reads_first, tiled;
    } matrix;
    struct {
      const struct sq_channel *channel;
      bool sends;
    } transfer;
    squall_route_options route; // with its defaults filled in
    squall_statistic_options statistic;
    float constant;                      // the factor or the limit
    int64_t parts;                       // of a mix
    const squall_kernel_options *kernel; // checked, with its own strings and with an entry
  };
} sq_task;

// Sees each task as it is added. It may add more, and returns the value that stands for the task's result.
typedef struct {
  squall_value *(*follow)(void *user, const sq_task *task);
  void *user;
} sq_task_follower;

struct squall_graph {
  sq_buffer **buffers;
  sq_task *tasks;
  squall_extent **extents;
  size_t buffer_count, task_count, extent_count;

  sq_names buffer_names, task_names;
  sq_names texts;                         // of users' kernels
  squall_cache_type key_type, value_type; // that a context chose, for caches that leave theirs zero
  bool has_layers;                        // of a part: the whole graph has
  int depth;                              // how many times a graph was split to give this one
  const struct sq_scope *scope;
  sq_task_follower follower;
  squall_status *failure;
  sq_arena arena;
};

// Makes `status` the graph's failure, unless it has one or `status` is success. Returns NULL.
void *sq_graph_record(squall_graph *graph, squall_status *status);

// `name` with the current prefix, in the graph's arena. NULL if the graph has failed, or fails here.
const char *sq_graph_name(squall_graph *graph, const char *name);

// A whole name without the current prefix, or as it is if it lacks that.
const char *sq_graph_local_name(const squall_graph *graph, const char *name);

// Adds a buffer under a whole name.
squall_value *sq_graph_add_buffer(squall_graph *graph, const char *name, const squall_buffer_options *options);

// Adds a task that has been checked, copying its list of inputs. Returns its output.
squall_value *sq_graph_add_task(squall_graph *graph, sq_task task);

// The bytes of `rows` rows of a buffer, as the host sees them.
size_t sq_buffer_bytes(const sq_buffer *buffer, int64_t rows);

// Copies rows of a weight: from its source, or from its data, which may repeat.
squall_status *sq_buffer_copy_rows(const sq_buffer *buffer, int64_t first, int64_t count, void *rows);

static inline bool sq_buffer_has_data(const sq_buffer *buffer) { return buffer->data || buffer->source.fill; }
static inline int64_t sq_matrix_rows(const sq_buffer *stack) { return stack->rows / stack->matrices; }

static inline bool sq_graph_has_extent(const squall_graph *graph, const squall_extent *extent) {
  return extent && extent->index < graph->extent_count && graph->extents[extent->index] == extent;
}

static inline bool sq_value_is_whole(const squall_value *value) { return value->columns == value->buffer->columns; }
static inline bool sq_buffer_is_cache(const sq_buffer *buffer) { return buffer->cache.pages > 0; }
static inline bool sq_buffer_is_one_row(const sq_buffer *buffer) { return !buffer->extent && buffer->rows == 1; }

static inline bool sq_argument_is_buffer(const squall_argument *argument) {
  return argument->kind <= SQUALL_ARGUMENT_READ_WRITE;
}

static inline bool sq_argument_is_written(const squall_argument *argument) {
  return argument->kind == SQUALL_ARGUMENT_WRITE || argument->kind == SQUALL_ARGUMENT_READ_WRITE;
}

// How many inputs from the second are weights that a task multiplies by.
static inline size_t sq_weight_count(const sq_task *task) {
  if (task->kind == SQ_EXPERTS) return task->inputs[2] ? 2 : 1;
  return task->kind == SQ_MATMUL ? task->input_count - 1 : 0;
}

// How many matrices of its stack each row chooses, and how far apart their inputs are: 0 if they share one.
static inline int64_t sq_choice_count(const sq_task *experts) {
  const squall_value *routes = experts->inputs[SQ_EXPERTS_ROUTES];
  return routes ? routes->columns / 2 : experts->inputs[1]->buffer->matrices;
}

static inline int64_t sq_choice_step(const sq_task *experts) {
  const int64_t columns = experts->inputs[0]->columns;
  return columns == experts->inputs[1]->columns ? 0 : columns / sq_choice_count(experts);
}

// The element types of a cache. Its buffer counts as F16 whatever they are, with a column for each two bytes.
static inline squall_type sq_cached_type(squall_cache_type type) {
  return (const squall_type[]){SQUALL_F16, SQUALL_F32, SQUALL_Q8_0, SQUALL_Q4_0}[type];
}
static inline squall_type sq_key_type(const squall_cache_options *cache) { return sq_cached_type(cache->key_type); }
static inline squall_type sq_value_type(const squall_cache_options *cache) { return sq_cached_type(cache->value_type); }

// The bytes that one head holds for a token: its key, its value (none if the cache is latent), and both.
static inline size_t sq_key_bytes(const squall_cache_options *cache) {
  return sq_type_bytes(sq_key_type(cache), cache->key_size);
}
static inline size_t sq_value_bytes(const squall_cache_options *cache) {
  return cache->latent ? 0 : sq_type_bytes(sq_value_type(cache), cache->value_size);
}
static inline size_t sq_head_bytes(const squall_cache_options *cache) {
  return sq_key_bytes(cache) + sq_value_bytes(cache);
}

// A recurrent task also writes its input SQ_STATE, and needs all of a sequence's rows, in order.
static inline bool sq_is_recurrent(const sq_task *task) {
  return task->kind >= SQ_CONVOLVE && task->kind <= SQ_DELTA_RULE;
}

// A scan's columns fall into spans, which are heads, or groups if the rates go by column. A span is tiles of up to
// SQ_SCAN_STATE_TILE columns, and each tile's state is [state size][its columns].
enum { SQ_SCAN_STATE_TILE = 16 };
typedef struct {
  int64_t state_size, head_size, group_columns, span;
  bool by_column;
} sq_scan_shape;

static inline sq_scan_shape sq_scan_shape_of(const sq_task *scan) {
  const int64_t columns = scan->inputs[0]->columns, heads = scan->inputs[SQ_SCAN_STEPS]->columns;
  const int64_t size = scan->inputs[SQ_STATE]->columns / columns,
                group_columns = columns / (scan->inputs[SQ_SCAN_B]->columns / size);
  const bool by_column = scan->inputs[SQ_SCAN_RATES]->columns > heads;
  return (sq_scan_shape){size, columns / heads, group_columns, by_column ? group_columns : columns / heads, by_column};
}

// A head's matrix is tiles of up to SQ_MATRIX_STATE_TILE columns, and each tile is [key size][its columns].
enum { SQ_MATRIX_STATE_TILE = 32, SQ_MAX_MATRIX_KEY = 256 };
typedef struct {
  int64_t heads, key_heads, key_size, value_size;
} sq_matrix_shape;

static inline sq_matrix_shape sq_matrix_shape_of(const sq_task *task) {
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): these inputs are never optional
  const int64_t columns = task->inputs[0]->columns, key_size = task->inputs[SQ_STATE]->columns / columns;
  const int64_t key_heads = task->inputs[SQ_MATRIX_KEYS]->columns / key_size;
  const int64_t heads = task->kind == SQ_DELTA_RULE ? task->inputs[SQ_DELTA_STEPS]->columns : key_heads;
  return (sq_matrix_shape){heads, key_heads, key_size, columns / heads};
}

// The buffer whose rows a built-in task works through.
static inline const sq_buffer *sq_task_rows(const sq_task *task) {
  return (task->kind == SQ_STORE ? task->inputs[0] : task->output)->buffer;
}

#endif
