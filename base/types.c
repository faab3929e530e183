// The table of element types: every one that GGUF numbers, so that a file of any type can be checked and described.
#include "base/types.h"

#include "base/quantize.h"
#include "base/status.h"

#include <strings.h>

#define SIZES(name, number, chunks, bytes, ...) VALUES_##name = 32 * (chunks), BYTES_##name = (bytes),
enum { SQ_FORMATS(SIZES) };
#define QUANTIZED(name) #name, SQUALL_##name, VALUES_##name, BYTES_##name, sq_decode_##name

static const sq_type_info types[] = {
    {"F32", SQUALL_F32, 1, 4, sq_decode_f32, sq_encode_f32},
    {"F16", SQUALL_F16, 1, 2, sq_decode_f16, sq_encode_f16},
    {QUANTIZED(Q4_0), sq_encode_q4_0},
    {QUANTIZED(Q4_1), sq_encode_q4_1},
    {QUANTIZED(Q5_0), sq_encode_q5_0},
    {QUANTIZED(Q5_1), sq_encode_q5_1},
    {QUANTIZED(Q8_0), sq_encode_q8_0},
    {"Q8_1", 9, 32, 40},
    {QUANTIZED(Q2_K)},
    {QUANTIZED(Q3_K)},
    {QUANTIZED(Q4_K), sq_encode_q4_k},
    {QUANTIZED(Q5_K), sq_encode_q5_k},
    {QUANTIZED(Q6_K), sq_encode_q6_k},
    {"Q8_K", 15, 256, 292},
    {QUANTIZED(IQ2_XXS)},
    {QUANTIZED(IQ2_XS)},
    {QUANTIZED(IQ3_XXS)},
    {QUANTIZED(IQ1_S)},
    {QUANTIZED(IQ4_NL)},
    {QUANTIZED(IQ3_S)},
    {QUANTIZED(IQ2_S)},
    {QUANTIZED(IQ4_XS)},
    {"I8", 24, 1, 1},
    {"I16", 25, 1, 2},
    {"I32", SQUALL_I32, 1, 4},
    {"I64", 27, 1, 8},
    {"F64", 28, 1, 8},
    {QUANTIZED(IQ1_M)},
    {"BF16", SQUALL_BF16, 1, 2, sq_decode_bf16, sq_encode_bf16},
    {QUANTIZED(TQ1_0)},
    {QUANTIZED(TQ2_0)},
    {QUANTIZED(MXFP4), sq_encode_mxfp4},
    {"NVFP4", 40, 64, 36},
    {"Q1_0", 41, 128, 18},
};

const sq_type_info *sq_type(uint32_t type) {
  for (size_t i = 0; i < SQ_COUNT(types); i++)
    if ((uint32_t)types[i].type == type) return &types[i];
  return NULL;
}

const sq_type_info *sq_type_named(const char *name) {
  for (size_t i = 0; i < SQ_COUNT(types); i++)
    if (strcasecmp(types[i].name, name) == 0) return &types[i];
  return NULL;
}

const sq_type_info *sq_type_at(size_t index) { return index < SQ_COUNT(types) ? &types[index] : NULL; }

size_t sq_type_bytes(squall_type type, int64_t count) {
  const sq_type_info *info = sq_type(type);
  return (size_t)(count / info->block_size) * (size_t)info->block_bytes;
}
