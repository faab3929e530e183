// The list of built-in planners.
#include "planners/registry.h"

#define SQ_PLANNER(name) &sq_##name##_planner,
const squall_planner_descriptor *const sq_planners[] = {
#include "planners/list.h"
    NULL};
