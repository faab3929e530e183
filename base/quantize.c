// From fitted grids to blocks: rounding the scales as each type stores them, and packing the levels.
#include "base/quantize.h"

#include "base/numbers.h"
#include "base/quantize_fit.h"
#include "base/types.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { BLOCK = 32, SUPER_BLOCK = 256 };

static inline int32_t magnitude_bits(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & INT32_MAX;
}

// Magnitudes order as their bits do. A NaN beats them all, so it reaches the block's scale.
static inline float largest_magnitude(const float *values, int count) {
  int32_t largest = 0;
  for (int i = 0; i < count; i++) largest = magnitude_bits(values[i]) > largest ? magnitude_bits(values[i]) : largest;
  float magnitude;
  memcpy(&magnitude, &largest, sizeof magnitude);
  return magnitude;
}

// The first value of the largest magnitude, with its sign.
static inline float extreme(const float *values, int count) {
  const int32_t largest = magnitude_bits(largest_magnitude(values, count));
  while (magnitude_bits(*values) != largest) values++;
  return *values;
}

// All become zero if the scale is zero or not finite, so all convert to integers.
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

static void pack_nibbles(const uint8_t *restrict levels, int bytes, uint8_t *restrict nibbles) {
  for (int i = 0; i < bytes; i++) nibbles[i] = (uint8_t)((levels[i] & 15) | levels[i + bytes] << 4);
}

// These two round as other writers do, byte for byte.
void sq_encode_q8_0(const float *values, void *blocks, size_t count) {
  for (sq_block_q8_0 *block = blocks; count >= BLOCK; block++, values += BLOCK, count -= BLOCK) {
    const float scale = largest_magnitude(values, BLOCK) / 127;
    float steps[BLOCK];
    divide(values, scale, steps, BLOCK);
    block->scale = sq_float_to_half(scale);
    for (int i = 0; i < BLOCK; i++) block->bytes[i] = (int8_t)nearest(steps[i]);
  }
}

void sq_encode_q4_0(const float *values, void *blocks, size_t count) {
  for (sq_block_q4_0 *block = blocks; count >= BLOCK; block++, values += BLOCK, count -= BLOCK) {
    const float scale = extreme(values, BLOCK) / -8;
    float steps[BLOCK];
    uint8_t levels[BLOCK];
    divide(values, scale, steps, BLOCK);
    for (int i = 0; i < BLOCK; i++) levels[i] = (uint8_t)clamp((int)(steps[i] + 8.5F), 0, 15);
    block->scale = sq_float_to_half(scale);
    pack_nibbles(levels, BLOCK / 2, block->nibbles);
  }
}

// A block's scale is the power of two that brings its largest value to between 4 and 8, of which four bits reach 6.
void sq_encode_mxfp4(const float *values, void *blocks, size_t count) {
  static const float midpoints[] = {0.5F, 1.5F, 2.5F, 3.5F, 5, 7, 10}; // between the doubled magnitudes
  for (uint8_t *block = blocks; count >= 32; block += 17, values += 32, count -= 32) {
    const float largest = largest_magnitude(values, 32);
    block[0] = isfinite(largest) ? (uint8_t)clamp((magnitude_bits(largest) >> 23) - 2, 0, 254) : 255;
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

static sq_grids fit(sq_runs *runs, sq_levels levels, const float *values, int count, bool search) {
  sq_runs_load(runs, levels, values, count);
  return search ? sq_runs_search(runs) : sq_runs_span(runs);
}

// Levels are chosen against a scale as it is stored, which makes up for its rounding.
static uint16_t round_to_half(float *value) {
  const uint16_t half = sq_float_to_half(*value);
  *value = sq_half_to_float(half);
  return half;
}

static uint8_t *put(uint8_t *to, const void *from, size_t bytes) { return (uint8_t *)memcpy(to, from, bytes) + bytes; }

// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps a minimum, perhaps the fifth bits, and the nibbles.
// Byte i holds level i in its low nibble, and level i + 16 in its high one. Bit i of the fifth bits is above level i.
static void encode_blocks(int bits, bool minimum, bool search, const float *values, uint8_t *to, size_t count) {
  const int lowest = minimum ? 0 : -(1 << (bits - 1));
  const sq_levels range = {BLOCK, lowest, lowest + (1 << bits) - 1, minimum ? SQ_ANY_OFFSET : SQ_NO_OFFSET};
  for (int64_t left = (int64_t)count / BLOCK; left > 0; left -= SQ_RUNS, values += SUPER_BLOCK) {
    const int blocks = (int)sq_min(left, SQ_RUNS);
    sq_runs runs;
    sq_grids grids = fit(&runs, range, values, blocks, search);
    uint16_t halves[SQ_RUNS][2];
    uint8_t levels[SQ_RUNS][BLOCK];
    for (int r = 0; r < blocks; r++) {
      halves[r][0] = round_to_half(&grids.step[r]);
      halves[r][1] = round_to_half(&grids.offset[r]);
    }
    sq_runs_round(&runs, &grids, (uint8_t *)levels);
    for (int r = 0; r < blocks; r++, to += BLOCK / 2) {
      to = put(to, halves[r], minimum ? 4 : 2);
      if (bits == 5) {
        uint32_t high = 0;
        for (int i = 0; i < BLOCK; i++) high |= (uint32_t)(levels[r][i] >> 4) << i;
        to = put(to, &high, sizeof high);
      }
      pack_nibbles(levels[r], BLOCK / 2, to);
    }
  }
}

// In a K-quant, each run's step is a whole multiple of its block's scale, and so is its offset of another scale.
typedef struct {
  float unit;
  int lowest, highest, of_run[SQ_RUNS];
} multiples;

static multiples nearest_multiples(const float values[SQ_RUNS], float unit, int lowest, int highest) {
  multiples m = {unit, lowest, highest};
  float quotients[SQ_RUNS];
  divide(values, unit, quotients, SQ_RUNS);
  for (int r = 0; r < SQ_RUNS; r++) m.of_run[r] = clamp(nearest(quotients[r]), lowest, highest);
  return m;
}

static multiples moved(multiples m, int by) {
  for (int r = 0; r < SQ_RUNS; r++) m.of_run[r] = clamp(m.of_run[r] + by, m.lowest, m.highest);
  return m;
}

static sq_grids grids_of(const multiples *steps, const multiples *offsets) {
  sq_grids grids;
  for (int r = 0; r < SQ_RUNS; r++) {
    grids.step[r] = steps->unit * (float)steps->of_run[r];
    grids.offset[r] = offsets->unit * (float)offsets->of_run[r];
  }
  return grids;
}

// The nearest multiples are not always the best, since the levels move with them.
static void try_neighbours(const sq_runs *runs, multiples *steps, multiples *offsets) {
  const multiples first_steps = *steps, first_offsets = *offsets;
  const int reach = runs->levels.offset != SQ_NO_OFFSET;
  float least[SQ_RUNS], errors[SQ_RUNS];
  for (int r = 0; r < SQ_RUNS; r++) least[r] = INFINITY;
  for (int step = -1; step <= 1; step++) {
    for (int offset = -reach; offset <= reach; offset++) {
      const multiples trial_steps = moved(first_steps, step), trial_offsets = moved(first_offsets, offset);
      const sq_grids grids = grids_of(&trial_steps, &trial_offsets);
      sq_runs_error(runs, &grids, errors);
      for (int r = 0; r < SQ_RUNS; r++) {
        if (!(errors[r] < least[r])) continue;
        least[r] = errors[r];
        steps->of_run[r] = trial_steps.of_run[r];
        offsets->of_run[r] = trial_offsets.of_run[r];
      }
    }
  }
}

static void round_to_multiples(const sq_runs *runs, multiples *steps, multiples *offsets, bool search,
                               uint8_t *levels) {
  if (search) try_neighbours(runs, steps, offsets);
  const sq_grids grids = grids_of(steps, offsets);
  sq_runs_round(runs, &grids, levels);
}

static void pack_six_bit_scales(const int steps[SQ_RUNS], const int offsets[SQ_RUNS], uint8_t packed[12]) {
  for (int r = 0; r < 4; r++) {
    packed[r] = (uint8_t)(steps[r] | steps[r + 4] >> 4 << 6);
    packed[r + 4] = (uint8_t)(offsets[r] | offsets[r + 4] >> 4 << 6);
    packed[r + 8] = (uint8_t)((steps[r + 4] & 15) | (offsets[r + 4] & 15) << 4);
  }
}

// Q4_K and Q5_K: two scales, their multiples, perhaps the fifth bits, and the nibbles.
// 256 values in 8 runs of 32: value = scale * run's scale * level - minimum_scale * run's minimum, both of six bits.
// For r < 4, bytes r and r + 4 of the multiples hold run r's scale and minimum, under the top two bits of run r + 4's,
// and byte r + 8 holds the low nibbles of the latter. Runs 2k and 2k + 1 are the low and high nibbles of 32 bytes.
// The fifth bit of level i of run r is bit r of byte i.
static void encode_super_blocks(int bits, bool search, const float *values, uint8_t *to, size_t count) {
  enum { MOST = 63 };
  for (; count >= SUPER_BLOCK; values += SUPER_BLOCK, count -= SUPER_BLOCK) {
    sq_runs runs;
    const sq_grids ideal =
        fit(&runs, (sq_levels){BLOCK, 0, (1 << bits) - 1, SQ_NEGATIVE_OFFSET}, values, SQ_RUNS, search);
    float scale = largest_magnitude(ideal.step, SQ_RUNS) / MOST;
    float minimum_scale = largest_magnitude(ideal.offset, SQ_RUNS) / MOST;
    const uint16_t halves[2] = {round_to_half(&scale), round_to_half(&minimum_scale)};
    multiples steps = nearest_multiples(ideal.step, scale, 0, MOST);
    multiples offsets = nearest_multiples(ideal.offset, -minimum_scale, 0, MOST);
    uint8_t levels[SUPER_BLOCK], scales[12], high[BLOCK] = {0};
    round_to_multiples(&runs, &steps, &offsets, search, levels);

    pack_six_bit_scales(steps.of_run, offsets.of_run, scales);
    to = put(put(to, halves, sizeof halves), scales, sizeof scales);
    if (bits == 5) {
      for (int r = 0; r < SQ_RUNS; r++)
        for (int i = 0; i < BLOCK; i++) high[i] |= (uint8_t)(levels[r * BLOCK + i] >> 4 << r);
      to = put(to, high, sizeof high);
    }
    for (int first = 0; first < SUPER_BLOCK; first += 2 * BLOCK, to += BLOCK) pack_nibbles(levels + first, BLOCK, to);
  }
}

// Each half of a Q6_K block has 8 runs of 16. Its levels' top two bits go to 32 bytes, a quarter at each position.
static void encode_q6_k(bool search, const float *values, sq_block_q6_k *block, size_t count) {
  enum { RUN = 16, HALF = SUPER_BLOCK / 2 };
  for (; count >= SUPER_BLOCK; block++, values += SUPER_BLOCK, count -= SUPER_BLOCK) {
    sq_runs runs[2];
    float ideal[2 * SQ_RUNS];
    for (size_t half = 0; half < 2; half++) {
      const sq_grids grids = fit(&runs[half], (sq_levels){RUN, -32, 31}, values + half * HALF, SQ_RUNS, search);
      memcpy(ideal + half * SQ_RUNS, grids.step, sizeof grids.step);
    }
    float scale = extreme(ideal, 2 * SQ_RUNS) / INT8_MIN;
    block->scale = round_to_half(&scale);
    for (size_t half = 0; half < 2; half++) {
      multiples steps = nearest_multiples(ideal + half * SQ_RUNS, scale, INT8_MIN, INT8_MAX);
      uint8_t levels[HALF];
      round_to_multiples(&runs[half], &steps, &(multiples){0}, search, levels);
      for (size_t r = 0; r < SQ_RUNS; r++) block->scales[half * SQ_RUNS + r] = (int8_t)steps.of_run[r];
      pack_nibbles(levels, HALF / 2, block->low + half * HALF / 2);
      for (size_t i = 0; i < BLOCK; i++)
        block->high[half * BLOCK + i] =
            (uint8_t)(levels[i] >> 4 | levels[i + 32] >> 4 << 2 | levels[i + 64] >> 4 << 4 | levels[i + 96] >> 4 << 6);
    }
  }
}

static void encode(squall_type type, bool search, const float *values, void *blocks, size_t count) {
  switch (type) {
  case SQUALL_Q4_0: encode_blocks(4, false, search, values, blocks, count); break;
  case SQUALL_Q4_1: encode_blocks(4, true, search, values, blocks, count); break;
  case SQUALL_Q5_0: encode_blocks(5, false, search, values, blocks, count); break;
  case SQUALL_Q5_1: encode_blocks(5, true, search, values, blocks, count); break;
  case SQUALL_Q4_K: encode_super_blocks(4, search, values, blocks, count); break;
  case SQUALL_Q5_K: encode_super_blocks(5, search, values, blocks, count); break;
  case SQUALL_Q6_K: encode_q6_k(search, values, blocks, count); break;
  default: sq_type(type)->encode(values, blocks, count); // at eight bits and more, a search gains nothing that shows
  }
}

void sq_encode_q4_1(const float *values, void *blocks, size_t count) {
  encode(SQUALL_Q4_1, false, values, blocks, count);
}
void sq_encode_q5_0(const float *values, void *blocks, size_t count) {
  encode(SQUALL_Q5_0, false, values, blocks, count);
}
void sq_encode_q5_1(const float *values, void *blocks, size_t count) {
  encode(SQUALL_Q5_1, false, values, blocks, count);
}
void sq_encode_q4_k(const float *values, void *blocks, size_t count) {
  encode(SQUALL_Q4_K, false, values, blocks, count);
}
void sq_encode_q5_k(const float *values, void *blocks, size_t count) {
  encode(SQUALL_Q5_K, false, values, blocks, count);
}
void sq_encode_q6_k(const float *values, void *blocks, size_t count) {
  encode(SQUALL_Q6_K, false, values, blocks, count);
}

void sq_quantize(squall_type type, const float *values, void *blocks, size_t count) {
  encode(type, true, values, blocks, count);
}
