// Turning floats into the element types, and back. squall_convert does it for a whole model.
#ifndef SQUALL_TYPES_H
#define SQUALL_TYPES_H

#include <squall/base.h>

typedef struct {
  size_t struct_size;
  const char *name;                // "Q4_0"
  int32_t block_size, block_bytes; // a block's values, and its bytes
  bool quantizes, dequantizes;     // whether the functions below take it
} squall_type_info;

// False if there is no such type.
SQUALL_API bool squall_type_describe(squall_type type, squall_type_info *info);

// `count` values must be whole blocks, and finite.
SQUALL_API squall_status *squall_quantize(squall_type type, const float *values, size_t count, void *blocks);
SQUALL_API squall_status *squall_dequantize(squall_type type, const void *blocks, size_t count, float *values);

#endif
