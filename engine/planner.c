// Framing the graph that a planner builds with a step's inputs and outputs.
#include "engine/planner.h"

#include "base/numbers.h"
#include "engine/adapt.h"
#include "engine/pages.h"
#include "engine/planner_states.h"
#include "engine/synth_metadata.h"

#include <stdio.h>

enum {
  DEFAULT_CONTEXT = 32768, // at most: a longer one is rarely used, and its cache is large
  MODEST_CONTEXT = 2048,   // for a file that does not say what it was trained on, and at most for diffusion
  STEP_OUTPUTS = 64,       // rows of logits that a step keeps on the device
};

squall_graph *squall_planner_graph(squall_planner *planner) { return planner->graph; }
const squall_step *squall_planner_step(const squall_planner *planner) { return &planner->step; }
int32_t squall_planner_layer(const squall_planner *planner) { return planner->layer; }

bool squall_planner_reads_hugging_face(const squall_planner *planner) {
  return planner->source.checkpoint && planner->source.checkpoint->format == SQ_FORMAT_HUGGING_FACE;
}

void squall_planner_limit_positions(squall_planner *planner, int32_t count, const char *tensor) {
  planner->position_count = count;
  planner->trained_context = (int32_t)sq_min(planner->trained_context, count);
  if (!(planner->position_table = sq_arena_format(&planner->graph->arena, "%s", tensor)))
    sq_graph_record(planner->graph, sq_out_of_memory());
}

squall_value *squall_planner_embedding_input(squall_planner *planner, int64_t columns) {
  if (!planner->embedding_input || planner->embeddings) return planner->embeddings;
  squall_buffer_options options = {sizeof options, SQUALL_INPUT, .extent = planner->tokens, .columns = 1};
  planner->step.token_shares = planner->table_shares = sq_graph_add_buffer(planner->graph, "table_shares", &options);
  options.columns = columns;
  return planner->embeddings = sq_graph_add_buffer(planner->graph, "embeddings", &options);
}

squall_value *squall_planner_given_embeddings(squall_planner *planner, squall_value *rows) {
  squall_value *given = squall_planner_embedding_input(planner, squall_columns(rows));
  if (!given) return rows;
  squall_graph *g = planner->graph;
  rows = squall_multiply(g, "embedding_kept", rows, planner->table_shares);
  return squall_add(g, "embedding_given", rows, squall_slice(g, given, 0, squall_columns(rows)));
}

squall_status *sq_check_position(const squall_planner *planner, int32_t position) {
  if (!planner->position_table || (position >= 0 && position < planner->position_count)) return NULL;
  return sq_fail(position < 0 ? SQUALL_INVALID_ARGUMENT : SQUALL_CONTEXT_FULL,
                 "the model has no position %d: its tensor %s has %d rows, and no sequence can be longer", position,
                 planner->position_table, planner->position_count);
}

void squall_planner_enter_layer(squall_planner *planner, int32_t layer) {
  char name[64];
  snprintf(name, sizeof name, "%s%sblk.%d", planner->stack ? planner->stack : "", planner->stack ? "." : "", layer);
  if (planner->layer >= 0 || layer < 0)
    squall_graph_fail(planner->graph, SQUALL_INVALID_ARGUMENT, "cannot enter layer %d from layer %d", layer,
                      planner->layer);
  squall_graph_enter(planner->graph, name);
  planner->layer = layer;
}

void squall_planner_set_stack(squall_planner *planner, const char *name) { planner->stack = name; }

void squall_planner_leave_layer(squall_planner *planner) {
  squall_graph_leave(planner->graph);
  planner->layer = -1;
}

squall_status *sq_planner_defaults(const squall_planner_descriptor *descriptor, bool gguf, sq_arena *arena,
                                   sq_metadata *defaults) {
  sq_model_source parsed = {0};
  if (descriptor->defaults)
    SQ_TRY(sq_annotate(sq_synth_settings(&parsed, descriptor->defaults, arena), "its defaults"));
  if (gguf && descriptor->gguf_defaults)
    SQ_TRY(sq_annotate(sq_synth_settings(&parsed, descriptor->gguf_defaults, arena), "its defaults for GGUF"));
  *defaults = parsed.settings;
  return NULL;
}

static squall_value *input(squall_planner *p, const char *name, squall_extent *extent, int64_t columns) {
  return squall_buffer(p->graph, name,
                       SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .extent = extent, .columns = columns));
}

static void add_step(squall_planner *p, sq_step_limits limits) {
  p->trained_context = squall_key_count(p, "context_length", 0);
  const bool causal = sq_is_causal(p);
  p->gives_states = p->source.for_states || sq_lacks_logits(p);
  const bool diffuses = !causal && !p->gives_states; // a step then takes a whole context, and a batch of outputs
  const int32_t longest = p->trained_context && !diffuses ? DEFAULT_CONTEXT : MODEST_CONTEXT;
  const int32_t usual = p->trained_context ? (int32_t)sq_min(p->trained_context, longest) : longest;
  p->context_size = limits.context_size ? limits.context_size : usual;
  p->max_sequences = limits.max_sequences;
  p->keep_past_windows = limits.keep_past_windows;
  p->embedding_input = limits.embedding_input;
  const int64_t batch = sq_min(limits.batch_size, p->context_size);
  p->tokens = squall_graph_extent(p->graph, "tokens", diffuses ? p->context_size : batch);
  p->outputs =
      squall_graph_extent(p->graph, "outputs", causal && !p->gives_states ? sq_min(batch, STEP_OUTPUTS) : batch);
  p->step.context_size = p->context_size;
  p->step.tokens = input(p, "tokens", p->tokens, 1);
  p->step.positions = input(p, "positions", p->tokens, 1);
  p->step.places = input(p, "places", p->tokens, 2);
  p->step.outputs = input(p, "outputs", p->outputs, 1);
  if (!causal) p->step.lengths = input(p, "lengths", p->tokens, 1);
}

static void add_results(squall_planner *p, squall_value *logits) {
  if (p->source.descriptor->encoder) p->states = logits;
  if (p->gives_states && !p->states)
    squall_graph_fail(p->graph, SQUALL_UNSUPPORTED, "the planner offers no final states to make embeddings of");
  if (p->gives_states) logits = p->states;
  const sq_tensor_view *table = sq_names_find(&p->requests, "token_embd.weight");
  p->vocabulary_size = (int32_t)(p->gives_states && table ? table->tensor.shape[0] : squall_columns(logits));
  if (!logits || logits->buffer->extent != p->outputs)
    squall_graph_fail(p->graph, SQUALL_INVALID_ARGUMENT, "the planner must return a row of logits for each output");
  p->logits = squall_output(p->graph, logits);
  p->best = squall_output(p->graph, squall_argmax(p->graph, "best_token", logits));
}

squall_status *sq_planner_begin(const sq_model_source *source, squall_planner *planner) {
  *planner = (squall_planner){*source, .layer = -1};
  SQ_TRY(squall_graph_create(&planner->graph));
  planner->graph->key_type = source->key_type;
  planner->graph->value_type = source->value_type;
  sq_graph_record(planner->graph, sq_planner_defaults(source->descriptor, !squall_planner_reads_hugging_face(planner),
                                                      &planner->graph->arena, &planner->defaults));
  sq_graph_record(planner->graph, sq_settle_tying(planner));
  return NULL;
}

squall_status *sq_plan_model(const sq_model_source *source, sq_step_limits limits, squall_planner *planner) {
  SQ_TRY(sq_planner_begin(source, planner));
  add_step(planner, limits);
  sq_adapt_begin(planner);
  add_results(planner, source->descriptor->plan(planner));
  sq_adapt_end(planner);
  sq_account_for_heads(planner);
  squall_status *status = squall_graph_check(planner->graph);
  if (!status && source->checkpoint && !source->for_states) status = sq_check_tensors_used(planner);
  if (!status) return NULL;
  squall_graph_free(planner->graph);
  planner->graph = NULL;
  return source->checkpoint ? sq_annotate(status, "%s", source->checkpoint->path) : status;
}
