// Running an embedder: packing inputs into steps without padding, pooling their states, and finishing the results.
#include "base/api.h"
#include "base/numbers.h"
#include "engine/embedder.h"
#include "engine/token_tables.h"
#include "runtime/plan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  squall_embedder *e;
  squall_embed_options options;
  sq_embed_inputs inputs;
  size_t width; // of a state

  // The step that is being filled.
  int32_t tokens, outputs, next_page;

  // States arrive in order. The first `taken` of the input `done` are pooled so far.
  size_t done;
  int32_t taken;
  size_t waiting; // rows of `pooled` that are whole
  size_t rows;    // of the result so far
} call;

typedef struct {
  int32_t first, count;
} token_span;

// The tokens whose states make an input's result.
static token_span pooled_tokens(const call *c, const sq_embed_input *input) {
  if (!input->count || c->e->reduction == SQUALL_POOLING_NONE) return (token_span){0, input->count};
  if (c->e->reduction == SQUALL_POOLING_LAST) return (token_span){input->count - 1, 1};
  return (token_span){input->unpooled, c->e->reduction == SQUALL_POOLING_CLS ? 1 : input->count - input->unpooled};
}

static squall_status *run_head(call *c) {
  squall_embedder *e = c->e;
  const int64_t rows = (int64_t)c->waiting;
  float *results = e->values + c->rows * (size_t)e->head_output->columns;
  c->rows += c->waiting;
  c->waiting = 0;
  if (!e->head_plan || !rows) {
    memcpy(results, e->pooled, sq_buffer_bytes(e->head_input->buffer, rows));
    return NULL;
  }
  SQ_TRY(squall_plan_set_rows(e->head_plan, e->head_input->buffer->extent, rows));
  SQ_TRY(squall_plan_write(e->head_plan, e->head_input, 0, e->pooled, sq_buffer_bytes(e->head_input->buffer, rows)));
  SQ_TRY(sq_plan_submit(e->head_plan));
  return squall_plan_read(e->head_plan, e->head_output, 0, results, sq_buffer_bytes(e->head_output->buffer, rows));
}

static squall_status *end_row(call *c) {
  return ++c->waiting == (size_t)c->e->head_input->buffer->rows ? run_head(c) : NULL;
}

// Hands a step's states to their inputs. One without tokens gets zeros.
static squall_status *pool(call *c, const float *states, int32_t count) {
  const bool pools = c->e->reduction != SQUALL_POOLING_NONE;
  for (; c->done < c->inputs.count; c->done++, c->taken = 0) {
    const int32_t wanted = pooled_tokens(c, &c->inputs.items[c->done]).count;
    float *sum = c->e->pooled + c->waiting * c->width;
    if (!c->taken) memset(sum, 0, c->width * sizeof *sum);
    for (; c->taken < wanted; c->taken++, count--, states += c->width) {
      if (!count) return NULL;
      if (pools)
        for (size_t i = 0; i < c->width; i++) sum[i] += states[i];
      else
        memcpy(c->e->values + c->rows++ * c->width, states, c->width * sizeof *states);
    }
    for (size_t i = 0; pools && wanted > 1 && i < c->width; i++) sum[i] /= (float)wanted;
    if (pools) SQ_TRY(end_row(c));
  }
  return NULL;
}

static squall_status *write_step(const call *c) {
  squall_embedder *e = c->e;
  const squall_planner *model = &e->model;
  const struct {
    const squall_value *input;
    const int32_t *values;
    int32_t rows;
  } lists[] = {{model->step.tokens, e->tokens, c->tokens}, {model->step.positions, e->positions, c->tokens},
               {model->step.places, e->places, c->tokens}, {model->step.lengths, e->lengths, c->tokens},
               {model->segments, e->segments, c->tokens},  {model->step.outputs, e->outputs, c->outputs}};
  SQ_TRY(squall_plan_set_rows(e->plan, model->tokens, c->tokens));
  SQ_TRY(squall_plan_set_rows(e->plan, model->outputs, c->outputs));
  for (size_t i = 0; i < SQ_COUNT(lists); i++)
    if (lists[i].input)
      SQ_TRY(squall_plan_write(e->plan, lists[i].input, 0, lists[i].values,
                               sq_buffer_bytes(lists[i].input->buffer, lists[i].rows)));
  for (const sq_token_table *t = model->token_tables; t; t = t->next) {
    SQ_TRY(sq_token_table_read(t, e->tokens, (size_t)c->tokens, e->rows));
    SQ_TRY(squall_plan_write(e->plan, t->input, 0, e->rows, sq_buffer_bytes(t->input->buffer, c->tokens)));
  }
  return NULL;
}

static squall_status *run_step(call *c) {
  squall_embedder *e = c->e;
  const squall_value *states = e->model.logits;
  if (c->tokens) {
    SQ_TRY(write_step(c));
    SQ_TRY(sq_plan_submit(e->plan));
    SQ_TRY(c->outputs ? squall_plan_read(e->plan, states, 0, e->rows, sq_buffer_bytes(states->buffer, c->outputs))
                      : squall_plan_wait(e->plan));
  }
  SQ_TRY(pool(c, e->rows, c->outputs));
  c->tokens = c->outputs = 0;
  if (c->options.progress && !c->options.progress(c->options.progress_user, c->done, c->inputs.count))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the work was stopped after %zu of %zu inputs", c->done, c->inputs.count);
  return NULL;
}

// An input shares a step only if it fits whole. A decoder takes a longer one in several.
static squall_status *add_input(call *c, const sq_embed_input *input) {
  squall_embedder *e = c->e;
  if (c->tokens + input->count > e->step_tokens || c->next_page >= e->model.max_sequences) {
    if (c->tokens) SQ_TRY(run_step(c));
    c->next_page = 0;
  }
  const token_span wanted = pooled_tokens(c, input);
  for (int32_t i = 0; i < input->count; i++) {
    if (c->tokens == e->step_tokens && !e->model.step.lengths) SQ_TRY(run_step(c));
    const size_t row = (size_t)c->tokens++;
    e->tokens[row] = ((const squall_token *)c->inputs.tokens.data)[input->first + (size_t)i];
    e->places[2 * row] = c->next_page;
    e->places[2 * row + 1] = e->positions[row] = i;
    e->lengths[row] = input->count;
    e->segments[row] = i >= input->second;
    if (i >= wanted.first && i < wanted.first + wanted.count) e->outputs[c->outputs++] = (int32_t)row;
  }
  c->next_page += (int32_t)sq_divide_up(input->count, SQUALL_PAGE_TOKENS);
  return NULL;
}

static squall_status *run_inputs(call *c, squall_embeddings *result) {
  squall_embedder *e = c->e;
  const size_t count = c->inputs.count, tokens = c->inputs.tokens.size / sizeof(squall_token);
  const size_t rows = e->pooling == SQUALL_POOLING_NONE ? tokens : count, columns = (size_t)squall_embedder_size(e);
  e->values = calloc(rows + 1, columns * sizeof *e->values);
  e->token_counts = calloc(count + 1, sizeof *e->token_counts);
  if (!e->values || !e->token_counts) return sq_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    e->token_counts[i] = c->inputs.items[i].count;
    SQ_TRY(add_input(c, &c->inputs.items[i]));
  }
  SQ_TRY(run_step(c));
  SQ_TRY(run_head(c));
  for (size_t i = 0; i < rows * columns; i++)
    if (!isfinite(e->values[i]))
      return sq_fail(SQUALL_DEVICE_ERROR,
                     "the results are not finite: the weights are damaged, or the device miscomputed them; "
                     "`squall diff` names the first task that goes wrong");
  *result = (squall_embeddings){sizeof *result, e->values, rows, columns, e->token_counts, tokens, c->inputs.truncated};
  return NULL;
}

static squall_status *run(call *c, const squall_input *query, const squall_input *inputs, size_t count,
                          squall_embeddings *result) {
  squall_embedder *e = c->e;
  free(e->values);
  free(e->token_counts);
  e->values = NULL, e->token_counts = NULL;
  if (count && !inputs) return sq_fail(SQUALL_INVALID_ARGUMENT, "the list of %zu inputs is NULL", count);
  c->width = (size_t)e->model.logits->columns;
  squall_status *status = sq_embed_inputs_make(e, query, inputs, count, &c->options, &c->inputs);
  if (!status) status = run_inputs(c, result);
  sq_embed_inputs_free(&c->inputs);
  return status;
}

static void normalize(float *row, size_t columns) {
  double squares = 0;
  for (size_t i = 0; i < columns; i++) squares += (double)row[i] * row[i];
  const double scale = squares > 0 ? 1 / sqrt(squares) : 0;
  for (size_t i = 0; i < columns; i++) row[i] = (float)(row[i] * scale);
}

squall_status *squall_embed(squall_embedder *embedder, const squall_input *inputs, size_t count,
                            const squall_embed_options *options, squall_embeddings *result) {
  call c = {embedder};
  SQ_STRUCT_READ(&c.options, options);
  const int32_t size = squall_embedder_size(embedder), kept = c.options.dimensions ? c.options.dimensions : size;
  if (kept < 1 || kept > size)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "cannot keep %d dimensions: the model's vectors have %d", kept, size);
  if ((unsigned)c.options.normalize > SQUALL_OFF)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no normalisation %d", c.options.normalize);
  squall_embeddings ours = {0};
  SQ_TRY(run(&c, NULL, inputs, count, &ours));

  const bool usually = embedder->normalizes && embedder->pooling != SQUALL_POOLING_RANK;
  const bool normalizes = c.options.normalize ? c.options.normalize == SQUALL_ON : usually;
  ours.columns = (size_t)kept;
  for (size_t row = 0; row < ours.rows; row++) {
    float *to = embedder->values + row * ours.columns;
    memmove(to, embedder->values + row * (size_t)size, ours.columns * sizeof *to);
    if (normalizes) normalize(to, ours.columns);
  }
  SQ_STRUCT_WRITE(result, &ours);
  return NULL;
}

squall_status *squall_rerank(squall_embedder *embedder, const squall_input *query, const squall_input *documents,
                             size_t count, const squall_embed_options *options, squall_embeddings *result) {
  if (embedder->pooling != SQUALL_POOLING_RANK || !query)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "reranking needs a query, and an embedder whose pooling is RANK");
  call c = {embedder};
  SQ_STRUCT_READ(&c.options, options);
  squall_embeddings ours = {0};
  SQ_TRY(run(&c, query, documents, count, &ours));

  // The softmax of two labels is the sigmoid of their difference.
  float *scores = embedder->values;
  const size_t yes = embedder->says_yes_first ? 0 : 1;
  for (size_t i = 0; ours.columns == 2 && i < count; i++) scores[i] = scores[2 * i + yes] - scores[2 * i + 1 - yes];
  if (ours.columns == 2) ours.columns = 1;
  SQ_STRUCT_WRITE(result, &ours);
  return NULL;
}
