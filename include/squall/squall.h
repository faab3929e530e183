// Everything that a program needs to run a model. Planners include <squall/planner.h>.
#ifndef SQUALL_SQUALL_H
#define SQUALL_SQUALL_H

#include <squall/generate.h>

#endif
