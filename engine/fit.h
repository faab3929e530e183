// Fitting a context to its devices: its size, its placement, and the advice when nothing fits.
#ifndef SQ_ENGINE_FIT_H
#define SQ_ENGINE_FIT_H

#include "engine/context.h"
#include "runtime/launch.h"

// What the devices of a context offer, in all.
typedef struct {
  uint64_t memory, largest_buffer; // the second is the least that any has
  int32_t devices;
} sq_room;

sq_room sq_room_of(const squall_device *device, uint64_t limit);

// Plans the model into `c->model`, with the context's own tasks. The options' sizes become those that it chose.
squall_status *sq_plan_to_fit(squall_context *c, const squall_model *model, squall_context_options *options,
                              sq_target target, sq_room room);

// Takes `cause`, which says what is needed and what is free, and adds what would fit. The device is short of `excess`
// bytes, and holds that share of the caches.
squall_status *sq_explain_no_room(const squall_planner *model, double excess, double cache_share, squall_status *cause);

#endif
