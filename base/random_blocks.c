// Random weights of any type. One without an encoder gets random bits, under scales that give the wanted deviation.
#include "base/blocks_scalar.h"
#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum { SPAN = 256 }; // whole blocks of every type

typedef struct {
  double mean, deviation;
} moments;

// Sets a block's half scales, and returns what its values then are. The deviation is from zero.
static moments set_scales(const sq_type_info *info, uint8_t *block, double scale, double minimum_scale) {
  const sq_block_format format = sq_format_of((int)info->type);
  const uint16_t halves[] = {sq_float_to_half((float)scale), sq_float_to_half((float)minimum_scale)};
  if (info->type == SQUALL_IQ1_M) {
    for (int i = 0; i < 4; i++) block[49 + 2 * i] = (uint8_t)((block[49 + 2 * i] & 15) | halves[0] >> 4 * i << 4);
  } else {
    memcpy(block + format.scale_at, halves, format.has_minimums ? 4 : 2);
  }
  float values[SPAN], sum = 0, squares = 0;
  info->decode(block, values, (size_t)info->block_size);
  for (int i = 0; i < info->block_size; i++) sum += values[i], squares += values[i] * values[i];
  return (moments){sum / (double)info->block_size, sqrt(squares / (double)info->block_size)};
}

static void fill_block(const sq_type_info *info, float deviation, uint64_t *state, uint8_t *block) {
  for (int64_t i = 0; i < info->block_bytes; i += 8) {
    uint64_t bits = sq_random_bits(state);
    if (info->type == SQUALL_TQ2_0) bits &= ~((bits & bits >> 1 & 0x5555555555555555) << 1); // 3 is no level
    memcpy(block + i, &bits, (size_t)sq_min(8, info->block_bytes - i));
  }
  double ratio = 0; // of the minimums' scale to the levels', which centres the values
  if (sq_format_of((int)info->type).has_minimums) {
    const double shift = set_scales(info, block, 0, 1).mean;
    if (shift != 0) ratio = -set_scales(info, block, 1, 0).mean / shift;
  }
  const double unit = set_scales(info, block, 1, ratio).deviation;
  const double sign = sq_random_bits(state) & 1 ? -1 : 1; // for the types whose levels are lopsided
  const double scale = unit > 0 ? sign * deviation / unit : 0;
  set_scales(info, block, scale, scale * ratio);
}

void sq_random_blocks(squall_type type, float deviation, uint64_t *state, void *blocks, size_t count) {
  const sq_type_info *info = sq_type(type);
  const int64_t step = info->encode ? SPAN : info->block_size;
  for (int64_t first = 0; first < (int64_t)count; first += step) {
    uint8_t *to = (uint8_t *)blocks + first / info->block_size * info->block_bytes;
    if (!info->encode) {
      fill_block(info, deviation, state, to);
      continue;
    }
    float values[SPAN];
    const size_t size = (size_t)sq_min(SPAN, (int64_t)count - first);
    for (size_t i = 0; i < size; i++) values[i] = deviation * sq_random_bell(state);
    info->encode(values, to, size);
  }
}
