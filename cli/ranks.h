// Running under mpirun: rank 0 runs the command, and the other ranks hold their share of its model.
#ifndef SQ_CLI_RANKS_H
#define SQ_CLI_RANKS_H

#include "cli/arguments.h"

// Whether mpirun started this process and others.
bool sq_is_one_of_ranks(void);

// Runs the command, or serves it. Without mpirun there is only the first.
squall_status *sq_run_on_ranks(const sq_command *command, sq_arguments *arguments);

#endif
