// Scalar codecs. Inner loops have fixed lengths and no branches, so that the compiler can vectorise them.
#include "base/codecs.h"

#include "base/types.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as files store them: little-endian");

typedef struct __attribute__((packed)) {
  uint16_t bits;
} unaligned_16;

enum { MAGNITUDE_BITS = 0x7fffffff, INFINITY_BITS = 0x7f800000 };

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

// Magnitudes order as their bits do. A NaN beats them all, so it reaches the block's scale and is not lost.
static inline float largest_magnitude(const float *values, int count) {
  int32_t largest = 0;
  for (int i = 0; i < count; i++) {
    const int32_t magnitude = (int32_t)(bits_of(values[i]) & MAGNITUDE_BITS);
    largest = magnitude > largest ? magnitude : largest;
  }
  return float_of((uint32_t)largest);
}

// The first value of the largest magnitude, with its sign.
static inline float extreme(const float *values, int count) {
  const uint32_t largest = bits_of(largest_magnitude(values, count));
  while ((bits_of(*values) & MAGNITUDE_BITS) != largest) values++;
  return *values;
}

// Divides values by a block's scale. All become zero if the scale is zero or not finite, so all convert to integers.
static inline void divide(const float *restrict values, float scale, float *restrict quotients, int count) {
  if (!(fabsf(scale) >= FLT_MIN && isfinite(scale))) {
    memset(quotients, 0, (size_t)count * sizeof *quotients);
    return;
  }
  const float inverse = 1 / scale;
  for (int i = 0; i < count; i++) quotients[i] = values[i] * inverse;
}

// Halves go away from zero, as in roundf. Adding the float just below 0.5 gets that right for every input.
static inline int nearest(float value) { return (int)(value + copysignf(0x1.fffffep-2F, value)); }

static inline int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

void sq_encode_q8_0(const float *values, void *blocks, size_t count) {
  for (sq_block_q8_0 *block = blocks; count >= 32; block++, values += 32, count -= 32) {
    const float scale = largest_magnitude(values, 32) / 127;
    float steps[32];
    divide(values, scale, steps, 32);
    block->scale = sq_float_to_half(scale);
    for (int i = 0; i < 32; i++) block->bytes[i] = (int8_t)nearest(steps[i]);
  }
}

void sq_encode_q4_0(const float *values, void *blocks, size_t count) {
  for (sq_block_q4_0 *block = blocks; count >= 32; block++, values += 32, count -= 32) {
    // Steps run from -8 to 7, and the scale's sign gives the longer side to the extreme value.
    const float scale = extreme(values, 32) / -8;
    float steps[32];
    divide(values, scale, steps, 32);
    block->scale = sq_float_to_half(scale);
    for (int i = 0; i < 16; i++)
      block->nibbles[i] =
          (uint8_t)(clamp((int)(steps[i] + 8.5F), 0, 15) | clamp((int)(steps[i + 16] + 8.5F), 0, 15) << 4);
  }
}

// A block's scale is the power of two that brings its largest value to between 4 and 8, of which four bits reach 6.
void sq_encode_mxfp4(const float *values, void *blocks, size_t count) {
  static const float midpoints[] = {0.5F, 1.5F, 2.5F, 3.5F, 5, 7, 10}; // between the doubled magnitudes
  for (uint8_t *block = blocks; count >= 32; block += 17, values += 32, count -= 32) {
    const float largest = largest_magnitude(values, 32);
    block[0] = isfinite(largest) ? (uint8_t)clamp((int)(bits_of(largest) >> 23) - 2, 0, 254) : 255;
    const double inverse = ldexp(1, 128 - block[0]);
    uint8_t codes[32] = {0};
    for (int i = 0; i < 32; i++) {
      const float steps = (float)(fabsf(values[i]) * inverse);
      for (int j = 0; j < 7; j++) codes[i] += !(steps <= midpoints[j]);
      codes[i] |= (uint8_t)((codes[i] && values[i] < 0) << 3);
    }
    for (int i = 0; i < 16; i++) block[1 + i] = (uint8_t)(codes[i] | codes[i + 16] << 4);
  }
}

// Q6_K stores each half of a block as four runs of 32 levels. Runs 0 and 1 have their low four bits in the low nibbles
// of 64 bytes, and runs 2 and 3 in the high nibbles. Run r has its high two bits at bit 2r of 32 more bytes.
typedef struct {
  int low, low_shift, high, high_shift;
} q6_k_run;

static q6_k_run q6_k_run_at(int first_level) {
  const int half = first_level / 128, run = first_level / 32 % 4;
  return (q6_k_run){64 * half + 32 * (run % 2), 4 * (run / 2), 32 * half, 2 * run};
}

static void q6_k_store_levels(sq_block_q6_k *restrict block, const uint8_t levels[restrict 256]) {
  memset(block->low, 0, sizeof block->low);
  memset(block->high, 0, sizeof block->high);
  for (int first = 0; first < 256; first += 32) {
    const q6_k_run run = q6_k_run_at(first);
    for (int i = 0; i < 32; i++) {
      block->low[run.low + i] |= (uint8_t)((levels[first + i] & 15) << run.low_shift);
      block->high[run.high + i] |= (uint8_t)(levels[first + i] >> 4 << run.high_shift);
    }
  }
}

void sq_encode_q6_k(const float *values, void *blocks, size_t count) {
  for (sq_block_q6_k *block = blocks; count >= 256; block++, values += 256, count -= 256) {
    float ideal_scales[16], scale_steps[16], steps[16];
    for (size_t group = 0; group < 16; group++) ideal_scales[group] = extreme(values + 16 * group, 16) / -32;
    block->scale = sq_float_to_half(extreme(ideal_scales, 16) / -128);
    // Each stage divides by the scale as it is stored, which makes up for the rounding of the stage before.
    const float scale = sq_half_to_float(block->scale);
    divide(ideal_scales, scale, scale_steps, 16);
    uint8_t levels[256];
    for (size_t group = 0; group < 16; group++) {
      block->scales[group] = (int8_t)clamp(nearest(scale_steps[group]), -128, 127);
      divide(values + 16 * group, scale * (float)block->scales[group], steps, 16);
      for (size_t i = 0; i < 16; i++) levels[16 * group + i] = (uint8_t)(clamp(nearest(steps[i]), -32, 31) + 32);
    }
    q6_k_store_levels(block, levels);
  }
}
