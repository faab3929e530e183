// Asking for recurrent state, and moving it between the device and snapshots.
#include "engine/context.h"

#include <stdlib.h>
#include <string.h>

squall_value *squall_planner_state(squall_planner *planner, const char *name, int64_t columns) {
  squall_graph *g = planner->graph;
  squall_value *state =
      squall_buffer(g, name, SQUALL_BUFFER(.role = SQUALL_STATE, .rows = planner->max_sequences, .columns = columns));
  if (!state) return NULL;
  squall_value **states =
      sq_arena_grow(&g->arena, planner->recurrents, planner->recurrent_count, sizeof(squall_value *));
  if (!states) return sq_graph_record(g, sq_out_of_memory());
  planner->recurrents = states;
  return states[planner->recurrent_count++] = state;
}

size_t sq_recurrent_bytes(const squall_planner *planner) {
  size_t bytes = 0;
  for (size_t i = 0; i < planner->recurrent_count; i++) bytes += sq_buffer_bytes(planner->recurrents[i]->buffer, 1);
  return bytes;
}

sq_snapshot *sq_snapshot_create(const squall_planner *planner) {
  sq_snapshot *snapshot = malloc(sizeof *snapshot + sq_recurrent_bytes(planner));
  if (snapshot) snapshot->holders = 0;
  return snapshot;
}

static void drop(sq_recurrence *r, size_t index) {
  if (--r->kept[index].snapshot->holders == 0) free(r->kept[index].snapshot);
  memmove(&r->kept[index], &r->kept[index + 1], (--r->count - index) * sizeof *r->kept);
}

static int32_t last_length(const sq_recurrence *r) { return r->count ? r->kept[r->count - 1].length : 0; }

// The oldest stays, since it is often the end of a system prompt, which many will share.
void sq_recurrence_adopt(squall_sequence *sequence, sq_snapshot *snapshot, int32_t length) {
  sq_recurrence *r = &sequence->recurrence;
  snapshot->holders++;
  while (r->count && last_length(r) >= length) drop(r, r->count - 1);
  if (r->count == SQ_SNAPSHOTS) drop(r, 1);
  r->kept[r->count].snapshot = snapshot;
  r->kept[r->count++].length = length;
  r->stale = true;
}

static squall_status *transfer(const squall_sequence *sequence, sq_snapshot *snapshot, bool to_device) {
  const squall_context *c = sequence->context;
  uint8_t *row = snapshot->bytes;
  for (size_t i = 0; i < c->model.recurrent_count; i++) {
    const squall_value *state = c->model.recurrents[i];
    const size_t bytes = sq_buffer_bytes(state->buffer, 1), offset = (size_t)sq_sequence_number(sequence) * bytes;
    SQ_TRY(to_device ? squall_plan_write(c->plan, state, offset, row, bytes)
                     : squall_plan_read(c->plan, state, offset, row, bytes));
    row += bytes;
  }
  return NULL;
}

squall_status *sq_recurrence_snapshot(squall_sequence *sequence) {
  const squall_planner *model = &sequence->context->model;
  if (!model->recurrent_count || last_length(&sequence->recurrence) == sequence->now.cached) return NULL;
  sq_snapshot *snapshot = sq_snapshot_create(model);
  squall_status *status = snapshot ? transfer(sequence, snapshot, false) : sq_out_of_memory();
  if (status) {
    free(snapshot);
    return status;
  }
  sq_recurrence_adopt(sequence, snapshot, sequence->now.cached);
  sequence->recurrence.stale = false;
  return NULL;
}

squall_status *sq_recurrence_upload(squall_sequence *sequence) {
  sq_recurrence *r = &sequence->recurrence;
  if (r->stale) SQ_TRY(transfer(sequence, r->kept[r->count - 1].snapshot, true));
  r->stale = false;
  return NULL;
}

int32_t sq_recurrence_known(const squall_sequence *sequence, int32_t length) {
  if (!sequence->context->model.recurrent_count || length == sequence->now.cached) return length;
  const sq_recurrence *r = &sequence->recurrence;
  for (size_t i = r->count; i-- > 0;)
    if (r->kept[i].length <= length) return r->kept[i].length;
  return 0;
}

void sq_recurrence_cut(squall_sequence *sequence, int32_t length) {
  sq_recurrence *r = &sequence->recurrence;
  if (length == sequence->now.cached) return;
  while (last_length(r) > length) drop(r, r->count - 1);
  r->stale = r->count > 0;
}

void sq_recurrence_share(squall_sequence *sequence, const squall_sequence *source, int32_t length) {
  const sq_recurrence *theirs = &source->recurrence;
  for (size_t i = 0; i < theirs->count && theirs->kept[i].length <= length; i++)
    sq_recurrence_adopt(sequence, theirs->kept[i].snapshot, theirs->kept[i].length);
}

void sq_recurrence_remove(squall_sequence *sequence, int32_t first, int32_t count) {
  sq_recurrence *r = &sequence->recurrence;
  for (size_t i = r->count; i-- > 0 && r->kept[i].length > first;) {
    if (r->kept[i].length <= first + count)
      drop(r, i);
    else
      r->kept[i].length -= count;
  }
}
