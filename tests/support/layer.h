// Using the test layer: from this process, and in the processes that it starts.
#ifndef SQ_TESTS_SUPPORT_LAYER_H
#define SQ_TESTS_SUPPORT_LAYER_H

#include "tests/layer/layer.h"

// The statement of kernels/elementwise.cl in which tests plant faults.
#define ELEMENTWISE_SUM "v += w;"

#define LAYER_PATH SQ_BUILD_DIR "/tests/libsquall_test_layer.so"

// Turns the layer on for this process and its children. The first call must come before any OpenCL call.
// Through the result a test changes this process's settings:
//   layer_enable()->fault = (layer_fault){"clCreateBuffer", .call = 3, .error = CL_OUT_OF_RESOURCES};
layer_state *layer_enable(void);

// Turns the layer on, and shows this process and its children the cards that tests/layer/layer.h describes:
//   layer_imitate("neo-xe, nvidia largest_buffer=1M");
layer_state *layer_imitate(const char *description);

// The counts since the last call of this function.
layer_counts layer_take_counts(void);

// The counts that a child wrote to the file that SQUALL_LAYER_COUNTS named.
layer_counts layer_read_counts(const char *path);

#endif
