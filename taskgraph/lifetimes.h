// Sharing memory by lifetime: scratch buffers that are never in use together get the same slot.
#ifndef SQ_TASKGRAPH_LIFETIMES_H
#define SQ_TASKGRAPH_LIFETIMES_H

#include "base/status.h"

typedef struct {
  size_t first, last; // the launches that use it first and last
  size_t bytes;
  size_t slot; // the result
} sq_lifetime;

// Gives each lifetime a slot. They come in order of `first`. `slot_bytes` has room for a slot a lifetime.
// Slots are separate allocations, so that no device's largest buffer limits their sum.
squall_status *sq_share_slots(sq_lifetime *lifetimes, size_t count, size_t *slot_bytes, size_t *slot_count);

#endif
