// A decoder for each quantised type, from its codec in blocks.h.
#include "base/blocks_scalar.h"
#include "base/codecs.h"

#include <string.h>

SQ_CODEC void decode(int type, sq_block restrict block, float *restrict values, size_t count) {
  const sq_block_format format = sq_format_of(type);
  for (const float *end = values + count; values < end; block += format.bytes) {
    for (unsigned part = 0; part < 2U * format.chunks; part++, values += 16) {
      const float scale = sq_scale(type, block, part / 2, part % 2);
      const float minimum = format.has_minimums ? sq_minimum(type, block, part / 2, part % 2) : 0;
      uint8_t levels[16];
      for (size_t line = 0; line < 4; line++) {
        const sq_word word = sq_levels(type, block, part / 2, part % 2 * 4 + (unsigned)line);
        memcpy(levels + 4 * line, &word, sizeof word);
      }
      for (int i = 0; i < 16; i++) values[i] = sq_weight(type, levels[i], 0, scale, minimum);
    }
  }
}

#define DECODER(name, ...)                                                                                             \
  void sq_decode_##name(const void *blocks, float *values, size_t count) {                                             \
    decode(SQUALL_##name, blocks, values, count);                                                                      \
  }
SQ_FORMATS(DECODER)
