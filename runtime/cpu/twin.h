// Users' kernels on the CPU executor.
#ifndef SQ_RUNTIME_CPU_TWIN_H
#define SQ_RUNTIME_CPU_TWIN_H

#include "runtime/cpu/pool.h"
#include "runtime/launch.h"

// `arguments` holds the buffers' addresses, and gets the rest. Without a pool the twin is called once.
void sq_run_twin(const sq_launch *launch, const sq_target *target, sq_pool *pool, squall_twin_argument *arguments,
                 int rows);

#endif
