// Splitting a graph among members, each of which runs its own part. Transfers carry what one writes and another reads.
#ifndef SQ_TASKGRAPH_SPLIT_H
#define SQ_TASKGRAPH_SPLIT_H

#include "taskgraph/copy.h"

enum { SQ_MAX_MEMBERS = 64 };

// Bytes one way, in order. Each end may wait for the other, and neither fails.
typedef struct sq_channel {
  void (*send)(const struct sq_channel *channel, const void *data, size_t bytes);
  void (*receive)(const struct sq_channel *channel, void *data, size_t bytes);
  void *user;
  int32_t peer, lane;
} sq_channel;

// A task on the member `to`, or without one, a transfer.
typedef struct {
  const sq_task *task;
  const sq_buffer *buffer;
  int from, to;
} sq_move;

// Every part keeps to the order of the moves, so they cannot wait for each other for ever.
typedef struct {
  const squall_graph *graph;
  int members;
  sq_move *moves;
  size_t move_count;
  uint64_t *holders; // by buffer: a bit for each member that has it
  int *homes;        // by buffer: a member where it is current after a run
} sq_schedule;

// `owners` gives each task's member. All memory is the arena's.
squall_status *sq_schedule_graph(const squall_graph *graph, const uint8_t *owners, int members, sq_arena *arena,
                                 sq_schedule *schedule);

// A member's graph, with every extent of the whole. `channels` is [from][to].
// The caller frees `part->graph`, even after a failure.
squall_status *sq_schedule_part(const sq_schedule *schedule, int member, const sq_channel *channels, sq_copy *part);

#endif
