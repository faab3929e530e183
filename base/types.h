// Element types as files store them, and their scalar codecs.
#ifndef SQ_BASE_TYPES_H
#define SQ_BASE_TYPES_H

#include <squall/base.h>

typedef struct {
  const char *name;
  squall_type type;
  int block_size, block_bytes; // a block's values and bytes; a row is whole blocks
  // Both take whole blocks at any alignment. `decode` is NULL for a type that Squall can name and size but not
  // run, and `encode` for one that it cannot write.
  void (*decode)(const void *blocks, float *values, size_t count);
  void (*encode)(const float *values, void *blocks, size_t count);
} sq_type_info;

// By GGUF's number, or by name in either case. NULL if there is no such type.
const sq_type_info *sq_type(uint32_t type);
const sq_type_info *sq_type_named(const char *name);
// NULL past the last index.
const sq_type_info *sq_type_at(size_t index);

// The bytes of `count` values, which must be whole blocks.
size_t sq_type_bytes(squall_type type, int64_t count);
static inline bool sq_type_is_quantized(squall_type type) { return sq_type(type)->block_size > 1; }

// Writes whole blocks of seeded values around zero. Any type that has a decoder will do.
void sq_random_blocks(squall_type type, float deviation, uint64_t *state, void *blocks, size_t count);

float sq_half_to_float(uint16_t half);
uint16_t sq_float_to_half(float value); // rounds to nearest even

// value = scale * (nibble - 8). Byte i holds value i in its low nibble, and value i + 16 in its high one.
typedef struct __attribute__((packed)) {
  uint16_t scale;
  uint8_t nibbles[16];
} sq_block_q4_0;

// value = scale * byte
typedef struct __attribute__((packed)) {
  uint16_t scale;
  int8_t bytes[32];
} sq_block_q8_0;

// 256 values: value i = scale * scales[i / 16] * (level i - 32), with levels of six bits.
typedef struct __attribute__((packed)) {
  uint8_t low[128], high[64];
  int8_t scales[16];
  uint16_t scale;
} sq_block_q6_k;

#endif
