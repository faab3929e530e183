// A context that spans processes. Each plans the whole model for itself, and loads the layers that rank 0 gives it.
#ifndef SQ_ENGINE_RANKS_H
#define SQ_ENGINE_RANKS_H

#include "engine/fit.h"
#include "runtime/split/place.h"
#include "taskgraph/split.h"

typedef struct {
  sq_room room;                  // at first this rank's, and then that of all
  double memory[SQ_MAX_MEMBERS]; // by rank
} sq_ranks;

// Checks that the others have this version and model, and learns what they offer.
squall_status *sq_greet_ranks(const squall_model *model, const squall_link *link, sq_ranks *ranks);
// Makes the plan of a planned context. The request is for this rank's devices.
squall_status *sq_place_on_ranks(squall_context *c, const squall_context_options *options, const sq_ranks *ranks,
                                 sq_place_request *request);

#endif
