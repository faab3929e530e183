// The table of element types: every one that GGUF numbers, so that a file of any type can be checked and described.
#include "base/types.h"

#include "base/codecs.h"
#include "base/status.h"

#include <strings.h>

static const sq_type_info types[] = {
    {"F32", SQUALL_F32, 1, 4, sq_decode_f32, sq_encode_f32},
    {"F16", SQUALL_F16, 1, 2, sq_decode_f16, sq_encode_f16},
    {"Q4_0", SQUALL_Q4_0, 32, sizeof(sq_block_q4_0), sq_decode_q4_0, sq_encode_q4_0},
    {"Q4_1", 3, 32, 20},
    {"Q5_0", 6, 32, 22},
    {"Q5_1", 7, 32, 24},
    {"Q8_0", SQUALL_Q8_0, 32, sizeof(sq_block_q8_0), sq_decode_q8_0, sq_encode_q8_0},
    {"Q8_1", 9, 32, 40},
    {"Q2_K", 10, 256, 84},
    {"Q3_K", 11, 256, 110},
    {"Q4_K", 12, 256, 144},
    {"Q5_K", 13, 256, 176},
    {"Q6_K", SQUALL_Q6_K, 256, sizeof(sq_block_q6_k), sq_decode_q6_k, sq_encode_q6_k},
    {"Q8_K", 15, 256, 292},
    {"IQ2_XXS", 16, 256, 66},
    {"IQ2_XS", 17, 256, 74},
    {"IQ3_XXS", 18, 256, 98},
    {"IQ1_S", 19, 256, 50},
    {"IQ4_NL", 20, 32, 18},
    {"IQ3_S", 21, 256, 110},
    {"IQ2_S", 22, 256, 82},
    {"IQ4_XS", 23, 256, 136},
    {"I8", 24, 1, 1},
    {"I16", 25, 1, 2},
    {"I32", SQUALL_I32, 1, 4},
    {"I64", 27, 1, 8},
    {"F64", 28, 1, 8},
    {"IQ1_M", 29, 256, 56},
    {"BF16", SQUALL_BF16, 1, 2, sq_decode_bf16, sq_encode_bf16},
    {"TQ1_0", 34, 256, 54},
    {"TQ2_0", 35, 256, 66},
    {"MXFP4", 39, 32, 17},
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
