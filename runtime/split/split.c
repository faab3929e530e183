// Commands gather into one order for each member, which leaves with a run or a report.
#include "runtime/split/split.h"

#include "base/numbers.h"
#include "runtime/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FOR_SERVING(m, split)                                                                                          \
  for (sq_member *m = (split)->members; m < (split)->members + (split)->schedule.members; m++)                         \
    if (m->serving)

static squall_status *open_channels(sq_split *s, const squall_link *link) {
  const int count = s->schedule.members, own = link ? sq_member_of_rank(link, link->rank) : 0;
  for (const sq_move *move = s->schedule.moves; move < s->schedule.moves + s->schedule.move_count; move++) {
    sq_channel *channel = &s->channels[move->from * count + move->to];
    if (move->task || channel->send) continue;
    if (link)
      *channel = sq_link_channel(link, ((move->from == own ? move->to : move->from) + 1) % count, SQ_DATA_LANE);
    else
      SQ_TRY(sq_pipe_open(channel));
  }
  for (int i = 0; i < count; i++)
    if (!(s->members[i].order = malloc(SQ_ORDER_ROOM))) return sq_out_of_memory();
  return NULL;
}

squall_status *sq_split_create(const squall_graph *graph, const uint8_t *owners, int members, const squall_link *link,
                               sq_split **split) {
  sq_arena arena = {0};
  sq_split *s = *split = SQ_NEW(&arena, sq_split, 1);
  if (!s) return sq_out_of_memory();
  s->arena = arena;
  s->buffer_count = graph->buffer_count;
  s->channels = SQ_NEW(&s->arena, sq_channel, (size_t)members * (size_t)members);
  s->members = SQ_NEW(&s->arena, sq_member, (size_t)members);
  s->rows = sq_full_capacities(graph, &s->arena);
  s->bound = SQ_NEW(&s->arena, const void *, graph->buffer_count);
  if (!s->channels || !s->members || !s->rows || !s->bound) return sq_out_of_memory();
  SQ_TRY(sq_schedule_graph(graph, owners, members, &s->arena, &s->schedule));
  return open_channels(s, link);
}

squall_status *sq_split_part(sq_split *split, int member, sq_station **station) {
  *station = &split->members[member].station;
  SQ_TRY(sq_station_prepare(*station));
  return sq_schedule_part(&split->schedule, member, split->channels, &(*station)->part);
}

static void *serve(void *station) {
  sq_station_serve(station);
  return NULL;
}

squall_status *sq_split_serve(sq_split *split, int member) {
  sq_member *m = &split->members[member];
  SQ_TRY(sq_pipe_open(&m->station.orders));
  SQ_TRY(sq_pipe_open(&m->station.replies));
  errno = pthread_create(&m->thread, NULL, serve, &m->station);
  m->serving = m->has_thread = errno == 0;
  return m->serving ? NULL : sq_fail_errno("cannot start a thread");
}

static void post(sq_member *m) {
  const sq_channel *orders = &m->station.orders;
  orders->send(orders, &m->order_bytes, sizeof m->order_bytes);
  orders->send(orders, m->order, m->order_bytes);
  m->order_bytes = 0;
}

static void command(sq_member *m, sq_command c, const void *data) {
  const size_t bytes = data ? c.bytes : 0;
  if (m->order_bytes + sizeof c + bytes > SQ_ORDER_ROOM) post(m);
  memcpy(m->order + m->order_bytes, &c, sizeof c);
  if (data) memcpy(m->order + m->order_bytes + sizeof c, data, bytes);
  m->order_bytes += sizeof c + bytes;
  m->owes_report = c.action != SQ_REPORT;
  if (c.action >= SQ_RUN) post(m);
}

void sq_split_free(sq_split *split) {
  if (!split) return;
  const int count = split->schedule.members;
  FOR_SERVING(m, split) command(m, (sq_command){SQ_STOP}, NULL);
  FOR_SERVING(m, split) if (m->has_thread) pthread_join(m->thread, NULL);
  for (int i = 0; i < count; i++) {
    sq_station_free(&split->members[i].station);
    free(split->members[i].order);
  }
  for (int i = 0; i < count * count; i++) sq_channel_free(&split->channels[i]);
  sq_arena_free(&split->arena);
}

squall_status *sq_split_set_rows(sq_split *split, const squall_extent *extent, int64_t rows) {
  split->rows[extent->index] = rows;
  FOR_SERVING(m, split) command(m, (sq_command){SQ_SET_ROWS, (uint32_t)extent->index, (uint64_t)rows}, NULL);
  return NULL;
}

squall_status *sq_split_compile(sq_split *split) {
  FOR_SERVING(m, split) command(m, (sq_command){SQ_COMPILE}, NULL);
  return sq_split_wait(split);
}

squall_status *sq_split_write(sq_split *split, const sq_buffer *buffer, size_t offset, const void *data, size_t bytes) {
  const size_t unit = sq_buffer_is_cache(buffer) ? sq_buffer_bytes(buffer, SQUALL_PAGE_TOKENS) : 1;
  const size_t most = (SQ_ORDER_ROOM - sizeof(sq_command)) / unit * unit;
  if (!most) return sq_fail(SQUALL_UNSUPPORTED, "%s: a page is too large to send to another device", buffer->name);
  FOR_SERVING(m, split) {
    if (!(split->schedule.holders[buffer->index] >> (m - split->members) & 1)) continue;
    for (size_t done = 0; done < bytes; done += most)
      command(m, (sq_command){SQ_WRITE, (uint32_t)buffer->index, offset + done, (size_t)sq_min(most, bytes - done)},
              (const uint8_t *)data + done);
  }
  return NULL;
}

squall_status *sq_split_bind(sq_split *split, const sq_buffer *input, const void *data) {
  split->bound[input->index] = data;
  split->has_bound_inputs = true;
  return NULL;
}

squall_status *sq_split_start(sq_split *split) {
  const squall_graph *graph = split->schedule.graph;
  for (size_t i = 0; split->has_bound_inputs && i < split->buffer_count; i++) {
    const sq_buffer *input = graph->buffers[i];
    if (split->bound[i])
      SQ_TRY(sq_split_write(split, input, 0, split->bound[i], sq_buffer_bytes(input, sq_capacity(input, split->rows))));
  }
  FOR_SERVING(m, split) command(m, (sq_command){SQ_RUN}, NULL);
  return NULL;
}

// Hears from every member that has had a command since its last report. The first failure is that of the earliest.
static squall_status *report(sq_split *split, sq_member *asked, sq_command question, void *answer) {
  uint64_t due = 0;
  FOR_SERVING(m, split) {
    if (m != asked && !m->owes_report) continue;
    command(m, m == asked ? question : (sq_command){SQ_REPORT}, NULL);
    due |= (uint64_t)1 << (m - split->members);
  }
  squall_status *failure = NULL;
  FOR_SERVING(m, split) {
    if (!(due >> (m - split->members) & 1)) continue;
    failure = sq_first_failure(failure, sq_receive_reply(&m->station.replies, answer, m == asked ? question.bytes : 0));
  }
  return failure;
}

squall_status *sq_split_read(sq_split *split, const sq_buffer *buffer, size_t offset, void *data, size_t bytes) {
  return report(split, &split->members[split->schedule.homes[buffer->index]],
                (sq_command){SQ_REPORT, (uint32_t)buffer->index, offset, bytes}, data);
}

squall_status *sq_split_wait(sq_split *split) { return report(split, NULL, (sq_command){SQ_REPORT}, NULL); }
