// The scalar codecs behind the table of types. Other code reaches them through sq_type.
#ifndef SQ_BASE_CODECS_H
#define SQ_BASE_CODECS_H

#include "base/formats.h"

#include <stddef.h>

typedef void sq_decode_fn(const void *blocks, float *values, size_t count);
typedef void sq_encode_fn(const float *values, void *blocks, size_t count);

sq_decode_fn sq_decode_f32, sq_decode_f16, sq_decode_bf16;
sq_encode_fn sq_encode_f32, sq_encode_f16, sq_encode_bf16;

#define SQ_DECODER(name, ...) sq_decode_fn sq_decode_##name;
SQ_FORMATS(SQ_DECODER)

#endif
