// A graph as placement sees it: layers, and the runs of tasks between them.
#ifndef SQ_TASKGRAPH_LAYERS_H
#define SQ_TASKGRAPH_LAYERS_H

#include "taskgraph/graph.h"

typedef struct {
  size_t first, end;                // its tasks
  size_t first_expert, experts_end; // those of them that are routed experts, up to their mix; there may be none
  int32_t layer;                    // the number in its names; -1 between layers
  double bytes, expert_bytes;       // of weights and state: in all, and of those tasks
} sq_unit;

typedef struct {
  sq_unit *items;
  size_t count;
  int32_t layers;
} sq_units;

// Without any, each task counts as one.
bool sq_has_layers(const squall_graph *graph);
squall_status *sq_find_units(const squall_graph *graph, sq_arena *arena, sq_units *units);

// Gives consecutive units to members in proportion to their `shares`. The units before `first` go to `host`, and so do
// the experts of the units before `experts_end`.
typedef struct {
  const double *shares;
  int members, host;
  size_t first, experts_end;
} sq_division;
void sq_divide_units(const sq_units *units, sq_division division, uint8_t *owners);

// Gives a store to the member that next attends to its cache, and all transfers on one channel to one member, which
// keeps them in order.
void sq_tidy_owners(const squall_graph *graph, uint8_t *owners);

#endif
