// Running a batch: checking it whole, cutting it into steps, and keeping its results.
#include "base/api.h"
#include "engine/context.h"
#include "engine/token_tables.h"
#include "runtime/plan.h"

#include <stdlib.h>
#include <string.h>

static squall_sequence *sequence_at(const squall_batch *batch, size_t i) {
  return batch->sequences ? batch->sequences[i] : batch->sequence;
}

static bool is_output(const squall_batch *batch, size_t i) {
  return batch->outputs ? batch->outputs[i] : i + 1 == batch->count;
}

static squall_status *check_batch(const squall_context *c, const squall_batch *batch) {
  const int32_t size = c->model.context_size, vocabulary = squall_context_vocabulary_size(c);
  if (batch->count == 0 || !batch->tokens) return sq_fail(SQUALL_INVALID_ARGUMENT, "the batch has no tokens");
  if (batch->count > (size_t)(size - c->used_tokens))
    return c->used_tokens ? sq_fail(SQUALL_CONTEXT_FULL, "%zu more tokens do not fit a context of %d that holds %d",
                                    batch->count, size, c->used_tokens)
                          : sq_fail(SQUALL_CONTEXT_FULL, "the prompt of %zu tokens is longer than the context of %d",
                                    batch->count, size);
  for (size_t i = 0; i < batch->count; i++) {
    if (batch->tokens[i] < 0 || batch->tokens[i] >= vocabulary)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the token %d is outside the vocabulary of %d", batch->tokens[i],
                     vocabulary);
    if (!sequence_at(batch, i) || sequence_at(batch, i)->context != c)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "token %zu of the batch has no sequence of this context", i);
  }
  return NULL;
}

static squall_status *reserve_results(squall_context *c, const squall_batch *batch) {
  size_t count = 0;
  for (size_t i = 0; i < batch->count; i++) count += is_output(batch, i);
  if (count <= c->best_capacity) return NULL;
  squall_token *best = realloc(c->best, count * sizeof *best);
  if (!best) return sq_out_of_memory();
  c->best = best;
  c->best_capacity = count;
  return NULL;
}

static squall_status *save_rows(squall_context *c, const squall_value *result, float **earlier) {
  const size_t bytes = sq_buffer_bytes(result->buffer, 1);
  if (!*earlier && !(*earlier = calloc(c->best_capacity, bytes))) return sq_out_of_memory();
  return squall_plan_read(c->plan, result, 0, (char *)*earlier + c->first_on_device * bytes,
                          (c->output_count - c->first_on_device) * bytes);
}

// Brings the device's results to the host, before another step overwrites them.
static squall_status *save_results(squall_context *c) {
  if (c->first_on_device == c->output_count) return NULL;
  SQ_TRY(save_rows(c, c->model.logits, &c->earlier_logits));
  if (c->candidates) SQ_TRY(save_rows(c, c->candidates, &c->earlier_candidates));
  c->first_on_device = c->output_count;
  return NULL;
}

static squall_status *write_inputs(squall_context *c, size_t tokens, size_t outputs) {
  const squall_planner *model = &c->model;
  for (size_t pool = 0; pool < c->pool_count; pool++)
    for (size_t i = 0; i < tokens; i++) SQ_TRY(sq_pool_upload(&c->pools[pool], c->places[2 * i], c->plan));
  for (const sq_token_table *table = model->token_tables; table; table = table->next) {
    SQ_TRY(sq_token_table_read(table, c->tokens, tokens, c->token_rows));
    SQ_TRY(squall_plan_write(c->plan, table->input, 0, c->token_rows,
                             sq_buffer_bytes(table->input->buffer, (int64_t)tokens)));
  }
  SQ_TRY(squall_plan_set_rows(c->plan, model->tokens, (int64_t)tokens));
  SQ_TRY(squall_plan_set_rows(c->plan, model->outputs, (int64_t)outputs));
  SQ_TRY(squall_plan_write(c->plan, model->step.tokens, 0, c->tokens, tokens * sizeof(int32_t)));
  SQ_TRY(squall_plan_write(c->plan, model->step.positions, 0, c->positions, tokens * sizeof(int32_t)));
  SQ_TRY(squall_plan_write(c->plan, model->step.places, 0, c->places, 2 * tokens * sizeof(int32_t)));
  return squall_plan_write(c->plan, model->step.outputs, 0, c->outputs, outputs * sizeof(int32_t));
}

static squall_status *run_step(squall_context *c) {
  size_t outputs = c->step_outputs;
  if (outputs) SQ_TRY(save_results(c));
  SQ_TRY(write_inputs(c, c->step_tokens, outputs));
  c->step_tokens = c->step_outputs = 0;
  SQ_TRY(sq_plan_submit(c->plan));
  if (!outputs) return squall_plan_wait(c->plan);

  SQ_TRY(squall_plan_read(c->plan, c->model.best, 0, c->best + c->output_count, outputs * sizeof *c->best));
  for (; outputs > 0; outputs--)
    if (c->best[c->output_count++] < 0)
      return sq_fail(SQUALL_DEVICE_ERROR, "the logits are not finite: the weights are damaged, or the device "
                                          "miscomputed them; `squall diff` names the first task that goes wrong");
  return NULL;
}

// Adds a sequence's first uncomputed token to the step, and runs the step if that fills it.
static squall_status *add_to_step(squall_context *c, squall_sequence *sequence, bool output) {
  const size_t row = c->step_tokens++;
  const int32_t index = sq_sequence_take_place(sequence);
  c->tokens[row] = sequence->tokens[index];
  c->positions[row] = sequence->positions[index];
  c->places[2 * row] = sq_sequence_number(sequence);
  c->places[2 * row + 1] = index;
  if (output) c->outputs[c->step_outputs++] = (int32_t)row;
  const bool full =
      c->step_tokens == (size_t)c->model.tokens->capacity || c->step_outputs == (size_t)c->model.outputs->capacity;
  return full ? run_step(c) : NULL;
}

static squall_status *run_steps(squall_context *c, const squall_batch *batch) {
  c->step_tokens = c->step_outputs = 0;
  for (size_t i = 0; i < batch->count; i++) {
    squall_sequence *sequence = sequence_at(batch, i);
    while (sequence->now.cached < sequence->now.length) SQ_TRY(add_to_step(c, sequence, false));
    const int32_t position = batch->positions ? batch->positions[i] : sequence->now.length;
    SQ_TRY(sq_check_position(&c->model, position));
    sq_sequence_append(sequence, batch->tokens[i], position);
    SQ_TRY(add_to_step(c, sequence, is_output(batch, i)));
  }
  return c->step_tokens ? run_step(c) : NULL;
}

static void forget_results(squall_context *c) {
  free(c->earlier_logits);
  free(c->earlier_candidates);
  c->earlier_logits = c->earlier_candidates = NULL;
  c->output_count = c->first_on_device = 0;
}

squall_status *squall_context_run(squall_context *context, const squall_batch *batch) {
  squall_batch ours;
  SQ_STRUCT_READ(&ours, batch);
  SQ_TRY(check_batch(context, &ours));
  SQ_TRY(reserve_results(context, &ours));
  forget_results(context);
  for (size_t i = 0; i < ours.count; i++) sequence_at(&ours, i)->before_batch = sequence_at(&ours, i)->now;

  squall_status *status = run_steps(context, &ours);
  if (!status) return NULL;
  forget_results(context);
  for (size_t i = 0; i < ours.count; i++) sq_sequence_cut(sequence_at(&ours, i), sequence_at(&ours, i)->before_batch);
  return status;
}

static squall_status *check_output(const squall_context *c, size_t output) {
  if (output < c->output_count) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no output %zu: the last batch has %zu", output, c->output_count);
}

squall_status *squall_context_best_token(squall_context *context, size_t output, squall_token *token) {
  SQ_TRY(check_output(context, output));
  *token = context->best[output];
  return NULL;
}

static squall_status *read_row(squall_context *c, const squall_value *result, const float *earlier, size_t output,
                               float *row) {
  SQ_TRY(check_output(c, output));
  const size_t bytes = sq_buffer_bytes(result->buffer, 1);
  if (output >= c->first_on_device)
    return squall_plan_read(c->plan, result, (output - c->first_on_device) * bytes, row, bytes);
  memcpy(row, (const char *)earlier + output * bytes, bytes);
  return NULL;
}

squall_status *squall_context_logits(squall_context *context, size_t output, float *logits) {
  return read_row(context, context->model.logits, context->earlier_logits, output, logits);
}

squall_status *squall_context_candidates(squall_context *context, size_t output, size_t count, squall_token *tokens,
                                         float *logits) {
  const size_t kept = sq_candidate_count(context);
  if (count == 0 || count > kept)
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the context keeps %zu candidates, and cannot give %zu", kept, count);
  float row[2 * SQ_MAX_TOP_K];
  SQ_TRY(read_row(context, context->candidates, context->earlier_candidates, output, row));
  for (size_t i = 0; i < count; i++) logits[i] = row[i], tokens[i] = (squall_token)row[kept + i];
  return NULL;
}
