// What the program settles for its whole process, and a library must leave alone.
#ifndef SQ_CLI_PROCESS_H
#define SQ_CLI_PROCESS_H

#include "cli/memory.h"

// Sets the signals, the JSON allocator and PoCL's environment. Call it before any thread starts.
void sq_prepare_process(sq_arena *arena);

#endif
