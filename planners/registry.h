// The built-in planners, and the Hugging Face names that every planner starts from.
#ifndef SQ_PLANNERS_REGISTRY_H
#define SQ_PLANNERS_REGISTRY_H

#include <squall/blocks.h>

#define SQ_PLANNER(name) extern const squall_planner_descriptor sq_##name##_planner;
#include "planners/list.h"
#undef SQ_PLANNER

// Ends with NULL.
extern const squall_planner_descriptor *const sq_planners[];

extern const squall_alias sq_usual_keys[], sq_usual_tensors[];
extern const char *const sq_usual_unused_tensors[];

// The window of the current layer of a Qwen model; 0 for none.
int32_t sq_qwen_window(squall_planner *p);

#endif
