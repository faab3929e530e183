// What the benchmark programs share.
#ifndef SQ_BENCH_SUPPORT_H
#define SQ_BENCH_SUPPORT_H

#include <squall/squall.h>

// Ends the program after a failure.
void must(squall_status *status);

// Opens the device that the only argument names, by default "opencl", and prints its name.
squall_device *open_device(int count, char **arguments);

// Sorts the samples.
double median(double *samples, size_t count);

// A tiny kernel, result = x + 1, with a work-item for each value and GROUP_SIZE in a group.
enum { GROUP_SIZE = 64 };
extern const char increment_source[];
squall_value *add_increment(squall_graph *graph, int index, squall_value *x);

#endif
