// Encoders of the quantised types. Those in the table of types are quick; sq_quantize takes trouble.
#ifndef SQ_BASE_QUANTIZE_H
#define SQ_BASE_QUANTIZE_H

#include "base/codecs.h"

#include <squall/base.h>

// Each takes its scales from a block's extremes. A value that is not finite spoils its block, and so is not hidden.
sq_encode_fn sq_encode_q8_0, sq_encode_q4_0, sq_encode_q4_1, sq_encode_q5_0, sq_encode_q5_1, sq_encode_q4_k,
    sq_encode_q5_k, sq_encode_q6_k, sq_encode_mxfp4;

// Encodes whole blocks of any type that has an encoder, searching for the scales that lose least.
void sq_quantize(squall_type type, const float *values, void *blocks, size_t count);

#endif
