// A member's run of tasks is a segment. What it wrote leaves at the segment's end, so tasks fuse as in the whole graph.
#include "taskgraph/split.h"

#include "base/numbers.h"
#include "taskgraph/layers.h"

#include <squall/kernel.h>

#include <stdlib.h>

typedef struct {
  sq_move move;
  size_t after, serial; // a transfer follows the move `after`; transfers that follow the same one keep their order
} departure;

typedef struct {
  sq_schedule *s;
  sq_arena *arena;
  sq_move *runs; // the tasks, with the mirrored stores
  size_t run_count;
  departure *departures;
  size_t departure_count;
  uint64_t *current;  // by buffer: the members that have its last write; 0 before the first
  size_t *written_in; // by buffer: the last move of that write's segment
} scheduler;

static uint64_t bit(int member) { return (uint64_t)1 << member; }

static bool append(sq_arena *arena, sq_move **moves, size_t *count, sq_move move) {
  if (!(*moves = sq_arena_grow(arena, *moves, *count, sizeof move))) return false;
  (*moves)[(*count)++] = move;
  return true;
}

// A member that attends to a cache which others fill keeps a mirror of it, and repeats their stores.
static bool list_runs(scheduler *r, const uint8_t *owners) {
  const squall_graph *g = r->s->graph;
  uint64_t *mirrors = SQ_NEW(r->arena, uint64_t, g->buffer_count);
  bool ok = mirrors != NULL;
  for (size_t i = 0; ok && i < g->task_count; i++)
    if (g->tasks[i].kind == SQ_ATTENTION &&
        (i == 0 || g->tasks[i - 1].kind != SQ_STORE || g->tasks[i - 1].output->buffer != g->tasks[i].inputs[1]->buffer))
      mirrors[g->tasks[i].inputs[1]->buffer->index] |= bit(owners[i]);

  for (size_t first = 0, end = 0; ok && first < g->task_count; first = end) {
    for (; ok && end < g->task_count && owners[end] == owners[first]; end++)
      ok = append(r->arena, &r->runs, &r->run_count, (sq_move){&g->tasks[end], .to = owners[end]});
    for (int member = 0; member < r->s->members; member++)
      for (const sq_task *task = g->tasks + first; ok && member != owners[first] && task < g->tasks + end; task++)
        if (task->kind == SQ_STORE && mirrors[task->output->buffer->index] & bit(member))
          ok = append(r->arena, &r->runs, &r->run_count, (sq_move){task, .to = member});
  }
  return ok;
}

static bool bring(scheduler *r, const sq_buffer *buffer, int member) {
  uint64_t *current = &r->current[buffer->index];
  r->s->holders[buffer->index] |= bit(member);
  if (!*current || *current & bit(member)) return true;
  *current |= bit(member);
  if (!(r->departures = sq_arena_grow(r->arena, r->departures, r->departure_count, sizeof *r->departures)))
    return false;
  r->departures[r->departure_count] =
      (departure){{NULL, buffer, r->s->homes[buffer->index], member}, r->written_in[buffer->index], r->departure_count};
  r->departure_count++;
  return true;
}

static void note_write(scheduler *r, const sq_buffer *buffer, int member, size_t segment_end) {
  r->s->holders[buffer->index] |= bit(member);
  r->s->homes[buffer->index] = member;
  r->written_in[buffer->index] = segment_end;
  if (!sq_buffer_is_cache(buffer)) r->current[buffer->index] = bit(member);
}

// A user's kernel may write only some of a buffer, so it gets the rest first.
static bool follow(scheduler *r, const sq_move *run, size_t segment_end) {
  const sq_task *task = run->task;
  for (size_t i = 0; i < task->input_count; i++)
    if (task->inputs[i] && !bring(r, task->inputs[i]->buffer, run->to)) return false;
  if (task->kind != SQ_TRANSFER || !task->transfer.sends) note_write(r, task->output->buffer, run->to, segment_end);
  if (sq_is_recurrent(task) && task->inputs[SQ_STATE])
    note_write(r, task->inputs[SQ_STATE]->buffer, run->to, segment_end);
  for (size_t i = 0; task->kind == SQ_USER_KERNEL && i < task->input_count; i++)
    if (task->inputs[i] && sq_argument_is_written(&task->kernel->arguments[i]))
      note_write(r, task->inputs[i]->buffer, run->to, segment_end);
  return true;
}

// The next run finds state current wherever it is held. State that no task uses is the first task's member's.
static bool settle(scheduler *r, const sq_buffer *buffer) {
  uint64_t *holders = &r->s->holders[buffer->index];
  if (buffer->role != SQUALL_STATE) return true;
  if (!*holders) *holders = bit(r->run_count ? r->runs[0].to : 0);
  if (!(*holders & bit(r->s->homes[buffer->index]))) r->s->homes[buffer->index] = __builtin_ctzll(*holders);
  for (int member = 0; member < r->s->members; member++)
    if (*holders & bit(member) && !bring(r, buffer, member)) return false;
  return true;
}

static int by_departure(const void *left, const void *right) {
  const departure *a = left, *b = right;
  if (a->after != b->after) return a->after < b->after ? -1 : 1;
  return a->serial < b->serial ? -1 : 1;
}

static bool schedule_moves(scheduler *r) {
  sq_schedule *s = r->s;
  bool ok = true;
  for (size_t i = 0, last = 0; ok && i < r->run_count; i++) {
    for (last = (size_t)sq_max(last, i); last + 1 < r->run_count && r->runs[last + 1].to == r->runs[i].to;) last++;
    ok = follow(r, &r->runs[i], last);
  }
  for (size_t i = 0; ok && i < s->graph->buffer_count; i++) ok = settle(r, s->graph->buffers[i]);
  if (ok && r->departure_count) qsort(r->departures, r->departure_count, sizeof *r->departures, by_departure);
  for (size_t i = 0, next = 0; ok && i < r->run_count; i++) {
    ok = append(r->arena, &s->moves, &s->move_count, r->runs[i]);
    for (; ok && next < r->departure_count && r->departures[next].after == i; next++)
      ok = append(r->arena, &s->moves, &s->move_count, r->departures[next].move);
  }
  return ok;
}

squall_status *sq_schedule_graph(const squall_graph *graph, const uint8_t *owners, int members, sq_arena *arena,
                                 sq_schedule *schedule) {
  const size_t count = graph->buffer_count;
  *schedule =
      (sq_schedule){graph, members, .holders = SQ_NEW(arena, uint64_t, count), .homes = SQ_NEW(arena, int, count)};
  scheduler r = {schedule, arena, .current = SQ_NEW(arena, uint64_t, count),
                 .written_in = SQ_NEW(arena, size_t, count)};
  const bool ok =
      schedule->holders && schedule->homes && r.current && r.written_in && list_runs(&r, owners) && schedule_moves(&r);
  return ok ? NULL : sq_out_of_memory();
}

static squall_status *add_transfer(const sq_schedule *s, const sq_move *move, int member, const sq_channel *channels,
                                   const sq_copy *part) {
  squall_graph *g = part->graph;
  squall_value *value = part->values[move->buffer->index];
  sq_task task = {sq_arena_format(&g->arena, "transfer_%d_%td", g->depth, move - s->moves), SQ_TRANSFER, &value, value,
                  1};
  if (!task.name) return sq_out_of_memory();
  task.transfer.channel = &channels[move->from * s->members + move->to];
  task.transfer.sends = move->from == member;
  sq_graph_add_task(g, task);
  return squall_graph_check(g);
}

squall_status *sq_schedule_part(const sq_schedule *schedule, int member, const sq_channel *channels, sq_copy *part) {
  const squall_graph *whole = schedule->graph;
  SQ_TRY(sq_copy_begin(whole, part));
  part->graph->has_layers = sq_has_layers(whole);
  part->graph->depth = whole->depth + 1;
  for (size_t i = 0; i < whole->extent_count; i++) sq_copy_extent(part, whole->extents[i]);
  for (size_t i = 0; i < whole->buffer_count; i++)
    if (schedule->holders[i] & bit(member)) SQ_TRY(sq_copy_buffer(part, whole->buffers[i], whole->buffers[i]->role));
  for (const sq_move *move = schedule->moves; move < schedule->moves + schedule->move_count; move++) {
    if (move->task && move->to == member) SQ_TRY(sq_copy_task(part, *move->task));
    if (!move->task && (move->from == member || move->to == member))
      SQ_TRY(add_transfer(schedule, move, member, channels, part));
  }
  return squall_graph_check(part->graph);
}
