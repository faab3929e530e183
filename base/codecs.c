// The codecs of the float types.
#include "base/codecs.h"

#include "base/types.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as files store them: little-endian");

typedef struct __attribute__((packed)) {
  uint16_t bits;
} unaligned_16;

enum { INFINITY_BITS = 0x7f800000 };

static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Drops the lowest `count` bits, rounding to nearest even.
static uint32_t round_off(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

// A half has 13 fewer bits of mantissa than a float, and an exponent bias that is lower by 112.
enum { HALF_SHIFT = 13, HALF_REBIAS = 112 << 23, HALF_SMALLEST_NORMAL = 0x400, HALF_INFINITY = 0x7c00 };

float sq_half_to_float(uint16_t half) {
  const uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
  if (magnitude < HALF_SMALLEST_NORMAL) return float_of(sign | bits_of((float)magnitude * 0x1p-24F));
  if (magnitude >= HALF_INFINITY) return float_of(sign | INFINITY_BITS | magnitude << HALF_SHIFT);
  return float_of(sign | ((magnitude << HALF_SHIFT) + HALF_REBIAS));
}

uint16_t sq_float_to_half(float value) {
  const uint32_t sign = bits_of(value) >> 16 & 0x8000;
  const float magnitude = fabsf(value);
  if (isnan(value)) return (uint16_t)(sign | HALF_INFINITY | 0x200);
  if (magnitude >= 0x1p16F) return (uint16_t)(sign | HALF_INFINITY);
  // Floats just above 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  if (magnitude < 0x1p-14F) return (uint16_t)(sign | (bits_of(magnitude + 0.5F) - bits_of(0.5F)));
  return (uint16_t)(sign | round_off(bits_of(magnitude) - HALF_REBIAS, HALF_SHIFT));
}

void sq_decode_f32(const void *blocks, float *values, size_t count) { memmove(values, blocks, count * sizeof(float)); }

void sq_encode_f32(const float *values, void *blocks, size_t count) { memmove(blocks, values, count * sizeof(float)); }

void sq_decode_f16(const void *blocks, float *values, size_t count) {
  const unaligned_16 *halves = blocks;
  for (size_t i = 0; i < count; i++) values[i] = sq_half_to_float(halves[i].bits);
}

void sq_encode_f16(const float *values, void *blocks, size_t count) {
  unaligned_16 *halves = blocks;
  for (size_t i = 0; i < count; i++) halves[i].bits = sq_float_to_half(values[i]);
}

void sq_decode_bf16(const void *blocks, float *values, size_t count) {
  const unaligned_16 *tops = blocks;
  for (size_t i = 0; i < count; i++) values[i] = float_of((uint32_t)tops[i].bits << 16);
}

void sq_encode_bf16(const float *values, void *blocks, size_t count) {
  unaligned_16 *tops = blocks;
  for (size_t i = 0; i < count; i++) {
    const uint32_t bits = bits_of(values[i]);
    tops[i].bits = (uint16_t)(isnan(values[i]) ? bits >> 16 | 0x40 : round_off(bits, 16));
  }
}
