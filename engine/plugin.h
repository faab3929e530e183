// The planners in use: those of a set of plug-ins, and the built-in ones that they leave.
#ifndef SQ_ENGINE_PLUGIN_H
#define SQ_ENGINE_PLUGIN_H

#include <squall/plugin.h>

// One for each architecture, those of plug-ins first; NULL past the last index. `plugins` may be NULL.
const squall_planner_descriptor *sq_planner_at(const squall_plugins *plugins, size_t index);

#endif
