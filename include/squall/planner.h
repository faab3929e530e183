// Planners: functions that describe a model's mathematics as a task graph. One planner serves every weight type,
// prompts and decode, and every device. It may run without data, to size or to invent a model, so it never branches on
// weights.
//
// Failures stick to the graph, as in <squall/graph.h>. After one, these functions return harmless values.
#ifndef SQUALL_PLANNER_H
#define SQUALL_PLANNER_H

#include <squall/graph.h>

typedef struct squall_planner squall_planner;

// A step from a stored tensor towards GGUF's form of it. It acts on each matrix of a stack, and a bias follows its
// matrix's rows.
typedef enum {
  SQUALL_AS_STORED,
  SQUALL_TRANSPOSE,       // GPT-2's Conv1D. Quantised weights become F16
  SQUALL_ADD_ONE,         // to a vector: Gemma's norms
  SQUALL_INTERLEAVE_ROPE, // in each head, from SQUALL_ROPE_HALVES to SQUALL_ROPE_ADJACENT: Llama's queries and keys
  SQUALL_REGROUP_QKV,     // from each key head's queries, key and value, to all queries, all keys, all values: Falcon
  SQUALL_FIRST_ROWS,      // these two keep as many rows as the planner asks for
  SQUALL_LAST_ROWS,
  SQUALL_EVEN_ROWS, // gpt-oss's gate
  SQUALL_ODD_ROWS,
  SQUALL_MINUS_EXP,        // of a vector: -e^x, which makes Mamba's rates of A_log
  SQUALL_TRANSPOSE_TO_FIT, // first in a list: only if the stored columns are not as many as the planner asks for
  SQUALL_ORDER_ROWS,       // these two go by squall_tensor_order. Of a vector, or of vectors, the first axis counts
  SQUALL_ORDER_COLUMNS,
} squall_transform;

enum { SQUALL_MAX_TRANSFORMS = 4 };

// GGUF's name for something, and the name that a file stores it under. A list ends with a zeroed entry, and may repeat
// a GGUF name: the first that the file has is used.
typedef struct {
  const char *gguf, *stored;
  squall_transform transforms[SQUALL_MAX_TRANSFORMS]; // of a tensor, in order
} squall_alias;

// A model that `squall synth` can invent. Its settings are metadata as "key=value", separated by spaces.
// The key optional_tensors takes "all" (the default), "none", or names separated by commas.
typedef struct {
  const char *name, *settings;
} squall_shape;

typedef struct {
  size_t struct_size;
  const char *architecture; // GGUF's general.architecture
  const char *description;
  // Returns the logits: a row for each of the step's outputs.
  squall_value *(*plan)(squall_planner *planner);

  const char *const *model_types; // Hugging Face's; ends with NULL
  // Hugging Face's names, where they differ from Llama's. Keys go without the architecture's prefix. Tensors go without
  // their layer's prefix, and without ".weight" or ".bias" unless the alias is for that one alone. * stands for the
  // layer, and # for each matrix of a stack: {"ffn_up_exps", "model.layers.*.mlp.experts.#.up_proj"}.
  // An empty name says that a folder has no such key, whatever Llama's has.
  const squall_alias *keys, *tensors;
  // Shell patterns of tensors that a file may hold to no purpose; ends with NULL. Any other unused tensor is an error.
  const char *const *unused_tensors;

  const squall_shape *shapes; // the tiny model first, under the architecture's name; ends with a zeroed entry
  // Metadata for files that leave it out, written as a shape's settings are: "rope.dimension_fraction=0.5".
  const char *defaults;
  // Where older GGUF files keep a tensor: {"attn_v_b", "blk.*.attn_kv_b", {SQUALL_LAST_ROWS}}.
  const squall_alias *older_tensors;
  const char *gguf_defaults; // over `defaults`, for GGUF files alone

  // For a model type that two planners serve: "key=pattern", or a key that is true. A folder that has it comes here.
  const char *folder_mark;
  const char *const *stored_prefixes; // that a folder may put before every tensor's name: "bert."; ends with NULL

  bool encoder; // the model has no logits, and `plan` returns the final states of the step's outputs
  // From an input's pooled state to a score for each label. Default: squall_classifier with tanh.
  squall_value *(*classify)(squall_planner *planner, squall_value *pooled);
  // The text that a reranker reads, with {instruction}, {query} and {document} in it; and the usual instruction.
  const char *rerank_prompt, *rerank_instruction;
} squall_planner_descriptor;

SQUALL_API squall_graph *squall_planner_graph(squall_planner *planner);
SQUALL_API bool squall_planner_reads_hugging_face(const squall_planner *planner);

// What the engine gives each step. A sequence's tokens are adjacent rows, in order.
typedef struct {
  squall_value *tokens, *positions; // I32 [tokens, 1]
  squall_value *places;             // I32 [tokens, 2]: for squall_attention
  squall_value *outputs;            // I32 [outputs, 1]: the tokens that need logits
  int32_t context_size;             // the most tokens that a sequence can reach
  // I32 [tokens, 1], for squall_attention, where the key attention.causal is false; otherwise NULL. A step then holds
  // whole sequences, and nothing in a cache outlasts its layer.
  squall_value *lengths;
  // F32 [tokens, 1], after squall_planner_given_embeddings, if batches may give any: 1 for a token, 0 for an embedding.
  squall_value *token_shares;
} squall_step;

SQUALL_API const squall_step *squall_planner_step(const squall_planner *planner);

// An encoder-decoder's sequence starts with its source, up to the first `end` token. The step that reaches that token
// has the whole source in rows of its own, and the decoder's rows start at its index, with the token `start`.
typedef struct {
  squall_value *tokens, *places, *lengths; // as a step's, for the source's rows
  // `lengths` for the decoder's rows: to see the source, and to see the decoder's tokens up to itself.
  squall_value *source_reach, *own_reach;
} squall_source_step;

SQUALL_API const squall_source_step *squall_planner_source(squall_planner *planner, int32_t end, int32_t start);
// I32 [tokens, 1]: 1 for a token of the second text of a pair, and otherwise 0.
SQUALL_API squall_value *squall_planner_segments(squall_planner *planner);
// Offers the final states of the step's outputs, as squall_logits does. If they are taken, no logits are wanted.
SQUALL_API bool squall_planner_takes_states(squall_planner *planner, squall_value *states);
// Says that positions index a tensor of `count` rows. A batch with any other position is then refused in its name.
SQUALL_API void squall_planner_limit_positions(squall_planner *planner, int32_t count, const char *tensor);

typedef struct {
  squall_value *table; // I32 [sequences, pages]: for squall_attention
  int32_t count;       // for squall_cache
} squall_pages;

// The pages of a layer in which a token sees at most the last `window` tokens, itself included, whether the window
// slides or moves in chunks; 0 for all. Pages that fall behind it are used again, so such a layer's memory stops
// growing.
SQUALL_API const squall_pages *squall_planner_pages(squall_planner *planner, int32_t window);

// State that each sequence carries from step to step, F32 [sequences, columns]: the row is the first of a token's
// places. The tasks that use it read it as zeros at a token whose index is 0. The engine forks, saves and rewinds it.
SQUALL_API squall_value *squall_planner_state(squall_planner *planner, const char *name, int64_t columns);
// `rows` of the token table, with the embeddings that a batch gives in place of some.
SQUALL_API squall_value *squall_planner_given_embeddings(squall_planner *planner, squall_value *rows);
// A batch's embeddings, F32 [tokens, columns], with zeros for tokens; NULL if batches give none. A model that takes
// more than a row of its token table asks for this first. The columns that stand for that row come first.
SQUALL_API squall_value *squall_planner_embedding_input(squall_planner *planner, int64_t columns);
// I32 [tokens, 1]: the position along an axis from 1 to SQUALL_EXTRA_AXES, less `positions`. NULL if it is always 0.
SQUALL_API squall_value *squall_planner_axis_offsets(squall_planner *planner, int32_t axis);

// Inside a layer, the names of tasks and tensors start with "blk.N.", unless a tensor's starts with a slash,
// and a key that holds an array gives that layer's element.
SQUALL_API void squall_planner_enter_layer(squall_planner *planner, int32_t layer);
SQUALL_API void squall_planner_leave_layer(squall_planner *planner);
// What the current layer passes on, with a context's control vectors added. squall_layers calls it.
SQUALL_API squall_value *squall_planner_layer_result(squall_planner *planner, squall_value *x);
// For a model with two stacks of layers. After "enc", names start with "enc.blk.N.", and aliases with "enc.".
// The name must outlive the planner. NULL ends it.
SQUALL_API void squall_planner_set_stack(squall_planner *planner, const char *name);
SQUALL_API int32_t squall_planner_layer(const squall_planner *planner); // -1 outside

// Metadata, by GGUF's key without its architecture: "attention.head_count". In a Hugging Face folder, a key that has no
// alias is looked up as it is. In GGUF, one that starts with a slash has no architecture before it.
// A size is from 1 to 2^24, and is required if its fallback is 0.
SQUALL_API int32_t squall_key_size(squall_planner *planner, const char *key, int32_t fallback);
SQUALL_API int32_t squall_key_count(squall_planner *planner, const char *key, int32_t fallback); // 0 or more
// Required if its fallback is NAN. It may be infinite only if its fallback is.
SQUALL_API float squall_key_real(squall_planner *planner, const char *key, float fallback);
SQUALL_API bool squall_key_flag(squall_planner *planner, const char *key, bool fallback);
SQUALL_API const char *squall_key_text(squall_planner *planner, const char *key, const char *fallback);
// States keys that GGUF has and a folder gives in another way, written as a shape's settings are. `convert` writes
// them. Outside a layer they also become the answers for a file that lacks them.
SQUALL_API void squall_key_derive(squall_planner *planner, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// For a key whose kind varies from file to file: what it holds, or its elements do.
typedef enum { SQUALL_KEY_MISSING, SQUALL_KEY_NUMBER, SQUALL_KEY_FLAG, SQUALL_KEY_TEXT } squall_key_kind;
SQUALL_API squall_key_kind squall_key_holds(squall_planner *planner, const char *key);
// A list of `count` numbers, the same for every layer. False if the key is missing, and after a failure.
SQUALL_API bool squall_key_reals(squall_planner *planner, const char *key, int32_t count, float *values);
// A list of at most `most` whole numbers from 0, the same for every layer. Returns its length: 0 if it is missing.
// Unless `values` is NULL, it gets them and then zeros, and `convert` writes all `most`.
SQUALL_API int32_t squall_key_counts(squall_planner *planner, const char *key, int32_t most, int32_t *values);

// Tensors, by GGUF's name and in GGUF's form, whatever the file's. Asking for one that is missing, or that has another
// shape, is a failure.
SQUALL_API bool squall_tensor_exists(squall_planner *planner, const char *name);
// The rows of a matrix that must exist; 0 when there is no file.
SQUALL_API int64_t squall_tensor_rows(squall_planner *planner, const char *name);
SQUALL_API int64_t squall_tensor_columns(squall_planner *planner, const char *name); // likewise
// A vector serves as a matrix of one row.
SQUALL_API squall_value *squall_tensor_matrix(squall_planner *planner, const char *name, int64_t rows, int64_t columns);
// A stack of matrices, [count, rows, columns], such as a layer's experts.
SQUALL_API squall_value *squall_tensor_matrices(squall_planner *planner, const char *name, int64_t count, int64_t rows,
                                                int64_t columns);
// The rows of a table for the step's tokens, F32 [tokens, columns]; row 0 for a token past its end. The table stays in
// its file and takes no memory on the device: each step uploads its own rows.
SQUALL_API squall_value *squall_tensor_token_rows(squall_planner *planner, const char *name, int64_t rows,
                                                  int64_t columns);
// These copy [size] or [count, size] out as floats, and give ones without data. `values` is NULL only after a failure.
SQUALL_API void squall_tensor_vector(squall_planner *planner, const char *name, int64_t size, float *values);
SQUALL_API void squall_tensor_vectors(squall_planner *planner, const char *name, int64_t count, int64_t size,
                                      float *values);
// The same for a tensor of any shape, whose sizes end at the first 0.
SQUALL_API void squall_tensor_floats(squall_planner *planner, const char *name, const int64_t shape[4], float *values);
// A convolution's filters, [outputs, inputs, taps], as a matrix of inputs * taps columns.
SQUALL_API squall_value *squall_tensor_filters(squall_planner *planner, const char *name, int64_t outputs,
                                               int64_t inputs, int64_t taps);
// For a tensor that is yet to be asked for, and whose alias may order its `count` rows or columns: the stored index of
// each. They start in order, and the caller changes them. NULL after a failure.
SQUALL_API int32_t *squall_tensor_order(squall_planner *planner, const char *name, int64_t count);
// For a folder whose keys hold factors that GGUF has in its weights: multiplies a tensor that is yet to be asked for,
// from row `first` on. Later calls take over from later rows. A matrix of 16-bit floats becomes F16.
SQUALL_API void squall_tensor_scale(squall_planner *planner, const char *name, int64_t first, float factor);
// A folder's tensor of one number, which GGUF has as a key: `convert` leaves the tensor out. 1 after a failure.
SQUALL_API float squall_tensor_number(squall_planner *planner, const char *name);
// Gives `convert` a tensor that GGUF has and a folder lacks, such as one that follows from its keys. One row makes a
// vector. NULL stands for zeros.
SQUALL_API void squall_tensor_derive(squall_planner *planner, const char *name, int64_t rows, int64_t columns,
                                     const float *values);
// Has `synth` and `convert` write this matrix, in place of later tensors that older_tensors takes from it.
SQUALL_API void squall_tensor_write_whole(squall_planner *planner, const char *name, int64_t rows, int64_t columns);
// Marks a tensor, if it exists, as knowingly unused.
SQUALL_API void squall_tensor_skip(squall_planner *planner, const char *name);
// The same for all tensors of `count` layers from the `first`, which a file calls blk.N or layers.N.
SQUALL_API void squall_tensor_skip_layers(squall_planner *planner, int32_t first, int32_t count);

#endif
