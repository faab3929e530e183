// Following orders. After a failure a station still goes through every run, since the others wait for its transfers.
#include "runtime/split/station.h"

#include "runtime/plan.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  sq_station *station;
  squall_plan *next, *last; // that the rows call for, and that ran
  squall_status *failure;
  void *answer;
  size_t answer_room;
} shift;

static squall_status *read_answer(shift *s, const sq_command *c) {
  if (!c->bytes) return squall_plan_wait(s->last);
  if (c->bytes > s->answer_room) {
    free(s->answer);
    s->answer_room = (s->answer = malloc(c->bytes)) ? c->bytes : 0;
    if (!s->answer) return sq_out_of_memory();
  }
  return squall_plan_read(s->last, s->station->part.values[c->index], c->offset, s->answer, c->bytes);
}

static squall_status *act(shift *s, squall_plan *plan, const sq_command *c, const void *data) {
  const sq_copy *part = &s->station->part;
  switch (c->action) {
  case SQ_SET_ROWS: return squall_plan_set_rows(plan, part->extents[c->index], (int64_t)c->offset);
  case SQ_WRITE: return squall_plan_write(plan, part->values[c->index], c->offset, data, c->bytes);
  case SQ_COMPILE: return squall_plan_compile(plan);
  case SQ_RUN: return sq_plan_submit(plan);
  default: return read_answer(s, c);
  }
}

// A split plan's own stations take the turns of its devices.
static void act_in_turn(shift *s, squall_plan *plan, const sq_command *c, const void *data) {
  if (!plan->split) pthread_mutex_lock(&plan->device->turn);
  s->failure = sq_first_failure(s->failure, act(s, plan, c, data));
  if (!plan->split) pthread_mutex_unlock(&plan->device->turn);
}

// Two plans share channels and state, so one ends its work before the other is touched.
static void follow(shift *s, const sq_command *c, const void *data) {
  static const sq_command wait = {SQ_REPORT};
  const sq_station *station = s->station;
  if (c->action == SQ_SET_ROWS && c->index == 0 && station->streaming)
    s->next = (int64_t)c->offset >= station->streams_from ? station->streaming : station->plan;
  const bool to_state = c->action == SQ_WRITE && station->part.values[c->index]->buffer->role == SQUALL_STATE;
  squall_plan *plan = c->action == SQ_REPORT || to_state ? s->last : s->next;
  if (c->action == SQ_SET_ROWS || (c->action == SQ_WRITE && !to_state)) {
    if (station->streaming) act_in_turn(s, station->streaming, c, data);
    plan = station->plan;
  } else if (plan != s->last) {
    act_in_turn(s, s->last, &wait, NULL);
  }
  act_in_turn(s, plan, c, data);
  if (c->action == SQ_RUN) s->last = plan;
  if (c->action != SQ_REPORT) return;
  sq_send_reply(&station->replies, s->failure, s->answer, c->bytes);
  s->failure = NULL;
}

squall_status *sq_station_prepare(sq_station *station) {
  return (station->order = malloc(SQ_ORDER_ROOM)) ? NULL : sq_out_of_memory();
}

void sq_station_serve(sq_station *station) {
  const squall_graph *graph = station->part.graph;
  const bool starts_long = station->streaming && graph->extents[0]->capacity >= station->streams_from;
  shift s = {station, starts_long ? station->streaming : station->plan, station->plan};
  for (sq_command c = {SQ_RUN}; c.action != SQ_STOP;) {
    uint64_t bytes;
    station->orders.receive(&station->orders, &bytes, sizeof bytes);
    station->orders.receive(&station->orders, station->order, bytes);
    for (size_t at = 0; at < bytes; at += sizeof c + (c.action == SQ_WRITE ? c.bytes : 0)) {
      memcpy(&c, station->order + at, sizeof c);
      if (c.action != SQ_STOP) follow(&s, &c, station->order + at + sizeof c);
    }
  }
  squall_status_free(s.failure);
  free(s.answer);
}

void sq_station_free(sq_station *station) {
  squall_plan_free(station->streaming);
  squall_plan_free(station->plan);
  squall_graph_free(station->part.graph);
  sq_channel_free(&station->orders);
  sq_channel_free(&station->replies);
  free(station->order);
  *station = (sq_station){0};
}
