// A station runs one part of a split graph, on a thread or in a process of its own, by the orders that it is sent.
#ifndef SQ_RUNTIME_SPLIT_STATION_H
#define SQ_RUNTIME_SPLIT_STATION_H

#include "runtime/split/channel.h"

#include <squall/plan.h>

// An order is a uint64_t of its bytes, and then commands. A write's data follows it.
typedef struct {
  enum { SQ_SET_ROWS, SQ_WRITE, SQ_COMPILE, SQ_RUN, SQ_REPORT, SQ_STOP } action;
  uint32_t index;         // of an extent or a buffer of the whole graph
  uint64_t offset, bytes; // the first is also an extent's rows. A report waits, and replies with those bytes
} sq_command;

enum { SQ_ORDER_ROOM = 8 << 20 }; // the bytes of the longest

typedef struct {
  sq_copy part;
  squall_plan *plan;
  // Optional: another plan of the part with the same state, for runs in which the first extent has at least these rows.
  squall_plan *streaming;
  int64_t streams_from;

  sq_channel orders, replies;
  uint8_t *order; // room for the longest
} sq_station;

// Call it before the first order is sent.
squall_status *sq_station_prepare(sq_station *station);
// Follows orders until one says to stop. A failure waits for the next report.
void sq_station_serve(sq_station *station);
// Frees the part and its plans too.
void sq_station_free(sq_station *station);

#endif
