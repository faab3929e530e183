// What the two halves of the layer share.
#ifndef SQ_TESTS_LAYER_CALLS_H
#define SQ_TESTS_LAYER_CALLS_H

// A layer sees the calls of every OpenCL version, whichever the rest of the project targets.
#undef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include "tests/layer/layer.h"

extern layer_state layer;
extern cl_icd_dispatch driver; // the next layer, or the real driver

// The error that this call of `function` is to give, or CL_SUCCESS.
cl_int injected_error(const char *function);

// Puts the wrappers that count into the layer's table.
void install_counting(cl_icd_dispatch *table);

#endif
