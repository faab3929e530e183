// An encoder-decoder's source: its inputs in the graph, and filling them.
#include "engine/source.h"

#include "base/numbers.h"

static squall_value *input(squall_graph *g, const char *name, squall_extent *extent, int64_t columns, int32_t **host) {
  squall_value *value = squall_buffer(
      g, name, SQUALL_BUFFER(.role = SQUALL_INPUT, .type = SQUALL_I32, .extent = extent, .columns = columns));
  if (value && !(*host = SQ_NEW(&g->arena, int32_t, (size_t)(extent->capacity * columns))))
    sq_graph_record(g, sq_out_of_memory());
  return value;
}

const squall_source_step *squall_planner_source(squall_planner *planner, int32_t end, int32_t start) {
  static const squall_source_step none;
  squall_graph *g = planner->graph;
  if (planner->encoded) return &planner->encoded->step;
  if (planner->gives_states)
    squall_graph_fail(g, SQUALL_UNSUPPORTED,
                      "an encoder-decoder makes no embeddings; use a model of its encoder alone");
  if (planner->adaptation || planner->embedding_input)
    squall_graph_fail(g, SQUALL_UNSUPPORTED, "an encoder-decoder takes neither adapters nor embeddings");
  sq_source *s = SQ_NEW(&g->arena, sq_source, 1);
  if (!s) sq_graph_record(g, sq_out_of_memory());
  if (!s || squall_graph_failed(g)) return &none;
  *s = (sq_source){.extent = squall_graph_extent(g, "sources", planner->context_size), .end = end, .start = start};
  s->step.tokens = input(g, "source_tokens", s->extent, 1, &s->tokens);
  s->step.places = input(g, "source_places", s->extent, 2, &s->places);
  s->step.lengths = input(g, "source_lengths", s->extent, 1, &s->lengths);
  s->step.source_reach = input(g, "source_reach", planner->tokens, 1, &s->source_reach);
  s->step.own_reach = input(g, "own_reach", planner->tokens, 2, &s->own_reach);
  return &(planner->encoded = s)->step;
}

int32_t sq_decoder_start(const squall_sequence *sequence) {
  const sq_source *s = sequence->context->model.encoded;
  int32_t index = 0;
  while (s && index < sequence->now.length && sequence->tokens[index] != s->end) index++;
  return index;
}

static void set_source_row(sq_source *s, size_t row, int32_t sequence, int32_t index, int32_t length) {
  s->places[2 * row] = sequence;
  s->places[2 * row + 1] = index;
  s->lengths[row] = length;
}

static void set_decoder_row(sq_source *s, size_t row, int32_t start, int32_t index) {
  s->source_reach[row] = start + 1;
  s->own_reach[2 * row] = start;
  s->own_reach[2 * row + 1] = index + 1;
}

squall_status *sq_add_source(squall_sequence *sequence, int32_t end) {
  sq_source *s = sequence->context->model.encoded;
  for (int32_t i = 0; i <= end; i++) {
    s->tokens[s->rows] = sequence->tokens[i];
    set_source_row(s, s->rows++, sq_sequence_number(sequence), i, end + 1);
    if (i < end) SQ_TRY(sq_sequence_take_place(sequence));
  }
  return NULL;
}

void sq_add_decoder_row(squall_sequence *sequence, size_t row, int32_t index) {
  sq_source *s = sequence->context->model.encoded;
  const int32_t start = sq_decoder_start(sequence);
  set_decoder_row(s, row, start, index);
  if (index == start) sequence->context->tokens[row] = s->start;
}

static squall_status *write_rows(squall_plan *plan, const squall_value *input, const int32_t *values, size_t rows) {
  return squall_plan_write(plan, input, 0, values, sq_buffer_bytes(input->buffer, (int64_t)rows));
}

squall_status *sq_write_source(squall_context *context, size_t decoder_rows) {
  sq_source *s = context->model.encoded;
  if (!s) return NULL;
  const size_t rows = s->rows;
  s->rows = 0;
  SQ_TRY(squall_plan_set_rows(context->plan, s->extent, (int64_t)rows));
  SQ_TRY(write_rows(context->plan, s->step.tokens, s->tokens, rows));
  SQ_TRY(write_rows(context->plan, s->step.places, s->places, rows));
  SQ_TRY(write_rows(context->plan, s->step.lengths, s->lengths, rows));
  SQ_TRY(write_rows(context->plan, s->step.source_reach, s->source_reach, decoder_rows));
  return write_rows(context->plan, s->step.own_reach, s->own_reach, decoder_rows);
}

void sq_invent_source(const squall_planner *planner, int32_t count) {
  sq_source *s = planner->encoded;
  if (!s) return;
  for (int32_t i = 0; i < s->extent->capacity; i++) {
    s->tokens[i] = i % planner->vocabulary_size;
    set_source_row(s, (size_t)i, 0, i, (int32_t)s->extent->capacity);
  }
  for (int32_t i = 0; i < planner->tokens->capacity; i++) set_decoder_row(s, (size_t)i, count, count + i);
  s->step.tokens->buffer->data = s->tokens;
  s->step.places->buffer->data = s->places;
  s->step.lengths->buffer->data = s->lengths;
  s->step.source_reach->buffer->data = s->source_reach;
  s->step.own_reach->buffer->data = s->own_reach;
}
