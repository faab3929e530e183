// How many threads suit this process.
#ifndef SQ_RUNTIME_CORES_H
#define SQ_RUNTIME_CORES_H

#include <sched.h>

// The physical cores that the process may use, within its cgroups' quota. A core's second thread shares its vector
// units and its way to memory, so it adds nothing.
int sq_host_threads(void);

// The same for these processors, from the /proc and /sys under `root`.
int sq_count_cores(const char *root, const cpu_set_t *allowed);

#endif
