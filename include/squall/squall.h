// Everything that a program needs to run a model or a graph. Planners include <squall/blocks.h>.
#ifndef SQUALL_SQUALL_H
#define SQUALL_SQUALL_H

#include <squall/adapter.h>
#include <squall/embed.h>
#include <squall/generate.h>
#include <squall/graph_file.h>
#include <squall/inspect.h>
#include <squall/kernel.h>
#include <squall/placement.h>
#include <squall/plan.h>
#include <squall/plugin.h>
#include <squall/state.h>
#include <squall/tune.h>
#include <squall/types.h>

#endif
