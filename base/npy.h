// Reading NumPy's .npy files.
#ifndef SQ_BASE_NPY_H
#define SQ_BASE_NPY_H

#include "base/file.h"

enum { SQ_NPY_MAX_RANK = 8 };

// A mapped array of floats, integers or booleans, in either byte order and in C's or Fortran's order of axes.
typedef struct {
  int rank;
  int64_t shape[SQ_NPY_MAX_RANK]; // outermost first
  size_t count;                   // of its elements

  char kind; // 'f', 'i', 'u' or 'b'
  size_t element_bytes;
  bool big_endian, fortran_order;
  const uint8_t *elements;
  sq_mapping file;
} sq_npy;

// A failure names the file, and leaves nothing to close.
squall_status *sq_npy_open(const char *path, sq_npy *array);
// Element `index`, counted in row-major order however the file stores it.
double sq_npy_at(const sq_npy *array, size_t index);
void sq_npy_close(sq_npy *array);

#endif
