// The dialects that OpenCL devices can be given, and which of them suit a device.
#ifndef SQ_RUNTIME_OPENCL_DIALECTS_H
#define SQ_RUNTIME_OPENCL_DIALECTS_H

#include "runtime/opencl/opencl.h"

// A shape's dialects, best first within each vendor; NULL past the last. The one named "portable" suits every device.
const sq_dialect *sq_cl_dialect_at(bool gpu_shape, size_t index);
// NULL if the shape has none of that name.
const sq_dialect *sq_cl_dialect_named(bool gpu_shape, const char *name);

// Whether the device's own answers say that the dialect should work. Only a trial proves it.
// Emulations suit no device: they run when they are asked for by name.
bool sq_cl_dialect_suits(const sq_dialect *dialect, const sq_cl_entry *entry);

#endif
