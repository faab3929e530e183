// Running a batch: checking it whole, cutting it into steps, and keeping its results.
#include "base/api.h"
#include "base/numbers.h"
#include "engine/axes.h"
#include "engine/source.h"
#include "engine/token_tables.h"
#include "engine/variant.h"
#include "runtime/plan.h"

#include <stdlib.h>
#include <string.h>

// Tokens to compute again that make a step of their own, so that a snapshot can follow them.
enum { LONG_ARREARS = 32 };

static squall_sequence *sequence_at(const squall_batch *batch, size_t i) {
  return batch->sequences ? batch->sequences[i] : batch->sequence;
}

static bool is_output(const squall_batch *batch, size_t i) {
  return batch->outputs ? batch->outputs[i] : i + 1 == batch->count;
}

static squall_token token_at(const squall_batch *batch, size_t i) { return batch->tokens ? batch->tokens[i] : -1; }

// Whether the batch's token is the first of its sequence there.
static bool leads(const squall_batch *batch, size_t i) { return sequence_at(batch, i)->first_in_batch == i; }

static squall_status *check_batch(const squall_context *c, const squall_batch *batch) {
  const int32_t vocabulary = squall_context_vocabulary_size(c);
  if (batch->count == 0 || (!batch->tokens && !batch->embeddings))
    return sq_fail(SQUALL_INVALID_ARGUMENT, "the batch has no tokens");
  if (batch->count > INT32_MAX)
    return sq_fail(SQUALL_CONTEXT_FULL, "a batch of %zu tokens fits no context", batch->count);
  if (batch->embeddings && !c->embeddings)
    return sq_fail(SQUALL_INVALID_ARGUMENT,
                   c->model.embedding_input
                       ? "the model takes no embeddings"
                       : "the batch has embeddings, but the context lacks the option embedding_input");
  for (size_t i = 0; i < batch->count; i++) {
    const squall_token token = token_at(batch, i);
    if (token < (batch->embeddings ? -1 : 0) || token >= vocabulary)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "the token %d is outside the vocabulary of %d", token, vocabulary);
    if (!sequence_at(batch, i) || sequence_at(batch, i)->context != c)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "token %zu of the batch has no sequence of this context", i);
  }
  return sq_check_axes(c, batch);
}

static squall_status *reserve(squall_context *c, size_t count) {
  if (count <= c->batch_capacity) return NULL;
  squall_token *best = realloc(c->best, count * sizeof *best);
  if (best) c->best = best;
  size_t *lists = best ? realloc(c->result_of_output, 3 * count * sizeof *lists) : NULL;
  if (!lists) return sq_out_of_memory();
  c->result_of_output = lists, c->next_in_batch = lists + count, c->output_of_token = lists + 2 * count;
  c->batch_capacity = count;
  return NULL;
}

// Chains each sequence's tokens, since they run together, and notes where the sequence stands.
static void group_by_sequence(squall_context *c, const squall_batch *batch) {
  for (size_t i = 0; i < batch->count; i++) sequence_at(batch, i)->growth = 0;
  for (size_t i = 0; i < batch->count; i++) {
    squall_sequence *s = sequence_at(batch, i);
    *(s->growth++ ? &c->next_in_batch[s->last_in_batch] : &s->first_in_batch) = i;
    s->last_in_batch = i;
    s->before_batch = s->now;
  }
}

static squall_status *no_room(const squall_context *c, size_t count, int32_t held) {
  const int32_t size = c->model.context_size;
  return held ? sq_fail(SQUALL_CONTEXT_FULL, "%zu more tokens do not fit a context of %d that holds %d", count, size,
                        held)
              : sq_fail(SQUALL_CONTEXT_FULL, "the prompt of %zu tokens is longer than the context of %d", count, size);
}

static squall_status *check_room(const squall_context *c, const squall_batch *batch) {
  int64_t pages = 0;
  for (size_t i = 0; i < batch->count; i++) {
    squall_sequence *s = sequence_at(batch, i);
    if (!leads(batch, i)) continue;
    if (s->growth > c->model.context_size - s->now.length) return no_room(c, (size_t)s->growth, s->now.length);
    SQ_TRY(sq_settle_variants(s, batch));
    SQ_TRY(sq_check_recomputable(s, s->now.cached, s->now.length));
    if (c->full_pool)
      pages += sq_pool_needs(c->full_pool, sq_sequence_number(s), s->now.cached, s->now.length + s->growth);
  }
  if (!c->full_pool || pages <= c->full_pool->free_count) return NULL;
  return no_room(c, batch->count, (c->full_pool->group->pages.count - c->full_pool->free_count) * SQUALL_PAGE_TOKENS);
}

static squall_status *append_tokens(squall_context *c, const squall_batch *batch) {
  c->output_total = 0;
  for (size_t i = 0; i < batch->count; i++) {
    squall_sequence *s = sequence_at(batch, i);
    const int32_t last = s->now.length ? s->positions[s->now.length - 1] : -1;
    const int32_t position = batch->positions ? batch->positions[i] : last + (last < INT32_MAX);
    SQ_TRY(sq_check_position(&c->model, position));
    sq_sequence_append(s, token_at(batch, i), position);
    if (i == s->last_in_batch) sq_assign_variants(s);
    c->output_of_token[i] = c->output_total;
    c->output_total += is_output(batch, i);
  }
  return NULL;
}

static squall_status *save_rows(squall_context *c, const squall_value *result, float **earlier) {
  const size_t bytes = sq_buffer_bytes(result->buffer, 1);
  if (!*earlier && !(*earlier = calloc(c->output_total, bytes))) return sq_out_of_memory();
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
  if (c->embeddings) {
    SQ_TRY(squall_plan_write(c->plan, model->embeddings, 0, c->embeddings,
                             sq_buffer_bytes(model->embeddings->buffer, (int64_t)tokens)));
    SQ_TRY(squall_plan_write(c->plan, model->table_shares, 0, c->table_shares, tokens * sizeof(float)));
    SQ_TRY(sq_write_axes(c, tokens));
  }
  SQ_TRY(sq_write_adapter_scales(c, tokens));
  SQ_TRY(squall_plan_set_rows(c->plan, model->tokens, (int64_t)tokens));
  SQ_TRY(squall_plan_set_rows(c->plan, model->outputs, (int64_t)outputs));
  SQ_TRY(sq_write_source(c, tokens));
  SQ_TRY(squall_plan_write(c->plan, model->step.tokens, 0, c->tokens, tokens * sizeof(int32_t)));
  SQ_TRY(squall_plan_write(c->plan, model->step.positions, 0, c->positions, tokens * sizeof(int32_t)));
  SQ_TRY(squall_plan_write(c->plan, model->step.places, 0, c->places, 2 * tokens * sizeof(int32_t)));
  if (model->step.lengths)
    SQ_TRY(squall_plan_write(c->plan, model->step.lengths, 0, c->lengths, tokens * sizeof(int32_t)));
  return squall_plan_write(c->plan, model->step.outputs, 0, c->outputs, outputs * sizeof(int32_t));
}

static squall_status *run_step(squall_context *c) {
  size_t outputs = c->step_outputs;
  if (outputs) SQ_TRY(save_results(c));
  SQ_TRY(write_inputs(c, c->step_tokens, outputs));
  c->step_tokens = c->step_outputs = 0;
  SQ_TRY(sq_plan_submit(c->plan));
  if (!outputs) return c->plan->split ? NULL : squall_plan_wait(c->plan); // the parts of a split work on several steps

  SQ_TRY(squall_plan_read(c->plan, c->model.best, 0, c->best + c->output_count, outputs * sizeof *c->best));
  for (; outputs > 0; outputs--)
    if (c->best[c->output_count++] < 0)
      return sq_fail(SQUALL_DEVICE_ERROR, "the logits are not finite: the weights are damaged, or the device "
                                          "miscomputed them; `squall diff` names the first task that goes wrong");
  return NULL;
}

static void set_embedding(squall_context *c, size_t row, const float *embedding) {
  const size_t columns = (size_t)c->model.embeddings->columns;
  c->table_shares[row] = embedding ? 0 : 1;
  if (embedding)
    memcpy(c->embeddings + row * columns, embedding, columns * sizeof *embedding);
  else
    memset(c->embeddings + row * columns, 0, columns * sizeof *embedding);
}

// Adds a sequence's first uncomputed token to the step, and runs the step if that fills it.
static squall_status *add_to_step(squall_context *c, squall_sequence *sequence, const float *embedding, bool output) {
  const size_t row = c->step_tokens++;
  const int32_t index = sequence->now.cached;
  SQ_TRY(sq_sequence_take_place(sequence));
  c->tokens[row] = embedding ? 0 : sequence->tokens[index];
  c->positions[row] = sequence->positions[index];
  c->places[2 * row] = sq_sequence_number(sequence);
  c->places[2 * row + 1] = index;
  if (c->embeddings) set_embedding(c, row, embedding);
  if (c->model.encoded) sq_add_decoder_row(sequence, row, index);
  if (output) c->outputs[c->step_outputs++] = (int32_t)row;
  const bool full =
      c->step_tokens == (size_t)c->model.tokens->capacity || c->step_outputs == (size_t)c->model.outputs->capacity;
  return full && !c->model.step.lengths ? run_step(c) : NULL;
}

// Computes again what the sequence had let go. Recurrent state gets a snapshot before a prompt or a draft, since those
// are what callers go back to.
static squall_status *catch_up(squall_context *c, squall_sequence *s) {
  const int32_t length = s->before_batch.length;
  const bool snapshots = c->model.recurrent_count && s->growth > 1, far_behind = length - s->now.cached > LONG_ARREARS;
  SQ_TRY(sq_recurrence_upload(s));
  if (snapshots && !far_behind) SQ_TRY(sq_recurrence_snapshot(s));
  while (s->now.cached < length) SQ_TRY(add_to_step(c, s, NULL, false));
  if (!snapshots || !far_behind) return NULL;
  if (c->step_tokens) SQ_TRY(run_step(c));
  return sq_recurrence_snapshot(s);
}

// The source goes into the same step as the decoder's first token.
static squall_status *encode_source(squall_context *c, squall_sequence *s, int32_t start) {
  const sq_source *source = c->model.encoded;
  if (!source || s->now.cached || start == s->now.length) return NULL;
  if ((int64_t)source->rows + start >= source->extent->capacity) SQ_TRY(run_step(c));
  return sq_add_source(s, start);
}

static squall_status *run_sequence(squall_context *c, const squall_batch *batch, squall_sequence *s) {
  const int32_t start = sq_decoder_start(s);
  size_t first = s->first_in_batch;
  for (int32_t index = s->before_batch.length; c->model.encoded && index < start;
       index++, first = c->next_in_batch[first]) {
    if (is_output(batch, first))
      return sq_fail(SQUALL_INVALID_ARGUMENT,
                     "an encoder-decoder has no logits before the token %d, which ends its input",
                     c->model.encoded->end);
    if (first == s->last_in_batch) return NULL;
  }
  SQ_TRY(encode_source(c, s, start));
  SQ_TRY(catch_up(c, s));
  const size_t columns = (size_t)squall_columns(c->model.embeddings);
  for (size_t i = first;; i = c->next_in_batch[i]) {
    if (is_output(batch, i)) c->result_of_output[c->output_of_token[i]] = c->output_count + c->step_outputs;
    if (token_at(batch, i) < 0) sq_add_axes(c, batch, i);
    SQ_TRY(add_to_step(c, s, token_at(batch, i) < 0 ? batch->embeddings + i * columns : NULL, is_output(batch, i)));
    if (i == s->last_in_batch) return NULL;
  }
}

// Where tokens see both ways, a sequence is a step by itself, which repeats until it has given all its outputs.
static squall_status *run_whole(squall_context *c, const squall_batch *batch, squall_sequence *s) {
  const int32_t length = s->now.length;
  if (length > c->model.tokens->capacity)
    return sq_fail(SQUALL_CONTEXT_FULL,
                   "the model takes a sequence in one step, and %d tokens are more than the device's %d", length,
                   (int)c->model.tokens->capacity);
  SQ_TRY(run_sequence(c, batch, s));
  for (int32_t i = 0; i < length; i++) c->lengths[i] = length;
  for (size_t left = c->step_outputs, taken; left; left -= taken) {
    c->step_tokens = (size_t)length;
    c->step_outputs = taken = (size_t)sq_min(left, c->model.outputs->capacity);
    SQ_TRY(run_step(c));
    memmove(c->outputs, c->outputs + taken, (left - taken) * sizeof *c->outputs);
  }
  c->step_tokens = 0;
  sq_sequence_cut(s, (sq_progress){length, 0});
  return NULL;
}

static squall_status *run_steps(squall_context *c, const squall_batch *batch) {
  SQ_TRY(append_tokens(c, batch));
  c->step_tokens = c->step_outputs = 0;
  if (c->model.encoded) c->model.encoded->rows = 0;
  for (size_t i = 0; i < batch->count; i++)
    if (leads(batch, i)) SQ_TRY((c->model.step.lengths ? run_whole : run_sequence)(c, batch, sequence_at(batch, i)));
  if (c->step_tokens) SQ_TRY(run_step(c));
  return squall_plan_wait(c->plan);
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
  SQ_TRY(reserve(context, ours.count));
  group_by_sequence(context, &ours);
  SQ_TRY(check_room(context, &ours));
  forget_results(context);

  squall_status *status = run_steps(context, &ours);
  if (!status) return NULL;
  forget_results(context);
  for (size_t i = 0; i < ours.count; i++)
    if (leads(&ours, i)) sq_sequence_cut(sequence_at(&ours, i), sequence_at(&ours, i)->before_batch);
  return status;
}

static squall_status *check_output(const squall_context *c, size_t output) {
  if (output < c->output_count) return NULL;
  return sq_fail(SQUALL_INVALID_ARGUMENT, "there is no output %zu: the last batch has %zu", output, c->output_count);
}

squall_status *squall_context_best_token(squall_context *context, size_t output, squall_token *token) {
  SQ_TRY(check_output(context, output));
  *token = context->best[context->result_of_output[output]];
  return NULL;
}

static squall_status *read_row(squall_context *c, const squall_value *result, const float *earlier, size_t output,
                               float *row) {
  SQ_TRY(check_output(c, output));
  const size_t bytes = sq_buffer_bytes(result->buffer, 1);
  const size_t index = c->result_of_output[output];
  if (index >= c->first_on_device)
    return squall_plan_read(c->plan, result, (index - c->first_on_device) * bytes, row, bytes);
  memcpy(row, (const char *)earlier + index * bytes, bytes);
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
