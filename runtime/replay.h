// A replay: a flat list of launches with every argument bound, for one capacity of each extent.
#ifndef SQ_RUNTIME_REPLAY_H
#define SQ_RUNTIME_REPLAY_H

#include "runtime/residents.h"

typedef struct sq_replay {
  struct sq_replay *next;
  int64_t *capacities; // by extent
  sq_launch_list list;

  // Small inputs are copied side by side into `parcel`, and uploaded together.
  struct sq_parcel_item *items;
  size_t item_count, parcel_bytes;
  uint8_t *parcel;
  sq_memory *parcel_memory;

  sq_residents *residents;
  sq_arena arena; // holds this struct too
} sq_replay;

squall_status *sq_replay_create(const squall_graph *graph, sq_residents *residents, const int64_t *capacities,
                                sq_replay **replay);
// Takes the scratch of the largest replay now, which smaller ones then share.
squall_status *sq_reserve_scratch(sq_residents *residents);
void sq_replay_free(sq_replay *replay);

// Enqueues the upload and the launches, for rows[e] rows of extent e. The last upload must have ended.
squall_status *sq_replay_start(const sq_replay *replay, const int64_t *rows);

#endif
