// Running a planner: binding a model's metadata and tensors to the graph that it builds.
#ifndef SQ_ENGINE_PLANNER_H
#define SQ_ENGINE_PLANNER_H

#include "engine/planner_answers.h"
#include "engine/tensor_view.h"
#include "taskgraph/graph.h"

#include <squall/context.h>
#include <squall/planner.h>

// Where a planner's answers come from.
typedef struct {
  const squall_planner_descriptor *descriptor;
  const sq_checkpoint *checkpoint; // NULL to invent a model from `settings` alone
  sq_metadata settings;            // keys without the architecture, which override the file's
  const char *optional_tensors;    // without a checkpoint: "all", or the names that exist, separated by commas
  bool converting;                 // keep the answers about keys, and the derived tensors
  bool for_states;                 // plan the tokens' final states, whether or not the model has logits
  squall_cache_type key_type, value_type;
  const squall_adapter *const *adapters;
  size_t adapter_count;
} sq_model_source;

typedef struct {
  int32_t context_size; // 0 for the model's default
  int32_t batch_size, max_sequences;
  bool keep_past_windows, embedding_input;
} sq_step_limits;

enum { SQ_DEFAULT_BATCH = 512 };

typedef struct sq_adaptation sq_adaptation;
typedef struct sq_page_group sq_page_group;
typedef struct sq_source sq_source;
typedef struct sq_token_table sq_token_table;

struct squall_planner {
  sq_model_source source;
  squall_graph *graph;
  sq_metadata defaults; // the descriptor's
  int32_t layer;
  const char *stack; // what comes before "blk.", or NULL

  // A graph for one step, with what the engine needs to run it.
  squall_step step;
  squall_extent *tokens, *outputs;
  squall_value *logits, *best;     // by output
  bool gives_states;               // `logits` holds the states in their place
  squall_value *states, *segments; // NULL unless the planner offered, or asked for, them
  int32_t vocabulary_size;
  int32_t label_count;     // of its classifier, when a file is to be written
  int32_t trained_context; // 0 if the file does not say
  int32_t context_size, max_sequences;
  bool keep_past_windows, embedding_input;
  squall_value *embeddings, *table_shares; // a batch's own rows, and 0 for a token that has one or else 1; or NULL
  squall_value **recurrents;               // the buffers of squall_planner_state
  size_t recurrent_count;
  sq_page_group *page_groups;   // a list
  sq_token_table *token_tables; // a list
  const char *position_table;   // the tensor that positions index, or NULL
  int32_t position_count;

  squall_value *axis_offsets[SQUALL_EXTRA_AXES]; // those that the planner asked for
  sq_source *encoded;                            // NULL but for an encoder-decoder
  sq_adaptation *adaptation;                     // NULL without adapters

  sq_names used;              // the bytes that were taken from each of the file's tensors, as a size_t
  sq_tensor_view **requested; // every tensor that was asked for, once
  size_t requested_count;
  sq_names requests;  // the same, by GGUF's name
  sq_names factors;   // an sq_row_factor for each tensor that is scaled, likewise
  sq_names orders;    // an sq_axis for each tensor that has an order, likewise
  sq_answers answers; // when converting
};

// The planner of a model's architecture, with no settings.
squall_status *sq_model_source_of(const squall_model *model, sq_model_source *source);

// Parses a descriptor's defaults.
squall_status *sq_planner_defaults(const squall_planner_descriptor *descriptor, bool gguf, sq_arena *arena,
                                   sq_metadata *defaults);

// Starts a planner with an empty graph, which the caller frees. It can then answer questions about the model.
squall_status *sq_planner_begin(const sq_model_source *source, squall_planner *planner);

// A key's entry as it is, or its default; NULL if there is neither.
const sq_meta *sq_planner_entry(const squall_planner *planner, const char *key);

// Builds the graph. On success, the caller frees `planner->graph`, whose arena holds the rest.
squall_status *sq_plan_model(const sq_model_source *source, sq_step_limits limits, squall_planner *planner);

// Of a planned model that has files. The text is such as "Qwen2.5 0.5B (qwen2 494M Q4_K)", and is cut to fit.
uint64_t sq_count_parameters(const squall_planner *planner);
void sq_model_description(const squall_planner *planner, char *text, size_t size);

// Fails if the model has a table of positions, and this one is not in it.
squall_status *sq_check_position(const squall_planner *planner, int32_t position);

// The aliases of `gguf`, one for each call, from the descriptor's list and then the usual one. Either may be NULL.
// Start with `*cursor` at 0. NULL after the last.
const squall_alias *sq_next_alias(const squall_alias *own, const squall_alias *usual, sq_span gguf, size_t *cursor);

// Records a request for a matrix that does not become a weight. NULL after a failure.
const sq_tensor_view *sq_request_matrix(squall_planner *planner, const char *name, int64_t rows, int64_t columns);

// Binds a view, which has its shape, to what an adapter's `changes` hold for a tensor. False if that is nothing.
bool sq_view_of_change(squall_planner *planner, const sq_checkpoint *changes, const char *name, sq_tensor_view *view);
// Whether a file may hold a tensor of this name to no purpose.
bool sq_is_knowingly_unused(const squall_planner *planner, const char *name);

// Unties a folder's output from its embedding if it stores both and they differ, as transformers does.
squall_status *sq_settle_tying(squall_planner *planner);

// Fails, naming a tensor of the file that the planner neither used nor knowingly skipped.
squall_status *sq_check_tensors_used(const squall_planner *planner);

#endif
