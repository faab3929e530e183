// The CPU executor: the kernels of the CPU shape on a pool of threads, or the scalar reference.
#ifndef SQ_RUNTIME_CPU_CPU_H
#define SQ_RUNTIME_CPU_CPU_H

#include "runtime/executor.h"

squall_status *sq_cpu_describe(sq_arena *arena, squall_device_info *info);
// Where memory of the CPU executor lies.
const void *sq_cpu_address(const sq_memory *memory);

squall_status *sq_cpu_open(const sq_device_request *request, squall_device **device);

#endif
