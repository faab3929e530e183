// Streaming: for a long step, the host's part runs on a device, and its weights are uploaded just before each use.
#ifndef SQ_RUNTIME_SPLIT_STREAM_H
#define SQ_RUNTIME_SPLIT_STREAM_H

#include "runtime/split/station.h"

typedef struct {
  squall_device *host, *device;
  bool always; // whatever the size of a weight
} sq_stream;

// The fewest rows at which that is faster, as timed on the part's largest product; 0 if it never is.
squall_status *sq_stream_measure(const sq_stream *stream, const squall_graph *part, uint64_t limit, int64_t *rows);
// What it takes on the device.
squall_status *sq_stream_needs(const sq_stream *stream, const squall_graph *part, double *bytes);
// Gives a station that has its plan on the host the other one. It may take `room` while it loads, and then `limit`.
squall_status *sq_stream_load(const sq_stream *stream, sq_station *station, uint64_t room, uint64_t limit);

#endif
