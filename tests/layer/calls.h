// What the parts of the layer share. A call is counted, passes through the imitation, and reaches the real driver.
#ifndef SQ_TESTS_LAYER_CALLS_H
#define SQ_TESTS_LAYER_CALLS_H

// A layer sees the calls of every OpenCL version, whichever the rest of the project targets.
#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include "tests/layer/layer.h"

extern layer_state layer;
extern cl_icd_dispatch driver; // the imitation
extern cl_icd_dispatch real;   // the next layer, or the real driver

#define SPREAD(...) __VA_ARGS__
// The last parameters of every command.
#define EVENT_PARAMETERS cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define EVENT_ARGUMENTS wait_count, wait_list, event

// Answers a clGet*Info query.
cl_int answer(const void *value, size_t size, size_t room, void *result, size_t *result_size);

// The error that this call of `function` is to give, or CL_SUCCESS.
cl_int injected_error(const char *function);

// Aborts if the compiler is to abort on this program's source.
void abort_if_asked(cl_program program);

// Each puts its file's wrappers into a table.
void install_counting(cl_icd_dispatch *table);
void install_imitation(cl_icd_dispatch *table);
void install_memory(cl_icd_dispatch *table);
void install_compiler(cl_icd_dispatch *table);

#endif
