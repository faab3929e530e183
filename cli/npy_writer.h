// Writing NumPy's .npy format, version 1.
#ifndef SQ_CLI_NPY_WRITER_H
#define SQ_CLI_NPY_WRITER_H

#include "base/new_file.h"

// Writes all that comes before the elements of a matrix, whose type is SQUALL_F32 or SQUALL_I32.
squall_status *sq_write_npy_header(sq_new_file *file, squall_type type, int64_t rows, int64_t columns);

#endif
