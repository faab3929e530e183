// The built-in planners, and what they share of Hugging Face's conventions.
#ifndef SQ_PLANNERS_REGISTRY_H
#define SQ_PLANNERS_REGISTRY_H

#include <squall/blocks.h>

#define SQ_PLANNER(name) extern const squall_planner_descriptor sq_##name##_planner;
#include "planners/list.h"
#undef SQ_PLANNER

// Ends with NULL.
extern const squall_planner_descriptor *const sq_planners[];

extern const squall_alias sq_usual_keys[], sq_usual_tensors[], sq_usual_older_tensors[];
extern const char *const sq_usual_unused_tensors[];

// Whether the current layer slides: as a folder's layer_types says, or else as `usually`.
bool sq_layer_slides(squall_planner *p, bool usually);
// The same, where usually all but the last of each `period` layers do.
bool sq_layer_slides_by_period(squall_planner *p, int32_t period);

// The window of the current layer of a Qwen model; 0 for none.
int32_t sq_qwen_window(squall_planner *p);

#endif
