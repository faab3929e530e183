// Compiling in another process, since a vendor's instructions can make a compiler abort or hang.
#ifndef SQ_RUNTIME_OPENCL_HELPER_H
#define SQ_RUNTIME_OPENCL_HELPER_H

#include "runtime/opencl/cl_device.h"

typedef enum {
  SQ_HELPER_BUILT,   // and put the program in the disk cache, if it could
  SQ_HELPER_REFUSED, // the compiler said no
  SQ_HELPER_CRASHED, // or hung
  SQ_HELPER_ABSENT,  // it could not try
} sq_helper_outcome;

// Runs the device's helper program, which calls squall_compile_helper_main.
sq_helper_outcome sq_cl_ask_helper(const sq_cl_device *cl, const sq_cl_build *build);

#endif
