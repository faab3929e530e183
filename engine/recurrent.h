// Recurrent state. It cannot be cut short as a cache can, so a sequence keeps a few snapshots on the host to go back
// to.
#ifndef SQ_ENGINE_RECURRENT_H
#define SQ_ENGINE_RECURRENT_H

#include "engine/planner.h"

#include <squall/context.h>

enum { SQ_SNAPSHOTS = 3 }; // of a sequence

// A sequence's row of every state buffer, one after another. Sequences share it, and it never changes.
typedef struct {
  size_t holders;
  uint8_t bytes[];
} sq_snapshot;

typedef struct {
  struct {
    sq_snapshot *snapshot;
    int32_t length;     // the tokens that it has seen
  } kept[SQ_SNAPSHOTS]; // the shortest first
  size_t count;
  bool stale; // the sequence's state is its last snapshot, and not what the device holds
} sq_recurrence;

// Of one sequence.
size_t sq_recurrent_bytes(const squall_planner *planner);

// NULL without memory. It has no holder yet.
sq_snapshot *sq_snapshot_create(const squall_planner *planner);
// Makes it the sequence's last, and its state at `length`.
void sq_recurrence_adopt(squall_sequence *sequence, sq_snapshot *snapshot, int32_t length);
// Makes sure that the last snapshot is of all the cached tokens, if there are any and the model has state.
squall_status *sq_recurrence_snapshot(squall_sequence *sequence);
// Brings the device up to date before a step.
squall_status *sq_recurrence_upload(squall_sequence *sequence);

// The greatest length up to this one at which the state is known.
int32_t sq_recurrence_known(const squall_sequence *sequence, int32_t length);
// Goes back to a length at which it is known.
void sq_recurrence_cut(squall_sequence *sequence, int32_t length);
// Gives an empty sequence another's snapshots up to a length.
void sq_recurrence_share(squall_sequence *sequence, const squall_sequence *source, int32_t length);
// Keeps the state as it is, though `count` cached tokens from `first` are removed.
void sq_recurrence_remove(squall_sequence *sequence, int32_t first, int32_t count);

#endif
