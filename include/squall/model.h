// A model's files: their metadata and tensors. No device is involved.
#ifndef SQUALL_MODEL_H
#define SQUALL_MODEL_H

#include <squall/base.h>

// Immutable once open, so threads may share it. It must outlive everything made from it.
typedef struct squall_model squall_model;
// Planners beyond the built-in ones: see <squall/plugin.h>. NULL stands for none.
typedef struct squall_plugins squall_plugins;

typedef struct {
  size_t struct_size;
  const char *type; // a mix such as "q4_k_m"; by default BF16 for a model that has it, and otherwise F16
  int32_t threads;  // default: every core
  // Hears of the bytes that are written, one call at a time, from any thread. If it returns false, the work fails.
  bool (*progress)(void *user, uint64_t done, uint64_t total);
  void *progress_user;
} squall_convert_options;
#define SQUALL_CONVERT_OPTIONS(...) SQUALL_STRUCT(squall_convert_options, __VA_ARGS__)

typedef struct {
  size_t struct_size;
  squall_warning_fn *warn; // also gets the warnings of tokenizers and contexts made from the model
  void *warn_user;
  const squall_plugins *plugins; // must outlive the model
  const char *pre_tokenizer;     // in place of a GGUF file's tokenizer.ggml.pre, such as "qwen2"
  // Converts the weights first. The result is kept under $XDG_CACHE_HOME/squall, until the model's files change.
  const squall_convert_options *quantize;
} squall_model_options;
#define SQUALL_MODEL_OPTIONS(...) SQUALL_STRUCT(squall_model_options, __VA_ARGS__)

// Maps a GGUF file (the first of a split set too) or a Hugging Face folder. Weights are not read.
// A file that holds only a vocabulary opens, and serves for a tokenizer.
SQUALL_API squall_status *squall_model_open(const char *path, const squall_model_options *options,
                                            squall_model **model);
SQUALL_API void squall_model_free(squall_model *model);

// Metadata in file order: GGUF's keys, or those of config.json with nested names joined by dots.
// The key is NULL past the last index.
SQUALL_API const char *squall_model_key(const squall_model *model, size_t index);
// The value of `key` as JSON text, which the caller owns.
SQUALL_API squall_status *squall_model_value(const squall_model *model, const char *key, char **json);

typedef struct {
  size_t struct_size;
  const char *name;      // as the file spells it
  const char *type_name; // "Q4_0"
  int32_t rank;
  int64_t shape[4]; // outermost first: a matrix is [rows, columns]
  uint64_t bytes;
  squall_type type;
  const void *data; // as the file stores it, at any alignment
} squall_tensor_info;

// Describes a tensor; false past the last index. The pointers live as long as the model.
SQUALL_API bool squall_model_tensor(const squall_model *model, size_t index, squall_tensor_info *info);
// The same by name; false if there is none.
SQUALL_API bool squall_model_find_tensor(const squall_model *model, const char *name, squall_tensor_info *info);

typedef struct {
  size_t struct_size;
  const char *architecture;       // a value of GGUF's general.architecture
  const char *description;        // one line
  const char *const *model_types; // Hugging Face model_type values; ends with NULL
  const char *plugin;             // the file that its planner came from; NULL if it is built in
} squall_architecture_info;

// Describes an architecture that a planner serves; false past the last index.
SQUALL_API bool squall_architecture(const squall_plugins *plugins, size_t index, squall_architecture_info *info);

// Writes a folder or a GGUF file of floats as one GGUF file, with its tokenizer and chat template, whole or not at all.
SQUALL_API squall_status *squall_convert(const squall_model *model, const char *path,
                                         const squall_convert_options *options);
// A type that squall_convert takes; NULL past the last index.
SQUALL_API const char *squall_convert_type(size_t index);
// Deletes what the option `quantize` has kept of the model at `path`: that of one type, or of all if `type` is NULL.
// `deleted` counts the files, and may be NULL.
SQUALL_API squall_status *squall_convert_forget(const char *path, const char *type, size_t *deleted);

typedef struct {
  size_t struct_size;
  const char *type; // one of squall_convert's, or a single type such as "iq4_nl"; default "f32"
  uint64_t seed;
  const char *const *settings; // "key=value" changes to the metadata, such as "block_count=4"; ends with NULL
  const squall_plugins *plugins;
} squall_synth_options;
#define SQUALL_SYNTH_OPTIONS(...) SQUALL_STRUCT(squall_synth_options, __VA_ARGS__)

// Writes a GGUF file of random weights. `name` is an architecture, for a tiny model, or a real shape.
// The failure for any other name lists them.
SQUALL_API squall_status *squall_synth(const char *name, const char *path, const squall_synth_options *options);

#endif
