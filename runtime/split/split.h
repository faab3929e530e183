// A plan that spans members. Each has a station, and the plan's calls become orders, so runs overlap as in a pipeline.
#ifndef SQ_RUNTIME_SPLIT_SPLIT_H
#define SQ_RUNTIME_SPLIT_SPLIT_H

#include "runtime/split/station.h"

#include <pthread.h>

typedef struct {
  sq_station station; // of another rank: only its channels
  bool serving, has_thread;
  bool owes_report;
  pthread_t thread;
  uint8_t *order; // that is not yet sent
  uint64_t order_bytes;
} sq_member;

typedef struct sq_split {
  sq_schedule schedule;
  sq_channel *channels; // [from][to]
  sq_member *members;
  int64_t *rows;      // by extent
  const void **bound; // by buffer
  size_t buffer_count;
  bool has_bound_inputs;
  sq_arena arena; // holds this struct too
} sq_split;

// With a link, the members are ranks. Rank 0 comes last, so that the results are its own.
static inline int sq_member_of_rank(const squall_link *link, int rank) {
  return (rank + link->ranks - 1) % link->ranks;
}

// Schedules the graph, and opens the channels. Free the split even after a failure.
squall_status *sq_split_create(const squall_graph *graph, const uint8_t *owners, int members, const squall_link *link,
                               sq_split **split);
void sq_split_free(sq_split *split);
// Makes a member's part, for which the caller then loads a plan.
squall_status *sq_split_part(sq_split *split, int member, sq_station **station);
// Starts the thread of a member that has its plan. Members that are never started must have no tasks.
squall_status *sq_split_serve(sq_split *split, int member);

// As those of a plan, with checked arguments.
squall_status *sq_split_set_rows(sq_split *split, const squall_extent *extent, int64_t rows);
squall_status *sq_split_compile(sq_split *split);
squall_status *sq_split_write(sq_split *split, const sq_buffer *buffer, size_t offset, const void *data, size_t bytes);
squall_status *sq_split_bind(sq_split *split, const sq_buffer *input, const void *data);
squall_status *sq_split_read(sq_split *split, const sq_buffer *buffer, size_t offset, void *data, size_t bytes);
squall_status *sq_split_start(sq_split *split);
squall_status *sq_split_wait(sq_split *split);

#endif
