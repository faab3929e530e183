// Adding a context's adapters to the graph that a planner builds. The planner knows nothing of them.
#ifndef SQ_ENGINE_ADAPT_H
#define SQ_ENGINE_ADAPT_H

#include "engine/planner.h"
#include "models/adapter.h"

enum { SQ_MAX_ADAPTERS = 256 };

struct sq_adaptation {
  squall_value *scales;        // F32 [tokens, adapters]: an input
  squall_value *output_scales; // its rows that need logits, once a task has wanted them
  bool **used;                 // for each adapter, each pair or direction
};

// From here on, each task that uses a tensor which an adapter changes is followed by those that add the change.
// With no adapters, it does nothing.
void sq_adapt_begin(squall_planner *planner);
// Fails the graph, naming a part of an adapter that nothing used.
void sq_adapt_end(squall_planner *planner);

#endif
