// The list of built-in planners.
#include "planners/registry.h"

#define ADDRESS(name) &sq_##name##_planner,
const squall_planner_descriptor *const sq_planners[] = {SQ_PLANNERS(ADDRESS) NULL};
