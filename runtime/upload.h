// Copying a buffer's data to a device.
#ifndef SQ_RUNTIME_UPLOAD_H
#define SQ_RUNTIME_UPLOAD_H

#include "runtime/device.h"

squall_status *sq_upload_rows(squall_device *device, const sq_buffer *buffer, sq_memory *memory);
// One piece of a weight, in the layout of kernels/layouts.h.
squall_status *sq_upload_panels(squall_device *device, const sq_buffer *buffer, int64_t piece, sq_memory *memory);

#endif
