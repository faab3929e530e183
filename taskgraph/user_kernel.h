// What the reader of graph files and the executors need to know of a user's kernel.
#ifndef SQ_TASKGRAPH_USER_KERNEL_H
#define SQ_TASKGRAPH_USER_KERNEL_H

#include <stdbool.h>

// Whether OpenCL C has an include directive, besides that of <squall/unpack.cl>.
bool sq_includes_a_file(const char *source);

#endif
