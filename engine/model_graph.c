// One step of a model as a graph that runs alone, with the inputs that a context would write.
#include "base/api.h"
#include "base/numbers.h"
#include "engine/adapt.h"
#include "engine/context.h"
#include "engine/source.h"
#include "engine/token_tables.h"

#include <squall/graph_file.h>

// A context keeps room for several rows of logits, and a plan would compute them all.
static void keep_one_output(const squall_planner *p) {
  p->outputs->capacity = 1;
  for (size_t i = 0; i < p->graph->buffer_count; i++)
    if (p->graph->buffers[i]->extent == p->outputs) p->graph->buffers[i]->rows = 1;
}

static void *zeros_for(squall_graph *graph, const squall_value *value) {
  void *data = sq_arena_alloc(&graph->arena, (size_t)value->buffer->rows, sq_buffer_bytes(value->buffer, 1));
  value->buffer->data = data;
  return data;
}

// Sequence 0 has the first pages of each group, and with a window takes them in turn.
static squall_status *fill_page_tables(const squall_planner *p) {
  for (const sq_page_group *group = p->page_groups; group; group = group->next) {
    int32_t *row = zeros_for(p->graph, group->pages.table);
    if (!row) return sq_out_of_memory();
    for (int32_t i = 0; i < group->pages.table->columns; i++) row[i] = i % group->quota;
  }
  return NULL;
}

static squall_status *fill_token_rows(const squall_planner *p, const int32_t *tokens) {
  for (const sq_token_table *table = p->token_tables; table; table = table->next) {
    float *rows = zeros_for(p->graph, table->input);
    if (!rows) return sq_out_of_memory();
    SQ_TRY(sq_token_table_read(table, tokens, (size_t)p->tokens->capacity, rows));
  }
  return NULL;
}

// The tokens belong to sequence 0.
static squall_status *fill_inputs(const squall_planner *p, int32_t depth) {
  SQ_TRY(sq_check_position(p, depth + (int32_t)p->tokens->capacity - 1));
  const squall_step *step = &p->step;
  int32_t *tokens = zeros_for(p->graph, step->tokens), *positions = zeros_for(p->graph, step->positions),
          *places = zeros_for(p->graph, step->places), *outputs = zeros_for(p->graph, step->outputs);
  if (!tokens || !positions || !places || !outputs) return sq_out_of_memory();
  uint64_t random = 0;
  for (int32_t i = 0; i < p->tokens->capacity; i++) {
    tokens[i] = (int32_t)(sq_random_bits(&random) % (uint64_t)p->vocabulary_size);
    positions[i] = places[2 * i + 1] = depth + i;
  }
  outputs[0] = (int32_t)p->tokens->capacity - 1;
  int32_t *lengths = step->lengths ? zeros_for(p->graph, step->lengths) : NULL;
  if (step->lengths && !lengths) return sq_out_of_memory();
  for (int32_t i = 0; lengths && i < p->tokens->capacity; i++) lengths[i] = depth + (int32_t)p->tokens->capacity;
  sq_invent_source(p, depth);
  SQ_TRY(fill_token_rows(p, tokens));
  return fill_page_tables(p);
}

// An activated LoRA applies to every token.
static squall_status *fill_adapter_scales(const squall_planner *p, const float *scales) {
  if (!p->adaptation) return NULL;
  float *rows = zeros_for(p->graph, p->adaptation->scales);
  if (!rows) return sq_out_of_memory();
  const size_t count = p->source.adapter_count;
  for (size_t i = 0; i < (size_t)p->tokens->capacity * count; i++) rows[i] = scales ? scales[i % count] : 1;
  return NULL;
}

static squall_status *fit_context(squall_context_options *options, int32_t depth) {
  // As in a context, the default batch shrinks to fit.
  const int32_t size = options->context_size, least = options->batch_size > 0 ? options->batch_size : 1;
  if (depth < 0) return sq_fail(SQUALL_INVALID_ARGUMENT, "a cache cannot hold %d tokens", depth);
  if (size > 0 && least > size - depth)
    return sq_fail(SQUALL_CONTEXT_FULL, "%d more tokens do not fit a context of %d that holds %d", least, size, depth);
  if (!options->batch_size)
    options->batch_size = (int32_t)sq_min(SQ_DEFAULT_BATCH, size > 0 ? size - depth : INT32_MAX);
  if (!size) options->context_size = (int32_t)sq_min((int64_t)depth + sq_max(options->batch_size, 1), INT32_MAX);
  return NULL;
}

squall_status *squall_model_graph(const squall_model *model, const squall_context_options *options, int32_t depth,
                                  squall_graph **graph) {
  *graph = NULL;
  squall_context_options ours;
  SQ_STRUCT_READ(&ours, options);
  SQ_TRY(fit_context(&ours, depth));
  sq_arena overrides = {0};
  squall_planner planner;
  squall_status *status = sq_plan_context(model, &ours, &overrides, &planner);
  sq_arena_free(&overrides);
  SQ_TRY(status);
  keep_one_output(&planner);
  if ((status = fill_inputs(&planner, depth)) || (status = fill_adapter_scales(&planner, ours.adapter_scales)))
    squall_graph_free(planner.graph);
  else
    *graph = planner.graph;
  return status;
}
