// Whole graphs: reading them from files, taking them from models, cutting them, and writing them out.
// docs/graph-files.md describes the format.
#ifndef SQUALL_GRAPH_FILE_H
#define SQUALL_GRAPH_FILE_H

#include <squall/context.h>
#include <squall/plan.h>

// A graph file, read with one set of parameters. To sweep them, read it again.
typedef struct squall_graph_file squall_graph_file;

typedef struct {
  size_t struct_size;
  const char *const *parameters; // "name=value" overrides, such as "n=4096"; ends with NULL
  bool no_weights;               // leave weight matrices without data: the graph is to be shown, and not run
} squall_graph_file_options;
#define SQUALL_GRAPH_FILE_OPTIONS(...) SQUALL_STRUCT(squall_graph_file_options, __VA_ARGS__)

// A faulty file is SQUALL_BAD_FILE. An override that is malformed, or names no parameter, is SQUALL_INVALID_ARGUMENT.
SQUALL_API squall_status *squall_graph_file_read(const char *path, const squall_graph_file_options *options,
                                                 squall_graph_file **file);
SQUALL_API void squall_graph_file_free(squall_graph_file *file);

// It lives as long as the file. Inputs, weights and state carry their data, so a plan of it is ready to run.
SQUALL_API const squall_graph *squall_graph_file_graph(const squall_graph_file *file);

typedef struct {
  size_t struct_size;
  const char *name;
  const char *value;       // in this reading: a number as JSON spells it, or a word
  const char *description; // "" if there is none
  bool is_word;            // one of a list of choices, such as "q4_0", and not a number
} squall_parameter;

// In file order; false past the last index. Strings live as long as the file.
SQUALL_API bool squall_graph_file_parameter(const squall_graph_file *file, size_t index, squall_parameter *parameter);

typedef struct {
  size_t struct_size;
  size_t passed;
  size_t skipped; // since they hold only for other parameters. Tell the user: these outputs were not checked
} squall_expectations;

// Runs a plan of the file's graph that has not run yet, and compares its results with those that the file expects.
// A difference is SQUALL_DEVICE_ERROR, and names the buffer, the element and both values.
SQUALL_API squall_status *squall_graph_file_check(const squall_graph_file *file, squall_plan *plan,
                                                  squall_expectations *expectations);

// One step of a model: `batch_size` tokens (default 512) that follow `depth` cached ones, with logits for the last.
// The context is by default just large enough. Inputs carry their data, and the cache starts as zeros.
// The caller frees the graph. Weights are not read, and are borrowed from the model, which must outlive it.
SQUALL_API squall_status *squall_model_graph(const squall_model *model, const squall_context_options *options,
                                             int32_t depth, squall_graph **graph);

// A new graph of the tasks whose names match a shell pattern, such as "blk.3.*". Attention and its store go together.
// What they read from other tasks becomes seeded random inputs, and the results that leave them become outputs.
// No match is SQUALL_NOT_FOUND. The caller frees the part, which borrows from `graph` and must not outlive it.
SQUALL_API squall_status *squall_graph_cut(const squall_graph *graph, const char *pattern, squall_graph **part);

// A hash of the work: tasks, kernels, shapes, types, indices and small constants, but not bulk data. It is the same on
// every machine, and for a graph that is written as JSON and read back.
SQUALL_API squall_status *squall_graph_hash(const squall_graph *graph, uint64_t *hash);

typedef enum { SQUALL_GRAPH_TEXT, SQUALL_GRAPH_DOT, SQUALL_GRAPH_JSON } squall_graph_format;

typedef struct {
  size_t struct_size;
  squall_graph_format format;
  // The file that the graph was read from, perhaps before a cut. JSON then describes bulk data as that file does.
  // Otherwise bulk data becomes seeded random data of the same type and shape.
  const squall_graph_file *origin;
} squall_graph_write_options;
#define SQUALL_GRAPH_WRITE_OPTIONS(...) SQUALL_STRUCT(squall_graph_write_options, __VA_ARGS__)

// The caller owns the text, in which names are escaped, so that it is safe to print. JSON is a graph file.
SQUALL_API squall_status *squall_graph_write(const squall_graph *graph, const squall_graph_write_options *options,
                                             char **text);

#endif
